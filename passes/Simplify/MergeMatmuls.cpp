#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_MERGEMATMULS
#include "passes/Passes.h.inc"

namespace {

/// A matmul with a matrix of weights, and its bias if it has one.
struct Projection {
  nn::ContractOp matmul;
  Value bias, result;
  /// The axis of output channels, in the weights and in the result.
  int64_t weightAxis, resultAxis;

  const Expr &width() const { return nn::shapeOf(result)[resultAxis]; }
};

bool becomesOutput(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) ||
           (nn::isRearrangement(user) && becomesOutput(user->getResult(0)));
  });
}

std::optional<Projection> matchProjection(nn::ContractOp op) {
  const Value weights = op.getRhs();
  const nn::ContractOp::Labels labels = op.getLabels();
  auto isShared = [&](char label) { return llvm::is_contained(labels[0], label); };
  if (!weights.getDefiningOp<nn::ConstantOp>() || !weights.hasOneUse() || labels[1].size() != 2 ||
      isShared(labels[1][0]) == isShared(labels[1][1]) ||
      plan::needsOwnBinding(nn::typeOf(weights)))
    return std::nullopt;
  Projection found{.matmul = op, .result = op, .weightAxis = isShared(labels[1][0]) ? 1 : 0};
  found.resultAxis = static_cast<int64_t>(labels[2].find(labels[1][found.weightAxis]));

  if (Operation *user = *op->user_begin(); op->hasOneUse() && isa<nn::ElementwiseOp>(user)) {
    const auto biased = matchWithConstant(user->getResult(0), Function::Add);
    if (biased && product(nn::shapeOf(biased->constant)) == found.width() &&
        nn::shapeOf(biased->constant)[found.resultAxis] == found.width()) {
      found.bias = biased->constant;
      found.result = user->getResult(0);
    }
  }
  // A slice of the wider matmul could have no epilogue, and would have to be copied out.
  if (llvm::any_of(found.result.getUsers(), llvm::IsaPred<nn::ElementwiseOp>) ||
      becomesOutput(found.result))
    return std::nullopt;
  return found;
}

void merge(ArrayRef<Projection> siblings) {
  Projection first = siblings[0];
  SmallVector<Location> locations;
  for (Projection sibling : siblings)
    locations.append({sibling.matmul.getLoc(), sibling.result.getLoc()});
  OpBuilder ops(first.matmul);
  nn::Builder builder(ops, ops.getFusedLoc(locations));
  auto join = [&](int64_t axis, auto partOf) {
    const SmallVector<Value> parts = llvm::map_to_vector(siblings, partOf);
    return builder.folding().concat(parts, axis);
  };
  // The siblings' constants may stand after the first matmul.
  auto hoist = [&](Value constant) -> Value {
    return ops.clone(*constant.getDefiningOp())->getResult(0);
  };

  const Value weights =
      join(first.weightAxis, [&](Projection one) { return hoist(one.matmul.getRhs()); });
  Value merged = builder.contract(first.matmul.getLabels(), first.matmul.getLhs(), weights);
  if (llvm::any_of(siblings, [](const Projection &one) { return bool(one.bias); }))
    merged =
        builder.apply(Function::Add, merged, join(first.resultAxis, [&](const Projection &one) {
                        Shape shape(nn::rankOf(one.result), 1);
                        shape[one.resultAxis] = one.width();
                        return one.bias ? hoist(one.bias)
                                        : builder.splat(nn::elementTypeOf(one.result), shape, {});
                      }));
  Expr start = 0;
  for (Projection sibling : siblings) {
    sibling.result.replaceAllUsesWith(
        builder.slice(merged, first.resultAxis, start, sibling.width()));
    start += sibling.width();
  }
}

struct MergeMatmulsPass : impl::MergeMatmulsBase<MergeMatmulsPass> {
  void runOnOperation() override {
    eraseUnusedOps(getOperation());
    llvm::MapVector<std::pair<Value, Attribute>, SmallVector<Projection, 3>> families;
    for (auto op : getOperation().getOps<nn::ContractOp>())
      if (const std::optional<Projection> projection = matchProjection(op))
        families[{op.getLhs(), op.getEquationAttr()}].push_back(*projection);
    for (const auto &siblings : llvm::make_second_range(families))
      if (siblings.size() > 1)
        merge(siblings);
    eraseUnusedOps(getOperation());
  }
};

} // namespace
} // namespace vkmlc
