#include "runtime/execution/TensorBuffer.h"

#include "runtime/pack/Tensor.h"
#include "runtime/support/Error.h"
#include "runtime/vulkan/Transfer.h"

#include <algorithm>

namespace vkpack {
namespace {

const char *roleText(TensorBuffer::Role role) {
  switch (role) {
  case TensorBuffer::Role::Input:
    return "input";
  case TensorBuffer::Role::Output:
    return "output";
  case TensorBuffer::Role::Carried:
    return "tensor";
  case TensorBuffer::Role::State:
    break;
  }
  return "state";
}

} // namespace

TensorBuffer::TensorBuffer(const Device &device, Role role, const char *name, int64_t maxBytes)
    : device(device), role(role), purpose(formatted("{} \"{}\"", roleText(role), name)),
      maxCapacity(device.physical().maxBufferBytes) {
  if (maxBytes != VKPACK_UNBOUNDED)
    maxCapacity = std::min(maxCapacity, bufferBytes(static_cast<uint64_t>(maxBytes)));
}

uint64_t TensorBuffer::reservable(uint64_t hopedBytes) const {
  if (hopedBytes > device.physical().maxBufferBytes)
    return 0;
  return std::min(bufferBytes(hopedBytes), maxCapacity);
}

void TensorBuffer::grow(uint64_t byteCount, uint64_t keptBytes, uint64_t hopedBytes) {
  const uint64_t needed = bufferBytes(byteCount);
  const uint64_t doubled = std::min(2 * local.size(), maxCapacity);
  if (keptBytes == 0) {
    local = {};
    twin = {};
  }
  // Room to grow is not worth leaving the device's own memory for.
  for (const auto &[capacity, use] : {std::pair(reservable(hopedBytes), MemoryUse::Local),
                                      {doubled, MemoryUse::Local},
                                      {needed, MemoryUse::Local},
                                      {doubled, MemoryUse::Device}}) {
    if (capacity < needed)
      continue;
    try {
      return allocate(capacity, keptBytes, use);
    } catch (const Error &error) {
      if (error.status() != VKPACK_OUT_OF_MEMORY)
        throw;
    }
  }
  allocate(needed, keptBytes, MemoryUse::Device);
}

void TensorBuffer::allocate(uint64_t byteCount, uint64_t keptBytes, MemoryUse use) {
  const bool isInput = role == Role::Input;
  const bool reachesHost = isInput || role == Role::Output;
  Buffer newLocal;
  Buffer newTwin;
  if (reachesHost && !device.forcesStaging())
    newLocal = Buffer::ifAvailable(device, byteCount,
                                   isInput ? MemoryUse::DirectUpload : MemoryUse::DirectReadback,
                                   purpose.c_str());
  if (!newLocal) {
    newLocal = Buffer(device, byteCount, use, purpose.c_str());
    if (reachesHost)
      newTwin =
          Buffer(device, byteCount, isInput ? MemoryUse::StagedUpload : MemoryUse::StagedReadback,
                 purpose.c_str());
  }
  if (keptBytes != 0)
    copyOnDevice(device, local.region(), newLocal.region(), keptBytes);
  local = std::move(newLocal);
  twin = std::move(newTwin);
}

} // namespace vkpack
