#pragma once

#include "runtime/vulkan/Buffer.h"

#include <string>

namespace vkpack {

/// The device-local buffer of one input, output, state or carried tensor. The host uses that buffer
/// itself where the memory allows, and otherwise a staging twin that each run copies.
class TensorBuffer {
public:
  enum class Role : uint8_t { Input, Output, State, Carried };

  /// `maxBytes` may be VKPACK_UNBOUNDED.
  TensorBuffer(const Device &device, Role role, const char *name, int64_t maxBytes);

  /// How much of a wish for room ahead of need is worth asking the device for.
  [[nodiscard]] uint64_t reservable(uint64_t hopedBytes) const;
  /// Replaces the buffer with one of at least `byteCount`: of `hopedBytes` or twice the old size if
  /// it can. The first `keptBytes` move to it, and stay where they were if this fails.
  void grow(uint64_t byteCount, uint64_t keptBytes, uint64_t hopedBytes);

  [[nodiscard]] const Buffer &onDevice() const { return local; }
  /// Empty if there is none.
  [[nodiscard]] const Buffer &staging() const { return twin; }
  [[nodiscard]] const Buffer &hostSide() const { return twin ? twin : local; }

private:
  void allocate(uint64_t byteCount, uint64_t keptBytes, MemoryUse use);

  const Device &device;
  Role role;
  std::string purpose;
  uint64_t maxCapacity;
  Buffer local;
  Buffer twin;
};

} // namespace vkpack
