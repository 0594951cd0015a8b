#include "passes/Passes.h"

#include <map>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEWEIGHTS
#include "passes/Passes.h.inc"

namespace {

plan::WeightOp weightOf(OpOperand *use) { return use->get().getDefiningOp<plan::WeightOp>(); }

/// Lays out the device's memory, where each module has blocks of its own. Weights lie in the order
/// of their first use. One that several dispatches share gets another place only if its last is too
/// far from the rest for one binding. What only the load plan uses follows in small blocks, which
/// the runtime holds one after another.
struct PlaceWeightsPass : impl::PlaceWeightsBase<PlaceWeightsPass> {
  using PlaceWeightsBase::PlaceWeightsBase;

  void runOnOperation() override {
    block = end = 0;
    getOperation().walk([&](ModuleOp module) {
      latestCopies.clear();
      earlierCopies.clear();
      startBlock(maxBlockBytes);
      for (auto function : module.getOps<func::FuncOp>())
        if (!plan::isLoadPlan(function))
          placeAll(function);
      if (auto load = module.lookupSymbol<func::FuncOp>(plan::kLoadName)) {
        startBlock(maxLoadBlockBytes);
        fillEarlierCopies(load);
        placeAll(load);
      }
    });
  }

  void placeAll(func::FuncOp function) {
    const bool isLoad = plan::isLoadPlan(function);
    for (auto dispatch : function.getOps<plan::DispatchOp>()) {
      SmallVector<OpOperand *> sharing;
      for (OpOperand &use : dispatch->getOpOperands()) {
        plan::WeightOp weight = weightOf(&use);
        if (!weight || (isLoad && weight.getPrepared() && weight.getByteOffset()))
          continue;
        if (plan::needsOwnBinding(weight) || use.getOperandNumber() >= dispatch.getReads().size())
          placeAlone(use);
        else
          sharing.push_back(&use);
      }
      if (isLoad && sharing.size() == 1)
        placeAlone(*sharing[0]);
      else // At load, a gap in a binding could hold what another dispatch is writing.
        placeTogether(sharing, /*allowsGaps=*/!isLoad);
    }
  }

  /// Repeats the dispatch that prepares a weight for each of its places but the last.
  void fillEarlierCopies(func::FuncOp load) {
    for (auto dispatch : llvm::to_vector(load.getOps<plan::DispatchOp>()))
      for (plan::WeightOp copy :
           earlierCopies[*weightOf(&dispatch.getWritesMutable()[0]).getPrepared()]) {
        auto again = cast<plan::DispatchOp>(OpBuilder(dispatch).clone(*dispatch));
        bind(again.getWritesMutable()[0], copy);
      }
  }

  void placeAlone(OpOperand &use) {
    plan::WeightOp &latest = latestCopyOf(weightOf(&use));
    if (!latest.getByteOffset()) {
      makeRoom(paddedBytes(latest));
      append(latest);
    }
    bind(use, latest);
  }

  void placeTogether(ArrayRef<OpOperand *> reads, bool allowsGaps) {
    int64_t byteCount = 0;
    for (OpOperand *read : reads)
      byteCount += paddedBytes(weightOf(read));
    makeRoom(byteCount);
    const int64_t farthestEnd = end + byteCount;
    for (OpOperand *read : reads) {
      plan::WeightOp weight = weightOf(read);
      plan::WeightOp &latest = latestCopyOf(weight);
      if (!latest.getByteOffset()) {
        append(latest);
      } else if (const plan::BufferRange last = plan::rangeOf(latest);
                 !allowsGaps || last.index != block || farthestEnd - last.begin > maxBindingBytes) {
        if (const std::optional<uint64_t> number = latest.getPrepared())
          earlierCopies[*number].push_back(latest);
        latest = cast<plan::WeightOp>(OpBuilder(read->getOwner()).clone(*weight));
        append(latest);
      }
      bind(*read, latest);
    }
  }

  plan::WeightOp &latestCopyOf(plan::WeightOp weight) {
    return latestCopies.try_emplace(plan::contentsOf(weight), weight).first->second;
  }

  /// A copy that another function placed gets an op in this one, for the same bytes.
  static void bind(OpOperand &use, plan::WeightOp &copy) {
    if (copy->getBlock() != use.getOwner()->getBlock())
      copy = cast<plan::WeightOp>(OpBuilder(use.getOwner()).clone(*copy));
    plan::WeightOp replaced = weightOf(&use);
    use.set(copy);
    if (replaced->use_empty() && !replaced.getByteOffset())
      replaced->erase();
  }

  void startBlock(int64_t maxBytes) {
    block += end > 0 ? 1 : 0;
    end = 0;
    limit = maxBytes;
  }

  void makeRoom(int64_t byteCount) {
    if (byteCount > 0 && end + byteCount > limit)
      startBlock(limit);
  }

  void append(plan::WeightOp weight) {
    weight.setBlock(block);
    weight.setByteOffset(end);
    end += paddedBytes(weight);
  }

  static int64_t paddedBytes(plan::WeightOp weight) {
    return static_cast<int64_t>(llvm::alignTo(weight.getByteCount(), plan::kBufferAlignment));
  }

  int64_t block = 0, end = 0, limit = 0;
  DenseMap<plan::WeightContents, plan::WeightOp> latestCopies;
  /// Of prepared weights, by their numbers.
  std::map<uint64_t, SmallVector<plan::WeightOp>> earlierCopies;
};

} // namespace
} // namespace vkmlc
