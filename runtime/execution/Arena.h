#pragma once

#include "runtime/vulkan/Buffer.h"

#include <span>
#include <vector>

namespace vkpack {

/// The blocks in which a session's activations lie. Nothing in them outlives a run.
class Arena {
public:
  /// `maxBytes` may be VKPACK_UNBOUNDED.
  Arena(const Device &device, size_t blockCount, int64_t maxBytes)
      : device(device), blocks(blockCount), maxBytes(maxBytes) {}

  [[nodiscard]] bool holds(std::span<const uint64_t> blockBytes) const;
  /// Doubles each block that is too small, as far as `maxBytes` allows for all together.
  void grow(std::span<const uint64_t> blockBytes);

  [[nodiscard]] const Buffer &block(uint32_t index) const { return blocks[index]; }
  [[nodiscard]] uint64_t byteCount() const;

private:
  const Device &device;
  std::vector<Buffer> blocks;
  int64_t maxBytes;
};

} // namespace vkpack
