#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_SIMPLIFYATTENTION
#include "passes/Passes.h.inc"

namespace {

std::optional<double> uniformValue(Value value) {
  value = nn::traceViews(value).source;
  if (!nn::isSplatConstant(value) || !isFloat(nn::elementTypeOf(value)))
    return std::nullopt;
  return nn::HostTensor::of(value)->get(0).real;
}

/// select(isnan(p), 0, p) for a softmax p, in which a row is NaN as a whole or not at all.
Value foldNanGuard(nn::Builder &builder, nn::ElementwiseOp op) {
  if (op.getFunction() != Function::Select)
    return {};
  auto test = op.getInputs()[0].getDefiningOp<nn::ElementwiseOp>();
  auto softmax = op.getInputs()[2].getDefiningOp<nn::SoftmaxOp>();
  if (!test || !softmax || test.getFunction() != Function::IsNan ||
      test.getInputs()[0] != softmax.getResult() || uniformValue(op.getInputs()[1]) != 0.0 ||
      op.getType() != softmax.getType() || !test->hasOneUse() || !softmax.getResult().hasNUses(2))
    return {};
  return builder.at(FusedLoc::get(op.getContext(), {softmax.getLoc(), test.getLoc(), op.getLoc()}))
      .softmax(softmax.getSource(), softmax.getAxes(), /*orZeros=*/true);
}

bool leadsToSoftmax(Value value) {
  for (; value.hasOneUse(); value = value.user_begin()->getResult(0))
    if (Operation *user = *value.user_begin();
        !isa<nn::ElementwiseOp>(user) && !nn::isRearrangement(user))
      return isa<nn::SoftmaxOp>(user);
  return false;
}

/// Exporters scale queries and keys by the root of the scale each. On the scores it costs no
/// kernel.
Value scaleScores(nn::Builder &builder, nn::ContractOp op) {
  if (!leadsToSoftmax(op))
    return {};
  std::array<Value, 2> operands = {op.getLhs(), op.getRhs()};
  SmallVector<Location> locations = {op.getLoc()};
  double scale = 1;
  for (Value &operand : operands) {
    const auto scaled = matchWithConstant(operand, Function::Mul);
    const auto factor =
        scaled && operand.hasOneUse() ? uniformValue(scaled->constant) : std::nullopt;
    // A tiny or huge factor may be there to keep the scores finite.
    if (!factor || !(std::abs(std::log2(std::abs(*factor))) <= 16))
      continue;
    scale *= *factor;
    locations.push_back(operand.getLoc());
    operand = scaled->value;
  }
  if (locations.size() == 1)
    return {};
  const Value scores = builder.contract(op.getLabels(), operands[0], operands[1]);
  const ElementType type = op.getType().getElementType();
  const Value factor = builder.splat(type, Shape(op.getType().getRank(), 1), {.real = scale});
  return builder.at(FusedLoc::get(op.getContext(), locations)).apply(Function::Mul, scores, factor);
}

struct SimplifyAttentionPass : impl::SimplifyAttentionBase<SimplifyAttentionPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      if (auto contract = dyn_cast<nn::ContractOp>(op))
        return scaleScores(builder, contract);
      auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
      return elementwise ? foldNanGuard(builder, elementwise) : Value();
    });
  }
};

} // namespace
} // namespace vkmlc
