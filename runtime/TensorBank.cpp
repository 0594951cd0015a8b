#include "runtime/TensorBank.h"

#include "runtime/Tensor.h"
#include "runtime/format/FileHeader.h"

#include <cstring>

namespace vkpack {

TensorBank::TensorBank(const Device &device, std::span<const vkpack_tensor_desc *const> tensors,
                       Role role)
    : role(role) {
  for (const vkpack_tensor_desc *tensor : tensors) {
    byteOffsets.push_back(totalBytes);
    totalBytes += roundUp(storedBytes(*tensor), format::kBindingAlignment);
  }

  const bool inputs = role == Role::Inputs;
  const char *purpose = inputs ? "the inputs" : "the outputs";
  if (!device.forcesStaging())
    onDevice = Buffer::ifAvailable(
        device, totalBytes, inputs ? MemoryUse::DirectUpload : MemoryUse::DirectReadback, purpose);
  if (!onDevice) {
    onDevice = Buffer(device, totalBytes, MemoryUse::Device, purpose);
    staging = Buffer(device, totalBytes,
                     inputs ? MemoryUse::StagedUpload : MemoryUse::StagedReadback, purpose);
  }
  // Kernels read the rest of an input's last word too.
  if (inputs && totalBytes != 0)
    std::memset(hostSide().data(), 0, totalBytes);
}

void TensorBank::recordTransfer(const Commands &commands) const {
  if (!staging)
    return;
  if (role == Role::Inputs) {
    commands.copy(staging, onDevice, 0, totalBytes);
    commands.barrier(kCopies, kKernels);
  } else {
    commands.barrier(kKernels, kCopies);
    commands.copy(onDevice, staging, 0, totalBytes);
  }
}

} // namespace vkpack
