#include "passes/Passes.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEBARRIERS
#include "passes/Passes.h.inc"

namespace {

using Windows = SmallVector<plan::Window>;

/// A binding that several allocs share also covers all that lies between them, slot after slot.
Windows boundForReading(plan::DispatchOp dispatch) {
  Windows windows = llvm::map_to_vector(dispatch.getReads(), plan::windowOf);
  if (!dispatch.getSharesArenaBinding())
    return windows;
  constexpr int64_t kEndOfSlot = INT64_MAX / 2;
  std::pair<int64_t, int64_t> first{INT64_MAX, 0}, last{-1, 0};
  for (const plan::Window &window : windows)
    if (window.space == plan::Space::Arena) {
      first = std::min(first, {window.index, window.begin});
      last = std::max(last, {window.index, window.begin});
    }
  for (int64_t slot = first.first; slot <= last.first; ++slot) {
    const int64_t begin = slot == first.first ? first.second : 0;
    const int64_t end = slot == last.first ? last.second : kEndOfSlot;
    windows.push_back({plan::Space::Arena, slot, begin, end - begin});
  }
  return windows;
}

bool overlap(const Windows &some, const Windows &others) {
  return llvm::any_of(some, [&](const plan::Window &one) {
    return llvm::any_of(others, [&](const plan::Window &other) { return one.overlaps(other); });
  });
}

/// A dispatch counts as touching the whole of each range that it binds. Two that fill different
/// parts of a concat are thus kept apart, as Vulkan's synchronisation validation expects.
struct PlaceBarriersPass : impl::PlaceBarriersBase<PlaceBarriersPass> {
  void runOnOperation() override {
    Windows beingRead, beingWritten;
    for (auto dispatch : getOperation().getOps<plan::DispatchOp>()) {
      const Windows reads = boundForReading(dispatch);
      const Windows writes = llvm::map_to_vector(dispatch.getWrites(), plan::windowOf);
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
