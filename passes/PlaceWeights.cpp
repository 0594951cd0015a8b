#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEWEIGHTS
#include "passes/Passes.h.inc"

namespace {

/// Weights lie in the order of their first use. One that several dispatches share is stored again
/// only if its first copy is too far from the rest for one binding.
struct PlaceWeightsPass : impl::PlaceWeightsBase<PlaceWeightsPass> {
  using PlaceWeightsBase::PlaceWeightsBase;

  void runOnOperation() override {
    int64_t end = 0;
    for (auto dispatch : getOperation().getOps<plan::DispatchOp>()) {
      int64_t farthestEnd = end;
      for (const Value buffer : dispatch.getReads())
        if (auto weight = buffer.getDefiningOp<plan::WeightOp>())
          farthestEnd += paddedBytes(weight);

      for (OpOperand &read : dispatch.getReadsMutable()) {
        auto weight = read.get().getDefiningOp<plan::WeightOp>();
        if (!weight)
          continue;
        if (weight.getByteOffset()) {
          if (farthestEnd - plan::windowOf(weight).begin <= maxWindowBytes)
            continue;
          weight = cast<plan::WeightOp>(OpBuilder(dispatch).clone(*weight));
          read.set(weight);
        }
        weight.setByteOffset(end);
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
