// Sorting, as rounds that each merge pairs of sorted runs.

#include "compiler/Import/Operators/Sorting.h"

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

/// The number of rounds is fixed, so a symbolic length needs a bound.
constexpr int64_t kMaxSymbolicLength = 1 << 24;

Results importTopK(Node &node) {
  const Value x = node.input(0);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rankOf(x));
  const Expr &length = shapeOf(x)[axis];
  const Shape k =
      node.opset() < 10 ? Shape{node.integer("k")} : sizeOperand(node, "K", 1, upTo(length));
  if (k.size() != 1)
    refuse("its K must have one element");
  node.requireNonNegative(k[0], "its k of " + k[0].plain() + " must not be negative");
  node.requireNonNegative(length - k[0], "its k of " + k[0].plain() +
                                             " must not exceed the axis's length " +
                                             length.plain());
  const bool descends = node.integer("largest", 1) != 0;
  Value order = selectFirst({node, x}, axis, k[0], descends);
  if (!order)
    order = sortedOrder(node, x, axis, k[0], descends);
  return {takeAlong(node, x, order, axis), node.cast(order, ElementType::I64)};
}

constexpr Importer kImporters[] = {
    {"TopK", importTopK,
     "The result is always sorted, ties go by the lower index, and NaN is the largest"}};

} // namespace

Value sortedOrder(nn::Builder &builder, Value keys, int64_t axis, const Expr &count,
                  bool descends) {
  Shape shape = shapeOf(keys);
  const Expr &length = shapeOf(keys)[axis];
  int64_t longest = length.range().high;
  if (!length.isConstant() && longest > kMaxSymbolicLength) {
    longest = kMaxSymbolicLength;
    builder.requireNonNegative(longest - length, "it sorts " + length.plain() +
                                                     " elements, which must be at most 2^24");
  }
  shape[axis] = count;
  if (longest <= 1 || llvm::is_contained(shape, Expr(0)))
    return builder.splat(ElementType::I32, shape, {});

  // Of each `span` keys only the first `count` are kept. Where the length is symbolic so is this,
  // which lets all rounds share a kernel.
  auto runFor = [&](int64_t span) { return maximum(minimum(minimum(span, count), length), 1); };
  auto lengthFor = [&](int64_t span) {
    if (span >= longest)
      return count;
    if (count == length || isNonNegative(count - span))
      return length;
    return floorDiv(length, span) * minimum(span, count) + minimum(mod(length, span), count);
  };
  Shape line(shape.size(), 1);
  line[axis] = length;
  Value order = builder.iota(Expr::coordinate(axis), line, ElementType::I32);
  for (int64_t span = 1; span < longest; span *= 2)
    order = builder.merge(order, keys, axis, runFor(span), runFor(2 * span), lengthFor(2 * span),
                          descends);
  return order;
}

Value takeAlong(nn::Builder &builder, Value source, Value positions, int64_t axis) {
  const Shape &shape = shapeOf(source);
  Shape rows = shape;
  rows[axis] = shapeOf(positions)[axis];
  if (llvm::is_contained(rows, Expr(0)))
    return builder.splat(nn::elementTypeOf(source), rows, {});
  if (product(shapeOf(positions)) == rows[axis])
    return builder.gather(source, builder.reshape(positions, {rows[axis]}), axis);
  builder.requireNonNegative(kMaxExtent - product(shape), "its offsets must fit 32 bits");
  Index start = coordinates(std::ssize(shape));
  start[axis] = 0;
  rows[axis] = 1;
  const Value stride =
      builder.iota(product(ArrayRef(shape).drop_front(axis + 1)), {}, ElementType::I32);
  const Value offsets =
      builder.apply(Add, builder.iota(linearize(start, shape), rows, ElementType::I32),
                    builder.apply(Mul, positions, stride));
  return builder.gather(builder.reshape(source, {product(shape)}), offsets, 0);
}

ArrayRef<Importer> sortingImporters() { return kImporters; }

} // namespace vkmlc
