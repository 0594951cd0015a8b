#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_FOLDBATCHNORM
#include "passes/Passes.h.inc"

namespace {

// The importer writes a batch norm as a mul and an add, so these rules also take the scales and
// shifts that exporters spell out.

/// `scale` with the axes of the weights that `weightMap` indexes. Null if it varies along an axis
/// that they lack.
Value alignWithWeights(nn::Builder &builder, Value scale, const Index &weightMap) {
  Shape shape(weightMap.size(), 1);
  Index map;
  for (auto [axis, size] : llvm::enumerate(nn::shapeOf(scale))) {
    map.emplace_back(0);
    if (size == 1)
      continue;
    const int64_t weightAxis = llvm::find(weightMap, Expr::coordinate(axis)) - weightMap.begin();
    if (weightAxis == std::ssize(weightMap))
      return {};
    shape[weightAxis] = size;
    map.back() = Expr::coordinate(weightAxis);
  }
  return builder.view(scale, shape, map);
}

/// Weights that overflow would turn a finite sum of products into NaN.
bool isFiniteConstant(Value value) {
  const std::optional<nn::HostTensor> tensor = nn::HostTensor::of(value);
  return tensor && llvm::all_of(llvm::seq(tensor->getElementCount()), [&](int64_t offset) {
           return std::isfinite(tensor->get(offset).real);
         });
}

/// A bias is one more term of a matmul's sum. One number for all channels is the model's own
/// arithmetic, such as an epsilon, and keeps its place.
std::optional<WithConstant> matchBias(Value value) {
  const auto shifted = matchWithConstant(value, Function::Add);
  return shifted && !nn::isSplatConstant(shifted->constant) ? shifted : std::nullopt;
}

/// `value * scale` at no cost at run time, or null.
Value scaleForFree(nn::Builder &builder, Value value, Value scale) {
  Operation *op = value.getDefiningOp();
  if (!op || !value.hasOneUse())
    return {};
  if (const auto shifted = matchBias(value)) {
    const Value shift = builder.apply(Function::Mul, shifted->constant, scale);
    const Value scaled =
        isFiniteConstant(shift) ? scaleForFree(builder, shifted->value, scale) : Value();
    return scaled ? builder.apply(Function::Add, scaled, shift) : Value();
  }
  if (!isa<nn::ConvOp, nn::ContractOp>(op))
    return {};
  for (const int side : {1, 0}) {
    if (!op->getOperand(side).getDefiningOp<nn::ConstantOp>())
      continue;
    if (const Value aligned =
            alignWithWeights(builder, scale, nn::reductionOf(op)->operandMaps[side])) {
      const Value weights = builder.apply(Function::Mul, op->getOperand(side), aligned);
      if (!isFiniteConstant(weights))
        return {};
      op->moveAfter(weights.getDefiningOp());
      op->setOperand(side, weights);
      op->setLoc(FusedLoc::get(op->getContext(), {op->getLoc(), builder.getLocation()}));
      return value;
    }
  }
  return {};
}

Value fold(nn::Builder &plain, Operation *op) {
  nn::Builder builder = plain.folding();
  if (const auto scaled = matchWithConstant(op->getResult(0), Function::Mul))
    return scaleForFree(builder, scaled->value, scaled->constant);

  const auto outer = matchBias(op->getResult(0));
  const auto inner = outer ? matchBias(outer->value) : std::nullopt;
  // Only biases are merged. Elsewhere, (x + big) - big may be meant to round.
  if (!inner || !outer->value.hasOneUse() ||
      !isa_and_present<nn::ConvOp, nn::ContractOp>(inner->value.getDefiningOp()) ||
      nn::shapeOf(inner->constant) != nn::shapeOf(outer->constant))
    return {};
  return builder.apply(Function::Add, inner->value,
                       builder.apply(Function::Add, inner->constant, outer->constant));
}

struct FoldBatchNormPass : impl::FoldBatchNormBase<FoldBatchNormPass> {
  void runOnOperation() override { rewriteInOrder(getOperation(), fold); }
};

} // namespace
} // namespace vkmlc
