// Operators that find positions, or that mark them.

#include "compiler/Import/Operators/Positions.h"

#include "compiler/Import/Flow/Readbacks.h"

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

template <Function combiner>
Results importArgExtreme(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), x.rank());
  node.requireNonNegative(x.shape()[axis] - 1, "its axis must not be empty");
  Tensor position = positionOfExtreme(combiner, x, axis, node.flag("select_last_index"));
  if (!node.flag("keepdims"))
    position = position.reshape(select(x.shape(), otherAxes(x.rank(), axis)));
  return {position.cast(ElementType::I64)};
}

/// Before opset 13, all axes from `axis` on are taken together.
Results importHardmax(Node &node) {
  Tensor x = Tensor::input(node, 0);
  const ArrayRef<Expr> shape = x.shape();
  const int64_t axis = Node::resolveAxis(node.integer("axis"), x.rank());
  if (node.opset() < 13) {
    Shape rows(shape.take_front(axis));
    rows.push_back(product(shape.drop_front(axis)));
    x = x.reshape(rows);
  }
  const Tensor first = positionOfExtreme(Max, x, axis);
  return {isEqual(positionsAlong(x, axis), first).cast(x.type()).reshape(Shape(shape))};
}

Expr readDepth(Node &node) {
  if (product(nn::shapeOf(node.input(1))) != 1)
    refuse("its depth must be one number");
  if (!isFloat(nn::elementTypeOf(node.input(1))) || isData(node, 1))
    return sizeOperand(node, "depth", 1).front();
  const double depth = node.knownReals("depth", 1).front();
  return depth >= 0 && depth <= kMaxExtent ? static_cast<int64_t>(depth) : -1;
}

Results importOneHot(Node &node) {
  const Tensor given = Tensor::input(node, 0).cast(ElementType::I64);
  const Tensor values(node, node.requireShape("values", node.input(2), {2}));
  const int64_t axis = Node::resolveAxis(node.integer("axis"), given.rank() + 1);
  const Expr depth = readDepth(node);
  node.requireNonNegative(depth - 1, "its depth must be at least 1");
  Shape line(given.rank() + 1, 1);
  line[axis] = depth;
  const Tensor hot = where(given < 0, given + given.size(depth), given).unsqueeze(axis);
  const Tensor isHot = isEqual(hot, Tensor::iota(node, Expr::coordinate(axis), line, hot.type()));
  return {where(isHot, values.slice(0, 1, 1), values.slice(0, 0, 1))};
}

Results importEyeLike(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (x.rank() != 2)
    refuse("its input must have rank 2");
  const Tensor diagonals = Tensor::iota(node, Expr::coordinate(1) - Expr::coordinate(0), x.shape());
  const auto wanted = static_cast<double>(std::clamp(node.integer("k"), -kMaxExtent, kMaxExtent));
  return {
      isEqual(diagonals, wanted).cast(node.has("dtype") ? node.elementType("dtype") : x.type())};
}

constexpr Importer kImporters[] = {
    {"ArgMax", importArgExtreme<Max>, "NaN is the extreme, as in NumPy"},
    {"ArgMin", importArgExtreme<Min>, "NaN is the extreme, as in NumPy"},
    {"EyeLike", importEyeLike},
    {"Hardmax", importHardmax, "NaN is the extreme, as in NumPy"},
    {"OneHot", importOneHot},
};

} // namespace

Tensor attains(const Tensor &x, const Tensor &extreme) {
  const Tensor isSame = isEqual(x, extreme);
  return isFloat(x.type()) ? isSame | x.apply(IsNan) : isSame;
}

Tensor positionsAlong(const Tensor &x, int64_t axis, ElementType type) {
  Shape line(x.rank(), 1);
  line[axis] = x.shape()[axis];
  return Tensor::iota(x.node(), Expr::coordinate(axis), line, type);
}

Tensor positionOfExtreme(Function combiner, const Tensor &x, int64_t axis, bool takesLast) {
  Node &node = x.node();
  const Tensor extreme(node, reduceKeepingAxes(node, combiner, x, axis));
  const Tensor positions = positionsAlong(x, axis);
  const Tensor farEnd = positions.size(takesLast ? 0 : x.shape()[axis] - 1);
  const Tensor candidates = where(attains(x, extreme), positions, farEnd);
  return {node, reduceKeepingAxes(node, takesLast ? Max : Min, candidates, axis)};
}

ArrayRef<Importer> positionImporters() { return kImporters; }

} // namespace vkmlc
