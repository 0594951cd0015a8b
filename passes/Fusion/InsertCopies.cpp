#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/Fold.h"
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

/// Long chains mostly undo themselves, as when heads are split, merged and split again.
Value shortenChain(nn::Builder &builder, Value end) {
  const nn::Viewed viewed = nn::traceViews(end);
  if (nn::isView(viewed.source.getDefiningOp()) || countAtoms(viewed.map) > 2 * nn::rankOf(end))
    return {};
  return builder.view(viewed.source, nn::shapeOf(end), viewed.map);
}

/// Sizes that are still used are data, which kernels get as formulas.
Value computeSizes(nn::Builder &builder, nn::SizesOp op) {
  const ElementType type = op.getType().getElementType();
  if (const std::optional<Expr> formula = nn::knownFormula(op))
    return builder.iota(*formula, op.getType().getShape(), type);
  const SmallVector<Value> elements = llvm::map_to_vector(op.getValues(), [&](const Expr &size) {
    return size.isConstant() ? builder.sizes({size}, {1}, type) : builder.iota(size, {1}, type);
  });
  return builder.reshape(builder.concat(elements, 0), op.getType().getShape());
}

/// A count that divides a sum then needs no kernel of its own.
Value convertIota(nn::Builder &builder, nn::ElementwiseOp op) {
  if (op.getFunction() != Function::Cast || op.getType().getElementType() != ElementType::F32)
    return {};
  const nn::Viewed viewed = nn::traceViews(op.getInputs()[0]);
  auto iota = viewed.source.getDefiningOp<nn::IotaOp>();
  if (!iota)
    return {};
  return builder.iota(iota.getValue().at(viewed.map), op.getType().getShape(), ElementType::F32);
}

/// The output in whose buffer a state, or what appends to it, lies.
IntegerAttr outputOf(func::FuncOp function, Value value) {
  if (Operation *op = value.getDefiningOp();
      op && (isa<nn::AppendOp>(op) || op->hasAttr(nn::kGrowsAttr)))
    value = op->getOperand(0);
  const auto argument = dyn_cast<BlockArgument>(value);
  return argument ? function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), nn::kOutputAttr)
                  : nullptr;
}

bool isStored(Value value) {
  Operation *op = value.getDefiningOp();
  if (nn::isDecodedInLoads(op))
    return false;
  return nn::computes(op) || isa_and_present<nn::ConcatOp>(op);
}

struct InsertCopiesPass : impl::InsertCopiesBase<InsertCopiesPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      if (auto sizes = dyn_cast<nn::SizesOp>(op))
        return computeSizes(builder, sizes);
      if (auto elementwise = dyn_cast<nn::ElementwiseOp>(op))
        return convertIota(builder, elementwise);
      if (!needsOwnBuffers(op) && !endsLongChainOfViews(op))
        return Value();
      if (const Value shorter =
              needsOwnBuffers(op) ? Value() : shortenChain(builder, op->getResult(0)))
        return shorter;
      return builder.apply(Function::Copy, OpBuilder(op).clone(*op)->getResult(0));
    });

    DenseSet<Value> placed;
    auto isInPlace = [&](OpOperand &use) {
      if (use.getOwner()->hasAttr(nn::kGrowsAttr) && use.getOperandNumber() == 0)
        return true;
      const Value base = nn::rearrangedBase(use.get());
      if (const IntegerAttr output = outputOf(getOperation(), base))
        return isa<func::ReturnOp>(use.getOwner()) && base == use.get() &&
               getOperation().getResultAttr(use.getOperandNumber(), nn::kOutputAttr) == output;
      if (!isStored(base))
        return nn::typeOf(base).isEmpty();
      return nn::typeOf(base).isEmpty() || placed.insert(base).second;
    };
    for (Operation &op : getOperation().front()) {
      if (!isa<nn::ConcatOp, func::ReturnOp>(op))
        continue;
      for (OpOperand &operand : op.getOpOperands()) {
        if (isInPlace(operand))
          continue;
        const Value value = operand.get();
        OpBuilder ops(&op);
        const Location location = isa<nn::ConcatOp>(op) ? op.getLoc() : value.getLoc();
        operand.set(nn::Builder(ops, location).apply(Function::Copy, value));
      }
    }
  }
};

} // namespace
} // namespace vkmlc
