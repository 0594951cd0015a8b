#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEWEIGHTS
#include "passes/Passes.h.inc"

namespace {

/// Weights lie in the order of their first use. One that several dispatches share is stored again
/// only if its last copy is too far from the rest for one binding. Functions share equal weights.
struct PlaceWeightsPass : impl::PlaceWeightsBase<PlaceWeightsPass> {
  using PlaceWeightsBase::PlaceWeightsBase;

  void runOnOperation() override {
    block = end = 0;
    latestCopies.clear();
    SmallVector<func::FuncOp> functions;
    getOperation().walk([&](func::FuncOp function) { functions.push_back(function); });
    for (func::FuncOp function : functions)
      for (auto dispatch : function.getOps<plan::DispatchOp>()) {
        SmallVector<OpOperand *> sharing;
        for (OpOperand &read : dispatch.getReadsMutable()) {
          auto weight = read.get().getDefiningOp<plan::WeightOp>();
          if (weight && !plan::needsOwnBinding(weight)) {
            sharing.push_back(&read);
          } else if (weight) {
            plan::WeightOp &latest = latestCopyOf(weight);
            if (!latest.getByteOffset()) {
              makeRoom(paddedBytes(latest));
              append(latest);
            }
            bind(read, latest);
          }
        }
        placeTogether(sharing);
      }
  }

  void placeTogether(ArrayRef<OpOperand *> reads) {
    int64_t byteCount = 0;
    for (OpOperand *read : reads)
      byteCount += paddedBytes(read->get().getDefiningOp<plan::WeightOp>());
    makeRoom(byteCount);
    const int64_t farthestEnd = end + byteCount;
    for (OpOperand *read : reads) {
      auto weight = read->get().getDefiningOp<plan::WeightOp>();
      plan::WeightOp &latest = latestCopyOf(weight);
      if (!latest.getByteOffset()) {
        append(latest);
      } else if (const plan::BufferRange last = plan::rangeOf(latest);
                 last.index != block || farthestEnd - last.begin > maxBindingBytes) {
        latest = cast<plan::WeightOp>(OpBuilder(read->getOwner()).clone(*weight));
        append(latest);
      }
      bind(*read, latest);
    }
  }

  plan::WeightOp &latestCopyOf(plan::WeightOp weight) {
    return latestCopies
        .try_emplace({weight.getValue(), weight.getLayoutAttr(), weight.getFp16Attr()}, weight)
        .first->second;
  }

  /// A copy that another function placed gets an op in this one, for the same bytes.
  static void bind(OpOperand &read, plan::WeightOp &copy) {
    if (copy->getBlock() != read.getOwner()->getBlock())
      copy = cast<plan::WeightOp>(OpBuilder(read.getOwner()).clone(*copy));
    Operation *replaced = read.get().getDefiningOp();
    read.set(copy);
    if (replaced->use_empty() && !cast<plan::WeightOp>(replaced).getByteOffset())
      replaced->erase();
  }

  void makeRoom(int64_t byteCount) {
    if (end > 0 && byteCount > 0 && end + byteCount > maxBlockBytes) {
      ++block;
      end = 0;
    }
  }

  void append(plan::WeightOp weight) {
    weight.setBlock(block);
    weight.setByteOffset(end);
    end += paddedBytes(weight);
  }

  static int64_t paddedBytes(plan::WeightOp weight) {
    return static_cast<int64_t>(llvm::alignTo(weight.getByteCount(), plan::kBufferAlignment));
  }

  int64_t block = 0, end = 0;
  DenseMap<std::tuple<Attribute, Attribute, Attribute>, plan::WeightOp> latestCopies;
};

} // namespace
} // namespace vkmlc
