#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_VERIFYPLAN
#include "passes/Passes.h.inc"

namespace {

// A CPU driver runs dispatches one after another, so no test there shows a missing barrier. This
// proof shares no logic with the passes that it checks.

LogicalResult verifyOffsets(Block &block) {
  auto verify = [](auto op) -> LogicalResult {
    if (op.getByteOffset().value_or(1) % plan::kBufferAlignment != 0)
      return op.emitOpError("needs an offset that is a multiple of ") << plan::kBufferAlignment;
    return success();
  };
  return success(
      llvm::all_of(block.getOps<plan::AllocOp>(), [&](auto op) { return succeeded(verify(op)); }) &&
      llvm::all_of(block.getOps<plan::WeightOp>(), [&](auto op) { return succeeded(verify(op)); }));
}

/// Run in order, the dispatches read what they are meant to: a buffer is written before it is read,
/// and no other buffer takes its bytes in between.
LogicalResult verifyValues(Block &block) {
  DenseSet<Value> written, overwritten;
  SmallVector<Value> intact;
  for (auto dispatch : block.getOps<plan::DispatchOp>()) {
    for (const Value buffer : dispatch.getReads())
      if (isa<plan::AllocOp, plan::OutputOp>(buffer.getDefiningOp()) && !written.contains(buffer))
        return dispatch.emitOpError("reads a buffer that nothing has written");
    for (const Value buffer : dispatch.getWrites()) {
      if (!written.insert(buffer).second)
        continue;
      llvm::erase_if(intact, [&](Value other) {
        return plan::windowOf(other).overlaps(plan::windowOf(buffer)) &&
               overwritten.insert(other).second;
      });
      intact.push_back(buffer);
    }
    if (llvm::any_of(dispatch.getOperands(), [&](Value v) { return overwritten.contains(v); }))
      return dispatch.emitOpError("uses a buffer whose bytes another has taken");
  }
  for (auto output : block.getOps<plan::OutputOp>())
    if (!written.contains(output) && plan::windowOf(output).end > 0)
      return output.emitOpError("is never written");
  return success();
}

/// Any order will do between two barriers: no dispatch there writes bytes that another one uses.
LogicalResult verifyIndependent(plan::DispatchOp earlier, plan::DispatchOp later) {
  auto overlap = [](ValueRange some, ValueRange others) {
    for (const Value a : some)
      for (const Value b : others)
        if (plan::windowOf(a).overlaps(plan::windowOf(b)))
          return true;
    return false;
  };
  const char *hazard = overlap(earlier.getWrites(), later.getReads())    ? "read-after-write"
                       : overlap(earlier.getWrites(), later.getWrites()) ? "write-after-write"
                       : overlap(earlier.getReads(), later.getWrites())  ? "write-after-read"
                                                                         : nullptr;
  if (!hazard)
    return success();
  InFlightDiagnostic error = later.emitOpError("has a ") << hazard << " hazard";
  error.attachNote(earlier.getLoc()) << "with this dispatch";
  return error;
}

LogicalResult verifyBarriers(Block &block) {
  SmallVector<plan::DispatchOp> running;
  for (Operation &op : block) {
    if (isa<plan::BarrierOp>(op))
      running.clear();
    if (auto dispatch = dyn_cast<plan::DispatchOp>(op)) {
      for (const plan::DispatchOp earlier : running)
        if (failed(verifyIndependent(earlier, dispatch)))
          return failure();
      running.push_back(dispatch);
    }
  }
  return success();
}

struct VerifyPlanPass : impl::VerifyPlanBase<VerifyPlanPass> {
  void runOnOperation() override {
    Block &block = getOperation().front();
    if (failed(verifyOffsets(block)) || failed(verifyValues(block)) ||
        failed(verifyBarriers(block)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace vkmlc
