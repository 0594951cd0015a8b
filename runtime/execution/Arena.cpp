#include "runtime/execution/Arena.h"

#include <algorithm>
#include <numeric>

namespace vkpack {

bool Arena::holds(std::span<const uint64_t> blockBytes) const {
  return std::ranges::equal(blocks, blockBytes, std::greater_equal(), &Buffer::size);
}

void Arena::grow(std::span<const uint64_t> blockBytes) {
  std::vector<uint64_t> wanted(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    const uint64_t held = blocks[i].size();
    const uint64_t doubled = std::min(2 * held, device.physical().maxBufferBytes);
    wanted[i] = held >= blockBytes[i] ? held : std::max(blockBytes[i], doubled);
  }
  if (maxBytes != VKPACK_UNBOUNDED) {
    const uint64_t total = std::reduce(wanted.begin(), wanted.end());
    uint64_t excess = total - std::min(total, static_cast<uint64_t>(maxBytes));
    for (size_t i = 0; i < blocks.size(); ++i) {
      const uint64_t cut = std::min(excess, wanted[i] - blockBytes[i]);
      wanted[i] -= cut;
      excess -= cut;
    }
  }

  // The old blocks go first, so that they are never held beside the new.
  for (size_t i = 0; i < blocks.size(); ++i)
    if (blocks[i].size() != wanted[i])
      blocks[i] = {};
  for (size_t i = 0; i < blocks.size(); ++i) {
    // Room to grow is not worth leaving the device's own memory for.
    for (const auto &[byteCount, use] : {std::pair(wanted[i], MemoryUse::Local),
                                         {blockBytes[i], MemoryUse::Local},
                                         {wanted[i], MemoryUse::Device}})
      if (!blocks[i])
        blocks[i] = Buffer::ifAvailable(device, byteCount, use, "the arena");
    if (!blocks[i])
      blocks[i] = Buffer(device, blockBytes[i], MemoryUse::Device, "the arena");
  }
}

uint64_t Arena::byteCount() const {
  uint64_t total = 0;
  for (const Buffer &block : blocks)
    total += block.size();
  return total;
}

} // namespace vkpack
