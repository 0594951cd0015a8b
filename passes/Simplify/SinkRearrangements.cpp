#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_SINKREARRANGEMENTS
#include "passes/Passes.h.inc"

namespace {

/// Applies a reshape or transpose to another tensor, or undoes it.
Value replay(nn::Builder &builder, Operation *rearrangement, Value value, bool backward) {
  if (auto transpose = dyn_cast<nn::TransposeOp>(rearrangement)) {
    const Extents permutation(transpose.getPermutation());
    return builder.transpose(value, backward ? invertPermutation(permutation) : permutation);
  }
  return builder.reshape(
      value, nn::shapeOf(backward ? rearrangement->getOperand(0) : rearrangement->getResult(0)));
}

/// The full-sized input that is computed last, and so the one whose kernel the op could join.
Value findLastComputed(nn::ElementwiseOp op) {
  Value last;
  Operation *lastProducer = nullptr;
  for (const Value input : op.getInputs()) {
    Operation *producer = nn::rearrangedBase(input).getDefiningOp();
    const bool isComputed = nn::isHeavy(producer) || isa_and_present<nn::ElementwiseOp>(producer);
    if (isComputed && nn::shapeOf(input) == op.getType().getShape() &&
        (!lastProducer || lastProducer->isBeforeInBlock(producer))) {
      last = input;
      lastProducer = producer;
    }
  }
  return last;
}

/// Whether the elements, or their squares or the like, are reduced. The ops of a norm share a
/// kernel only while they have the shape that it reduces.
bool isReduced(Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    auto isAtHand = [&](Value operand) { return operand == value || nn::isSplatConstant(operand); };
    if (isa<nn::ElementwiseOp>(user) && user->hasOneUse() &&
        llvm::all_of(user->getOperands(), isAtHand))
      user = *user->user_begin();
    return isa<nn::ReduceOp>(user);
  });
}

/// f(r(x), y) -> r(f(x, inverse_r(y))), for a chain r of reshapes and transposes.
Value sink(nn::Builder &builder, Operation *candidate) {
  auto op = dyn_cast<nn::ElementwiseOp>(candidate);
  const Value through = op ? findLastComputed(op) : Value();
  if (!through || !nn::isRearrangement(through.getDefiningOp()) || isReduced(through))
    return {};
  SmallVector<Operation *> chain;
  const Value base = nn::rearrangedBase(through);
  for (Value value = through; value != base; value = chain.back()->getOperand(0))
    chain.push_back(value.getDefiningOp());
  // Sinking lengthens the chain that the next op meets.
  if (chain.size() > nn::kMaxViewDepth / 2)
    return {};

  const SmallVector<Value> inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    if (input == through)
      return base;
    if (product(nn::shapeOf(input)) == 1)
      return builder.folding().reshape(input, Shape(nn::rankOf(base), 1));
    input = builder.broadcast(input, nn::shapeOf(through));
    for (Operation *rearrangement : chain)
      input = replay(builder, rearrangement, input, /*backward=*/true);
    return input;
  });
  Value result = builder.redo(op, inputs);
  for (Operation *rearrangement : llvm::reverse(chain)) {
    nn::Builder original = builder.at(rearrangement->getLoc());
    result = replay(original, rearrangement, result, /*backward=*/false);
  }
  return result;
}

struct SinkRearrangementsPass : impl::SinkRearrangementsBase<SinkRearrangementsPass> {
  void runOnOperation() override { rewriteInOrder(getOperation(), sink); }
};

} // namespace
} // namespace vkmlc
