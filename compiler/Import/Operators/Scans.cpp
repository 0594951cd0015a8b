// Running totals, as rounds that each reduce a window of the round before.

#include "compiler/Import/Operators/Scans.h"

#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// Each round multiplies by this the number of elements that a total covers.
constexpr int64_t kMaxTaps = 16;
/// The number of rounds is fixed, so a symbolic length needs a bound. This one takes seven.
constexpr int64_t kMaxSymbolicLength = 1 << 28;

template <Function combiner>
Results importRunningTotals(Node &node) {
  const Value x = node.input(0);
  const Extents axis = node.knownIntegers("axis", 1);
  if (axis.size() != 1)
    refuse("its axis must have one element");
  // Rounding to 16 bits in each round would add up.
  const ElementType type = nn::elementTypeOf(x);
  const bool widens = isFloat(type) && info(type).byteCount < 4;
  return node.cast(runningTotals(node, combiner, widens ? node.cast(x, ElementType::F32) : x,
                                 Node::resolveAxis(axis[0], nn::rankOf(x)), node.flag("exclusive"),
                                 node.flag("reverse")),
                   type);
}

constexpr StringLiteral kLimits = "Known axis. A symbolic length is at most 2^28";

constexpr Importer kImporters[] = {
    {"CumProd", importRunningTotals<Function::Mul>, kLimits},
    {"CumSum", importRunningTotals<Function::Add>, kLimits},
};

} // namespace

Value runningTotals(nn::Builder &builder, Function combiner, Value x, int64_t axis,
                    bool isExclusive, bool isReversed) {
  const Shape shape = nn::shapeOf(x);
  const Expr &length = shape[axis];
  const int64_t rank = std::ssize(shape);
  int64_t longest = length.range().high;
  if (!length.isConstant() && longest > kMaxSymbolicLength) {
    longest = kMaxSymbolicLength;
    builder.requireNonNegative(longest - length, "it runs over " + length.plain() +
                                                     " elements, which must be at most 2^28");
  }
  const ElementType type = nn::elementTypeOf(x);
  const Value identity = builder.splat(type, {}, identityOf(combiner, type));
  for (int64_t stride = 1; stride == 1 || stride < longest; stride *= kMaxTaps) {
    Shape windows = shape;
    windows.push_back(minimum(ceilDiv(length, stride), kMaxTaps));
    Index map = coordinates(rank);
    const Expr distance = Expr::coordinate(rank) * stride + (stride == 1 && isExclusive);
    map[axis] += distance * (isReversed ? 1 : -1);
    x = builder.reduce(combiner, builder.view(x, windows, map, identity), rank);
  }
  return x;
}

ArrayRef<Importer> scanImporters() { return kImporters; }

} // namespace vkmlc
