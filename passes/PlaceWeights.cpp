#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEWEIGHTS
#include "passes/Passes.h.inc"

namespace {

/// Weights lie in the order of their first use. One that several dispatches share is stored again
/// only if its last copy is too far from the rest for one binding.
struct PlaceWeightsPass : impl::PlaceWeightsBase<PlaceWeightsPass> {
  using PlaceWeightsBase::PlaceWeightsBase;

  void runOnOperation() override {
    int64_t end = 0;
    DenseMap<plan::WeightOp, plan::WeightOp> latestCopies;
    for (auto dispatch : getOperation().getOps<plan::DispatchOp>()) {
      int64_t farthestEnd = end;
      for (const Value buffer : dispatch.getReads())
        if (auto weight = buffer.getDefiningOp<plan::WeightOp>())
          farthestEnd += paddedBytes(weight);

      for (OpOperand &read : dispatch.getReadsMutable()) {
        auto weight = read.get().getDefiningOp<plan::WeightOp>();
        if (!weight)
          continue;
        plan::WeightOp &latest = latestCopies.try_emplace(weight, weight).first->second;
        const bool isPlaced = latest.getByteOffset().has_value();
        const bool isNear =
            isPlaced && farthestEnd - plan::windowOf(latest).begin <= maxWindowBytes;
        if (isPlaced && !isNear)
          latest = cast<plan::WeightOp>(OpBuilder(dispatch).clone(*weight));
        read.set(latest);
        if (isNear)
          continue;
        latest.setByteOffset(end);
        end += paddedBytes(weight);
      }
    }
  }

  static int64_t paddedBytes(plan::WeightOp weight) {
    return static_cast<int64_t>(llvm::alignTo(weight.getByteCount(), plan::kBufferAlignment));
  }
};

} // namespace
} // namespace vkmlc
