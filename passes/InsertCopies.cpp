#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_INSERTCOPIES
#include "passes/Passes.h.inc"

namespace {

// A concat moves no data: its parts are computed straight into it, and outputs likewise into the
// caller's buffers, through any reshapes and transposes. After this pass that is possible for all.

/// A view that binds buffers of its own. Were these to pile up behind one op, no kernel could
/// bind them all; fusion takes the copy away again where the buffers allow.
bool needsOwnBuffers(Operation *op) {
  auto view = dyn_cast<nn::ViewOp>(op);
  return isa<nn::GatherOp>(op) || (view && view.getFill() && !nn::isSplatConstant(view.getFill()));
}

bool endsLongChainOfViews(Operation *op) {
  int depth = 0;
  for (; nn::isView(op) && depth < nn::kMaxViewDepth; op = op->getOperand(0).getDefiningOp())
    ++depth;
  return depth == nn::kMaxViewDepth;
}

bool isStored(Value value) {
  Operation *op = value.getDefiningOp();
  return nn::isHeavy(op) || isa_and_present<nn::ElementwiseOp, nn::ConcatOp>(op);
}

struct InsertCopiesPass : impl::InsertCopiesBase<InsertCopiesPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      if (!needsOwnBuffers(op) && !endsLongChainOfViews(op))
        return Value();
      return builder.apply(Function::Copy, OpBuilder(op).clone(*op)->getResult(0));
    });

    DenseSet<Value> placed;
    for (Operation &op : getOperation().front()) {
      if (!isa<nn::ConcatOp, func::ReturnOp>(op))
        continue;
      for (OpOperand &operand : op.getOpOperands()) {
        const Value value = operand.get(), base = nn::rearrangedBase(value);
        if (nn::typeOf(value).isEmpty() || (isStored(base) && placed.insert(base).second))
          continue;
        OpBuilder ops(&op);
        const Location location = isa<nn::ConcatOp>(op) ? op.getLoc() : value.getLoc();
        operand.set(nn::Builder(ops, location).apply(Function::Copy, value));
      }
    }
  }
};

} // namespace
} // namespace vkmlc
