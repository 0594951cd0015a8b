// The few largest of many keys, without a sort. They lie in the groups with the largest maxima, so
// one pass over the keys leaves a short list. A short list is ranked by counting.

#include "compiler/Import/Operators/Sorting.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// Counting takes the square of a list's length, which is a few times this.
constexpr int64_t kMaxSelected = 512;

Tensor positionsBelow(Node &node, int64_t count) {
  return Tensor::iota(node, Expr::coordinate(0), {count});
}

/// A list of [row, position], along the last two axes of a table of all its pairs.
Tensor own(const Tensor &list) { return list.unsqueeze(2); }
Tensor others(const Tensor &list) { return list.unsqueeze(1); }

/// The first `count` of `positions`, given which others are ahead of each.
Tensor orderByCounting(const Tensor &positions, const Tensor &isAhead, int64_t count) {
  const Tensor ranks = isAhead.cast(I32).reduce(Add, 2);
  return where(isEqual(others(ranks), positionsBelow(positions.node(), count).unsqueeze(1)),
               others(positions), 0)
      .reduce(Add, 2);
}

/// Each of these gives positions in the order of their keys.
Tensor selectByCounting(const Tensor &keys, const Tensor &positions, int64_t count) {
  return orderByCounting(positions,
                         where(isEqual(own(keys), others(keys)), others(positions) < own(positions),
                               own(keys) < others(keys)),
                         count);
}

bool isShort(int64_t length, int64_t count) { return length <= std::max<int64_t>(6 * count, 128); }

Tensor selectByGroups(const Tensor &keys, int64_t count) {
  Node &node = keys.node();
  const Expr rows = keys.shape()[0];
  const int64_t length = keys.shape()[1].constantPart();
  if (isShort(length, count))
    return selectByCounting(keys, positionsBelow(node, length).unsqueeze(0), count);
  const auto size = static_cast<int64_t>(std::sqrt(double(length) / double(count)));
  const int64_t groupCount = llvm::divideCeilSigned(length, size);
  const Tensor padded(
      node, node.view(keys, {rows, groupCount * size}, coordinates(2), keys.scalar(INT32_MIN)));
  auto take = [&](const Tensor &from, const Tensor &at) {
    return Tensor(node, takeAlong(node, from, at, 1));
  };
  const Tensor best =
      selectByGroups(padded.reshape({rows, groupCount, size}).reduce(Max, 2), count);
  auto membersOf = [&](const Tensor &groups) {
    return (groups.unsqueeze(2) * double(size) + positionsBelow(node, size))
        .reshape({rows, count * size});
  };
  if (isShort(count * size, count)) {
    const Tensor candidates = membersOf(best);
    return selectByCounting(take(padded, candidates).apply(Copy), candidates, count);
  }
  // Ties go by position, so groups that are grouped again must be in their order.
  const Tensor candidates = membersOf(orderByCounting(best, others(best) < own(best), count));
  return take(candidates, selectByGroups(take(padded, candidates).apply(Copy), count));
}

/// Integers in the same order, with NaN as the largest and no sign on zero.
Tensor toOrderedInts(const Tensor &x) {
  if (!isFloat(x.type()))
    return x.cast(I32);
  const Tensor bits(x.node(), x.node().cast(x.cast(F32), I32, BitCast));
  const Tensor size = binary(BitAnd, bits, INT32_MAX);
  return where(0x7f800000 < size, INT32_MAX, where(bits < 0, -size, size));
}

} // namespace

Value selectFirst(const Tensor &keys, int64_t axis, const Expr &count, bool descends) {
  const Expr &length = keys.shape()[axis];
  if (!isStatic({length, count}) || !count.range().within(1, kMaxSelected) ||
      length.constantPart() < std::max<int64_t>(1024, 16 * count.constantPart()) ||
      info(keys.type()).byteCount > 4 || keys.type() == U32 || nn::typeOf(keys).isEmpty())
    return {};
  Extents order = otherAxes(keys.rank(), axis);
  Shape shape = select(keys.shape(), order);
  order.push_back(axis);
  const Tensor ints = toOrderedInts(keys.transpose(order).reshape({product(shape), length}));
  shape.push_back(count);
  return selectByGroups(descends ? ints : -1 - ints, count.constantPart())
      .reshape(shape)
      .transpose(invertPermutation(order));
}

} // namespace vkmlc
