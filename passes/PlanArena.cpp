#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLANARENA
#include "passes/Passes.h.inc"

namespace {

/// Places the largest buffers first, each in the tightest gap that is free for its whole life.
struct PlanArenaPass : impl::PlanArenaBase<PlanArenaPass> {
  void runOnOperation() override {
    std::vector<plan::Lifetime> lifetimes = plan::lifetimesIn(getOperation().front());
    auto sizeOf = [](plan::Lifetime lifetime) {
      return static_cast<int64_t>(
          llvm::alignTo(lifetime.alloc.getByteCount(), plan::kBufferAlignment));
    };
    llvm::stable_sort(lifetimes, [&](auto &a, auto &b) { return sizeOf(a) > sizeOf(b); });

    std::vector<Range> placed;
    for (plan::Lifetime &lifetime : lifetimes) {
      SmallVector<Range> taken;
      for (auto [other, bytes] : llvm::zip(lifetimes, placed))
        if (other.overlaps(lifetime))
          taken.push_back(bytes);
      const int64_t offset = findGap(taken, sizeOf(lifetime));
      lifetime.alloc.setByteOffset(offset);
      placed.push_back({offset, offset + sizeOf(lifetime) - 1});
    }
  }

  static int64_t findGap(MutableArrayRef<Range> taken, int64_t byteCount) {
    llvm::sort(taken);
    std::optional<std::pair<int64_t, int64_t>> tightest;
    int64_t free = 0;
    for (const Range &bytes : taken) {
      const std::pair gap(bytes.low - free, free);
      if (gap.first >= byteCount && (!tightest || gap < *tightest))
        tightest = gap;
      free = std::max(free, bytes.high + 1);
    }
    return tightest ? tightest->second : free;
  }
};

} // namespace
} // namespace vkmlc
