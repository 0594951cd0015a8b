// Which blocks of weights a variant holds, and when.
#pragma once

#include "runtime/format/pack_generated.h"

#include <set>
#include <vector>

namespace vkpack {

/// Those that its runs bind, which live as long as the model.
std::set<uint32_t> weightBlocksOf(const format::Variant &variant);

/// Dispatches of the load plan that are submitted together. The blocks that only that plan binds
/// come and go with its stages, so a load never holds all of the weights twice.
struct LoadStage {
  uint32_t firstDispatch;
  uint32_t dispatchCount;
  std::vector<uint32_t> uploadedBefore;
  std::vector<uint32_t> freedAfter;
};

std::vector<LoadStage> loadStagesOf(const format::Variant &variant);

/// The size of the block's buffer.
uint64_t blockBytes(const format::Root &pack, uint32_t block);
/// Of all blocks that live as long as the model.
uint64_t modelBytes(const format::Root &pack, const format::Variant &variant);
/// The most that a load holds beside those.
uint64_t maxLoadBytes(const format::Root &pack, const format::Variant &variant);

} // namespace vkpack
