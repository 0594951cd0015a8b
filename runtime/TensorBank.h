#pragma once

#include "runtime/Buffer.h"
#include "runtime/Commands.h"

#include <span>
#include <vector>

namespace vkpack {

/// All the inputs, or all the outputs, of a session, in one device-local buffer. The host uses that
/// buffer itself where the memory allows, and otherwise a staging twin that each run copies.
class TensorBank {
public:
  enum class Role : uint8_t { Inputs, Outputs };

  TensorBank(const Device &device, std::span<const vkpack_tensor_desc *const> tensors, Role role);

  [[nodiscard]] Window window(size_t tensor, uint64_t byteOffset, uint64_t byteCount) const {
    return onDevice.window(byteOffsets[tensor] + byteOffset, byteCount);
  }
  [[nodiscard]] const Buffer &hostSide() const { return staging ? staging : onDevice; }
  [[nodiscard]] std::byte *hostData(size_t tensor) const {
    return hostSide().data() + byteOffsets[tensor];
  }

  /// Records the staging copy, if there is one, and the barrier between it and the kernels.
  void recordTransfer(const Commands &commands) const;

private:
  Role role;
  std::vector<uint64_t> byteOffsets;
  uint64_t totalBytes = 0;
  Buffer onDevice;
  Buffer staging;
};

} // namespace vkpack
