#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_SIMPLIFYVIEWS
#include "passes/Passes.h.inc"

namespace {

/// A gather at constant, evenly spaced positions is a slice.
Value simplify(nn::Builder &builder, nn::GatherOp op) {
  const std::optional<nn::HostTensor> indices = nn::HostTensor::of(op.getIndices());
  const Expr &length = nn::shapeOf(op.getSource())[op.getAxis()];
  if (!indices || indices->getExtents().size() > 1 || indices->getElementCount() == 0 ||
      nn::mayFail(op))
    return {};
  auto positionAt = [&](int64_t offset) {
    const int64_t picked = std::clamp(indices->get(offset).integer, -kMaxExtent, kMaxExtent);
    return clamp(picked < 0 ? length + picked : picked, 0, length - 1);
  };
  const int64_t count = indices->getElementCount();
  const Expr start = positionAt(0), step = count > 1 ? positionAt(1) - start : 0;
  for (int64_t offset = 2; offset < count; ++offset)
    if (positionAt(offset) != start + step * offset)
      return {};
  Index index = coordinates(op.getType().getRank());
  index.push_back(count > 1 ? start + step * index[op.getAxis()] : start);
  return builder.view(op.getSource(), op.getType().getShape(),
                      compose(nn::operandMap(op.getSourceMutable()), index));
}

/// How many of `parts`, from the first on, are consecutive slices that make up a whole tensor.
size_t countSlicesOfWhole(ArrayRef<Value> parts, int64_t axis) {
  auto first = parts[0].getDefiningOp<nn::ViewOp>();
  Expr covered = 0;
  for (auto [position, part] : llvm::enumerate(parts)) {
    auto slice = part.getDefiningOp<nn::ViewOp>();
    Shape shape = nn::shapeOf(part);
    Index map = coordinates(std::ssize(shape));
    map[axis] += covered;
    if (!slice || slice.getSource() != first.getSource() || slice.getMap() != map)
      return 0;
    shape[axis] = covered += shape[axis];
    if (shape == nn::shapeOf(slice.getSource()))
      return position + 1;
  }
  return 0;
}

/// The longest concat before `op` whose parts are the first of `parts`.
nn::ConcatOp findEarlierConcat(nn::ConcatOp op, ArrayRef<Value> parts) {
  nn::ConcatOp longest;
  for (Operation *user : parts[0].getUsers()) {
    auto other = dyn_cast<nn::ConcatOp>(user);
    if (other && other.getAxis() == op.getAxis() && other->isBeforeInBlock(op) &&
        other.getParts().size() > (longest ? longest.getParts().size() : 1) &&
        llvm::equal(other.getParts(), parts.take_front(other.getParts().size())))
      longest = other;
  }
  return longest;
}

bool isReadOnlyElementwise(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<nn::ElementwiseOp>(user) ||
           (nn::isPlainView(user) && isReadOnlyElementwise(user->getResult(0)));
  });
}

/// Looks through the views on both sides of a negation, if there is one.
std::pair<nn::Viewed, int64_t> traceWithSign(Value value) {
  const nn::Viewed outer = nn::traceViews(value);
  auto op = outer.source.getDefiningOp<nn::ElementwiseOp>();
  if (!op || op.getFunction() != Function::Neg)
    return {outer, 1};
  const nn::Viewed inner = nn::traceViews(op.getInputs()[0]);
  return {{inner.source, nn::composeOver(inner.map, outer.map, nn::shapeOf(value))}, -1};
}

/// Two halves that lie a fixed distance apart in one tensor are a view of it, but for their signs.
/// Rotary embeddings swap halves in this way, and can then be done in their reader's loads.
Value viewHalves(nn::Builder &builder, nn::ConcatOp op) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const Expr &half = nn::shapeOf(op.getParts()[0])[axis];
  const ElementType type = op.getType().getElementType();
  if (op.getParts().size() != 2 || !half.isConstant() || half == 0 || type != ElementType::F32 ||
      !llvm::all_equal(op.getParts().getTypes()) || !isReadOnlyElementwise(op))
    return {};
  const auto [first, firstSign] = traceWithSign(op.getParts()[0]);
  const auto [second, secondSign] = traceWithSign(op.getParts()[1]);
  if (first.source != second.source || nn::HostTensor::of(first.source))
    return {};

  Index index = coordinates(op.getType().getRank()), map;
  const Expr which = floorDiv(index[axis], half);
  index[axis] = index[axis] - which * half;
  for (auto [from, to] : llvm::zip_equal(first.map, second.map)) {
    if (!(to - from).isConstant())
      return {};
    map.push_back(from.at(index) + which * (to - from));
  }
  const Value joined = builder.view(first.source, op.getType().getShape(), map);
  if (firstSign > 0 && secondSign > 0)
    return joined;
  Shape shape(index.size(), 1);
  shape[axis] = half * 2;
  // A formula takes no binding, where a constant would.
  const Value signs = builder.iota(which * (secondSign - firstSign) + firstSign, shape, type);
  return builder.apply(Function::Mul, joined, signs);
}

/// A tensor can be computed in place for only one concat, and a slice for none. So a concat takes
/// the whole behind a split, and extends an earlier concat, as in DenseNet, in place of its parts.
Value simplify(nn::Builder &builder, nn::ConcatOp op) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const SmallVector<Value> filled = llvm::filter_to_vector(
      op.getParts(), [&](Value part) { return nn::shapeOf(part)[axis] != 0; });
  SmallVector<Value> parts;
  for (ArrayRef<Value> rest = filled; !rest.empty();) {
    const size_t count = countSlicesOfWhole(rest, axis);
    parts.push_back(count > 0 ? rest[0].getDefiningOp()->getOperand(0) : rest[0]);
    rest = rest.drop_front(std::max<size_t>(count, 1));
  }
  if (parts.empty())
    return {};
  while (nn::ConcatOp earlier = findEarlierConcat(op, parts)) {
    parts.erase(parts.begin() + 1, parts.begin() + std::ssize(earlier.getParts()));
    parts[0] = earlier;
  }
  return llvm::equal(parts, op.getParts()) ? viewHalves(builder, op) : builder.concat(parts, axis);
}

struct SimplifyViewsPass : impl::SimplifyViewsBase<SimplifyViewsPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      if (auto gather = dyn_cast<nn::GatherOp>(op))
        return simplify(builder, gather);
      auto concat = dyn_cast<nn::ConcatOp>(op);
      return concat && !op->hasAttr(nn::kGrowsAttr) ? simplify(builder, concat) : Value();
    });
  }
};

} // namespace
} // namespace vkmlc
