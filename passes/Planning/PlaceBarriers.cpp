#include "passes/Passes.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEBARRIERS
#include "passes/Passes.h.inc"

namespace {

using BufferRanges = SmallVector<plan::BufferRange>;

/// A binding that several allocs share also covers all that lies between them, slot after slot.
BufferRanges boundForReading(plan::DispatchOp dispatch) {
  BufferRanges ranges = llvm::map_to_vector(dispatch.getReads(), plan::rangeOf);
  if (!dispatch.getSharesArenaBinding())
    return ranges;
  constexpr int64_t kEndOfSlot = INT64_MAX / 2;
  std::pair<int64_t, int64_t> first{INT64_MAX, 0}, last{-1, 0};
  for (const plan::BufferRange &range : ranges)
    if (range.space == plan::Space::Arena) {
      first = std::min(first, {range.index, range.begin});
      last = std::max(last, {range.index, range.begin});
    }
  for (int64_t slot = first.first; slot <= last.first; ++slot) {
    const int64_t begin = slot == first.first ? first.second : 0;
    const int64_t end = slot == last.first ? last.second : kEndOfSlot;
    ranges.push_back({plan::Space::Arena, slot, begin, end - begin});
  }
  return ranges;
}

bool overlap(const BufferRanges &some, const BufferRanges &others) {
  return llvm::any_of(some, [&](const plan::BufferRange &one) {
    return llvm::any_of(others,
                        [&](const plan::BufferRange &other) { return one.overlaps(other); });
  });
}

/// A dispatch counts as touching the whole of each range that it binds. Two that fill different
/// parts of a concat are thus kept apart, as Vulkan's synchronisation validation expects.
struct PlaceBarriersPass : impl::PlaceBarriersBase<PlaceBarriersPass> {
  void runOnOperation() override {
    BufferRanges beingRead, beingWritten;
    for (auto dispatch : getOperation().getOps<plan::DispatchOp>()) {
      const BufferRanges reads = boundForReading(dispatch);
      const BufferRanges writes = llvm::map_to_vector(dispatch.getWrites(), plan::rangeOf);
      if (overlap(reads, beingWritten) || overlap(writes, beingWritten) ||
          overlap(writes, beingRead)) {
        OpBuilder(dispatch).create<plan::BarrierOp>(dispatch.getLoc());
        beingRead.clear();
        beingWritten.clear();
      }
      llvm::append_range(beingRead, reads);
      llvm::append_range(beingWritten, writes);
    }
  }
};

} // namespace
} // namespace vkmlc
