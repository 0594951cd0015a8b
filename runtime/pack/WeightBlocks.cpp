#include "runtime/pack/WeightBlocks.h"

#include "runtime/pack/Metadata.h"
#include "runtime/pack/Tensor.h"

#include <map>

namespace vkpack {
namespace {

void addBlocks(const format::Dispatch &dispatch, std::set<uint32_t> &blocks) {
  for (const format::Alternative *alternative : *dispatch.alternatives())
    for (const format::Binding *binding : *alternative->bindings())
      if (binding->space() == format::Space::Weights)
        blocks.insert(binding->index());
}

template <typename Blocks>
uint64_t sumBytes(const format::Root &pack, const Blocks &blocks) {
  uint64_t total = 0;
  for (const uint32_t block : blocks)
    total += blockBytes(pack, block);
  return total;
}

} // namespace

std::set<uint32_t> weightBlocksOf(const format::Variant &variant) {
  std::set<uint32_t> blocks;
  for (const format::Dispatch *dispatch : *variant.dispatches())
    addBlocks(*dispatch, blocks);
  return blocks;
}

std::vector<LoadStage> loadStagesOf(const format::Variant &variant) {
  const std::set<uint32_t> lasting = weightBlocksOf(variant);
  std::vector<LoadStage> stages;
  std::map<uint32_t, size_t> lastStages;
  for (uint32_t number = 0; number < countOf(variant.load_dispatches()); ++number) {
    std::set<uint32_t> bound;
    addBlocks(*variant.load_dispatches()->Get(number), bound);
    std::erase_if(bound, [&](uint32_t block) { return lasting.contains(block); });
    std::vector<uint32_t> fresh;
    for (const uint32_t block : bound)
      if (!lastStages.contains(block))
        fresh.push_back(block);
    if (stages.empty() || !fresh.empty())
      stages.push_back({.firstDispatch = number, .uploadedBefore = std::move(fresh)});
    ++stages.back().dispatchCount;
    for (const uint32_t block : bound)
      lastStages[block] = stages.size() - 1;
  }
  for (const auto [block, stage] : lastStages)
    stages[stage].freedAfter.push_back(block);
  return stages;
}

uint64_t blockBytes(const format::Root &pack, uint32_t block) {
  return bufferBytes(pack.weight_blocks()->Get(block)->byte_count());
}

uint64_t modelBytes(const format::Root &pack, const format::Variant &variant) {
  return sumBytes(pack, weightBlocksOf(variant));
}

uint64_t maxLoadBytes(const format::Root &pack, const format::Variant &variant) {
  uint64_t held = 0, most = 0;
  for (const LoadStage &stage : loadStagesOf(variant)) {
    held += sumBytes(pack, stage.uploadedBefore);
    most = std::max(most, held);
    held -= sumBytes(pack, stage.freedAfter);
  }
  return most;
}

} // namespace vkpack
