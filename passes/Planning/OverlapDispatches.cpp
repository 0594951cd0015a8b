#include "dialects/Expr/Bounds.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_OVERLAPDISPATCHES
#include "passes/Passes.h.inc"

namespace {

/// How far ahead a dispatch is looked for.
constexpr int64_t kReach = 24;

/// The model's order finishes one branch before it starts the next, and the arena then gives the
/// second the first's bytes. Either puts a barrier between work that a GPU could do at once.
struct OverlapDispatchesPass : impl::OverlapDispatchesBase<OverlapDispatchesPass> {
  void runOnOperation() override {
    Block &block = getOperation().front();
    auto dispatches = llvm::to_vector(block.getOps<plan::DispatchOp>());
    const int64_t count = std::ssize(dispatches);
    std::vector<int64_t> liveBytes(count + 1);
    for (plan::Lifetime lifetime : plan::lifetimesIn(block)) {
      liveBytes[lifetime.first] += bytesOf(lifetime.alloc);
      liveBytes[lifetime.last + 1] -= bytesOf(lifetime.alloc);
    }
    std::partial_sum(liveBytes.begin(), liveBytes.end(), liveBytes.begin());
    // Memory is used only where the plan has some to spare.
    const int64_t limit = *llvm::max_element(liveBytes);

    for (const int64_t leader : llvm::seq(count)) {
      if (dispatches[leader].getOverlaps())
        continue;
      Operation *last = dispatches[leader];
      // What the wave writes, and what those that stay behind will.
      DenseSet<Value> unfinished;
      unfinished.insert_range(dispatches[leader].getWrites());
      for (int64_t next = leader + 1; next < std::min(count, leader + kReach); ++next) {
        plan::DispatchOp dispatch = dispatches[next];
        if (dispatch.getOverlaps())
          continue;
        const bool waits = llvm::any_of(dispatch.getOperands(),
                                        [&](Value buffer) { return unfinished.contains(buffer); });
        unfinished.insert_range(dispatch.getWrites());
        int64_t byteCount = 0;
        for (const Value buffer : dispatch.getWrites())
          byteCount += bytesOf(buffer.getDefiningOp<plan::AllocOp>());
        const auto passed = MutableArrayRef(liveBytes).slice(leader, next - leader);
        if (waits || *llvm::max_element(passed) + byteCount > limit || overwrites(dispatch))
          continue;
        for (int64_t &live : passed)
          live += byteCount;
        last = moveAfter(dispatch, last);
        dispatch.setOverlaps(true);
      }
    }
  }

  static int64_t bytesOf(plan::AllocOp alloc) {
    return alloc ? SampleSizes{}(alloc.getByteCount()) : 0;
  }

  /// Whether something reads a part of a buffer before the dispatch adds another.
  static bool overwrites(plan::DispatchOp dispatch) {
    return llvm::any_of(dispatch.getWrites(), [&](Value buffer) {
      return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
        return llvm::is_contained(cast<plan::DispatchOp>(user).getReads(), buffer) &&
               user->isBeforeInBlock(dispatch);
      });
    });
  }

  static Operation *moveAfter(plan::DispatchOp dispatch, Operation *last) {
    for (const Value buffer : dispatch.getOperands())
      if (Operation *definition = buffer.getDefiningOp(); last->isBeforeInBlock(definition))
        definition->moveAfter(std::exchange(last, definition));
    dispatch->moveAfter(last);
    return dispatch;
  }
};

} // namespace
} // namespace vkmlc
