#pragma once

#include "runtime/vulkan/Buffer.h"

#include <mutex>

namespace vkpack {

/// Device memory that a caller keeps tensors in. Each copy has ended when it returns, and several
/// threads may copy at once.
class DeviceBuffer {
public:
  DeviceBuffer(const Device &device, uint64_t byteCount);

  /// Fails unless the bytes lie in the buffer, and that on `user`.
  [[nodiscard]] Region part(const Device &user, uint64_t byteOffset, uint64_t byteCount) const;
  /// Null unless the host reaches the bytes as quickly as its own.
  [[nodiscard]] const std::byte *findMapped(uint64_t byteOffset) const;
  void write(uint64_t byteOffset, std::span<const std::byte> bytes) const;
  void read(uint64_t byteOffset, std::span<std::byte> bytes) const;
  /// From another buffer of the device, which may be mapped at `mapped`.
  void copyFrom(const Region &source, const std::byte *mapped, uint64_t byteOffset) const;

  const Device &device;

private:
  /// Kept from one copy to the next, since an allocation takes longer than most.
  const Buffer &stagingFor(uint64_t byteCount) const;

  Buffer local;
  mutable std::mutex mutex;
  mutable Buffer staging;
};

} // namespace vkpack
