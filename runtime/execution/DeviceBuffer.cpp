#include "runtime/execution/DeviceBuffer.h"

#include "runtime/pack/Tensor.h"
#include "runtime/support/Error.h"
#include "runtime/vulkan/Transfer.h"

#include <algorithm>

namespace vkpack {
namespace {

constexpr uint64_t kMostStagedBytes = uint64_t{32} << 20;

} // namespace

DeviceBuffer::DeviceBuffer(const Device &device, uint64_t byteCount) : device(device) {
  if (byteCount == 0)
    fail(VKPACK_INVALID_ARGUMENT, "a buffer cannot be empty");
  if (!device.forcesStaging())
    local = Buffer::ifAvailable(device, byteCount, MemoryUse::DirectReadback, "a buffer");
  // A flush or an invalidation takes the whole, and would undo what another thread does to a part.
  if (!local || !local.isCoherent())
    local = Buffer(device, byteCount, MemoryUse::Device, "a buffer");
}

Region DeviceBuffer::part(const Device &user, uint64_t byteOffset, uint64_t byteCount) const {
  if (&user != &device)
    fail(VKPACK_INVALID_ARGUMENT, "the buffer is another device's");
  if (byteOffset > local.size() || byteCount > local.size() - byteOffset)
    fail(VKPACK_INVALID_ARGUMENT, "{} bytes at {} are outside a buffer of {}", byteCount,
         byteOffset, local.size());
  return local.region().part(byteOffset, byteCount);
}

const std::byte *DeviceBuffer::findMapped(uint64_t byteOffset) const {
  return local.data() != nullptr ? local.data() + byteOffset : nullptr;
}

const Buffer &DeviceBuffer::stagingFor(uint64_t byteCount) const {
  if (staging.size() < byteCount)
    staging = Buffer(device, byteCount, MemoryUse::StagedReadback, "staging a buffer");
  return staging;
}

void DeviceBuffer::write(uint64_t byteOffset, std::span<const std::byte> bytes) const {
  const Region target = part(device, byteOffset, bytes.size());
  if (local.data() != nullptr) {
    std::ranges::copy(bytes, local.data() + byteOffset);
    return;
  }
  const std::scoped_lock lock(mutex);
  for (size_t done = 0; done < bytes.size(); done += kMostStagedBytes) {
    const std::span chunk =
        bytes.subspan(done, std::min<size_t>(bytes.size() - done, kMostStagedBytes));
    std::ranges::copy(chunk, stagingFor(chunk.size()).data());
    staging.flush();
    copyOnDevice(device, staging.region(), target.part(done, chunk.size()), chunk.size());
  }
}

void DeviceBuffer::read(uint64_t byteOffset, std::span<std::byte> bytes) const {
  const Region source = part(device, byteOffset, bytes.size());
  if (local.data() != nullptr) {
    std::copy_n(local.data() + byteOffset, bytes.size(), bytes.begin());
    return;
  }
  const std::scoped_lock lock(mutex);
  for (size_t done = 0; done < bytes.size(); done += kMostStagedBytes) {
    const std::span chunk =
        bytes.subspan(done, std::min<size_t>(bytes.size() - done, kMostStagedBytes));
    copyOnDevice(device, source.part(done, chunk.size()), stagingFor(chunk.size()).region(),
                 chunk.size());
    staging.invalidate();
    std::copy_n(staging.data(), chunk.size(), chunk.begin());
  }
}

void DeviceBuffer::copyFrom(const Region &source, const std::byte *mapped,
                            uint64_t byteOffset) const {
  const Region target = part(device, byteOffset, source.byteCount);
  if (source.buffer == target.buffer &&
      std::max(source.byteOffset, byteOffset) <
          std::min(source.byteOffset, byteOffset) + source.byteCount)
    fail(VKPACK_INVALID_ARGUMENT, "the ranges of a copy overlap");
  if (mapped != nullptr && local.data() != nullptr)
    std::copy_n(mapped, source.byteCount, local.data() + byteOffset);
  else if (source.byteCount != 0)
    copyOnDevice(device, source, target, source.byteCount);
}

} // namespace vkpack
