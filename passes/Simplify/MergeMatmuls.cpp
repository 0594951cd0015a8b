#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "dialects/NN/Decoding.h"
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

/// A state is left out, so that the arms of a branch keep the same weights.
bool becomesOutput(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<func::ReturnOp>(user))
      return !cast<func::FuncOp>(user->getParentOp())
                  .getResultAttr(use.getOperandNumber(), nn::kOutputAttr);
    return nn::isRearrangement(user) && becomesOutput(user->getResult(0));
  });
}

/// The axis of an operand of `op` that is its result's `axis`, or -1 if that stretches. Empty if
/// the op does anything else along it.
std::optional<int64_t> findSourceAxis(OpOperand &use, int64_t axis) {
  const Index map = nn::operandMap(use);
  const Expr coordinate = Expr::coordinate(axis);
  const auto useCount =
      llvm::count_if(map, [&](const Expr &one) { return one.dependsOn(coordinate); });
  const int64_t found = llvm::find(map, coordinate) - map.begin();
  if (useCount == 0)
    return -1;
  const bool isWhole =
      useCount == 1 && found < std::ssize(map) &&
      nn::shapeOf(use.get())[found] == nn::shapeOf(use.getOwner()->getResult(0))[axis];
  return isWhole ? std::optional(found) : std::nullopt;
}

/// Whether two weights are decoded in the same way, from constants that can be joined along `axis`.
bool areAlike(Value a, Value b, int64_t axis) {
  Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
  if (!first || !second || first->getName() != second->getName() ||
      nn::elementTypeOf(a) != nn::elementTypeOf(b) || nn::rankOf(a) != nn::rankOf(b))
    return false;
  if (axis < 0)
    return isa<nn::ConstantOp>(first) && first->getAttrDictionary() == second->getAttrDictionary();
  const Extents others = otherAxes(nn::rankOf(a), axis);
  if (!a.hasOneUse() || !b.hasOneUse() ||
      select(nn::shapeOf(a), others) != select(nn::shapeOf(b), others))
    return false;
  if (isa<nn::ConstantOp>(first))
    return true;
  return isa<nn::ElementwiseOp, nn::ViewOp>(first) &&
         (isa<nn::ElementwiseOp>(first) || nn::isPlainView(first)) &&
         first->getAttrDictionary() == second->getAttrDictionary() &&
         llvm::all_of_zip(first->getOpOperands(), second->getOpOperands(),
                          [&](OpOperand &one, OpOperand &other) {
                            const std::optional<int64_t> source = findSourceAxis(one, axis);
                            return source && source == findSourceAxis(other, axis) &&
                                   areAlike(one.get(), other.get(), *source);
                          });
}

/// Narrow weights stay narrow. The siblings' constants may stand after the first matmul.
Value joinWeights(OpBuilder &ops, nn::Builder &builder, ArrayRef<Value> parts, int64_t axis) {
  Operation *first = parts[0].getDefiningOp();
  auto hoist = [&](Value constant) -> Value {
    return ops.clone(*constant.getDefiningOp())->getResult(0);
  };
  if (axis < 0)
    return hoist(parts[0]);
  if (isa<nn::ConstantOp>(first))
    return builder.folding().concat(llvm::map_to_vector(parts, hoist), axis);
  SmallVector<Value> operands;
  for (OpOperand &use : first->getOpOperands())
    operands.push_back(joinWeights(ops, builder,
                                   llvm::map_to_vector(parts,
                                                       [&](Value part) {
                                                         return part.getDefiningOp()->getOperand(
                                                             use.getOperandNumber());
                                                       }),
                                   findSourceAxis(use, axis).value()));
  Shape shape = nn::shapeOf(parts[0]);
  for (const Value part : parts.drop_front())
    shape[axis] += nn::shapeOf(part)[axis];
  Operation *joined = ops.clone(*first);
  joined->setOperands(operands);
  joined->getResult(0).setType(nn::typeOf(parts[0]).withShape(shape));
  return joined->getResult(0);
}

std::optional<Projection> matchProjection(nn::ContractOp op) {
  const Value weights = op.getRhs();
  const nn::ContractOp::Labels labels = op.getLabels();
  auto isShared = [&](char label) { return llvm::is_contained(labels[0], label); };
  nn::ConstantOp stored = nn::findStoredWeights(weights);
  if (!(stored || nn::isDecodedInLoads(weights.getDefiningOp())) || !weights.hasOneUse() ||
      labels[1].size() != 2 || isShared(labels[1][0]) == isShared(labels[1][1]) ||
      (stored && plan::needsOwnBinding(stored.getType())))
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
  const Value weights = joinWeights(
      ops, builder,
      llvm::map_to_vector(siblings, [](Projection one) -> Value { return one.matmul.getRhs(); }),
      first.weightAxis);
  Value merged = builder.contract(first.matmul.getLabels(), first.matmul.getLhs(), weights);
  if (llvm::any_of(siblings, [](const Projection &one) { return bool(one.bias); }))
    merged =
        builder.apply(Function::Add, merged, join(first.resultAxis, [&](const Projection &one) {
                        Shape shape(nn::rankOf(one.result), 1);
                        shape[one.resultAxis] = one.width();
                        return one.bias ? joinWeights(ops, builder, one.bias, -1)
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
    for (auto &family : llvm::make_second_range(families)) {
      while (family.size() > 1) {
        Projection first = family[0];
        auto *const others =
            std::stable_partition(family.begin() + 1, family.end(), [&](Projection one) {
              return areAlike(first.matmul.getRhs(), one.matmul.getRhs(), first.weightAxis);
            });
        if (others > family.begin() + 1)
          merge({family.begin(), others});
        family.erase(family.begin(), others);
      }
    }
    eraseUnusedOps(getOperation());
  }
};

} // namespace
} // namespace vkmlc
