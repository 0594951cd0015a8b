#pragma once

#include "runtime/format/pack_generated.h"

#include <vector>

namespace vkpack::format {

/// What a block takes from the pack's weights. The rest of it starts as zeros.
inline std::vector<WeightPart> partsOf(const WeightBlock &block) {
  if (!block.is_assembled())
    return {{block.byte_offset(), 0, block.byte_count()}};
  std::vector<WeightPart> parts;
  if (block.parts() != nullptr)
    for (const WeightPart *part : *block.parts())
      parts.push_back(*part);
  return parts;
}

} // namespace vkpack::format
