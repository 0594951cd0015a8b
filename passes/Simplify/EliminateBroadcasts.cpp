#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_ELIMINATEBROADCASTS
#include "passes/Passes.h.inc"

namespace {

Value beforeBroadcasts(Value value) {
  while (auto broadcast = value.getDefiningOp<nn::BroadcastOp>())
    value = broadcast.getSource();
  return value;
}

/// An elementwise op stretches its inputs itself. Along an axis on which all of them are
/// broadcast, it computes once and the result is broadcast instead.
Value eliminate(nn::Builder &builder, nn::ElementwiseOp op) {
  const SmallVector<Value> inputs = llvm::map_to_vector(op.getInputs(), beforeBroadcasts);
  if (llvm::equal(inputs, op.getInputs()))
    return {};
  return builder.broadcast(builder.redo(op, inputs), op.getType().getShape());
}

/// An operand drops a broadcast batch axis if the other operand still has it. That makes the axis
/// one of the other's rows, and a batched matmul one large matmul.
Value eliminate(nn::Builder &builder, nn::ContractOp op) {
  nn::ContractOp::Labels labels = op.getLabels();
  std::array<Value, 2> operands = {op.getLhs(), op.getRhs()};
  for (const int side : {1, 0}) {
    const Value small = beforeBroadcasts(operands[side]);
    const Shape &shape = nn::shapeOf(operands[side]);
    Extents kept;
    for (auto [axis, label] : llvm::enumerate(labels[side])) {
      const bool isBatch =
          llvm::is_contained(labels[1 - side], label) && llvm::is_contained(labels[2], label);
      if (!isBatch || nn::shapeOf(small)[axis] == shape[axis])
        kept.push_back(static_cast<int64_t>(axis));
    }
    if (kept.size() == shape.size())
      continue;
    labels[side] = select(labels[side], kept);
    operands[side] = builder.broadcast(builder.reshape(small, select(nn::shapeOf(small), kept)),
                                       select(shape, kept));
  }
  if (labels == op.getLabels())
    return {};
  return builder.contract(labels, operands[0], operands[1]);
}

struct EliminateBroadcastsPass : impl::EliminateBroadcastsBase<EliminateBroadcastsPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      return llvm::TypeSwitch<Operation *, Value>(op)
          .Case<nn::ElementwiseOp, nn::ContractOp>([&](auto op) { return eliminate(builder, op); })
          .Default([](Operation *) { return Value(); });
    });
  }
};

} // namespace
} // namespace vkmlc
