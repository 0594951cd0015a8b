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

/// Each of these takes keys of [row, position], and gives positions in the order of their keys.
Tensor selectByCounting(const Tensor &keys, int64_t count) {
  const Tensor positions = positionsBelow(keys.node(), keys.shape()[1].constantPart());
  const Tensor own = keys.unsqueeze(2), others = keys.unsqueeze(1);
  const Tensor isEarlier = Tensor::iota(keys.node(), Expr::coordinate(0) - Expr::coordinate(1),
                                        {keys.shape()[1], keys.shape()[1]});
  const Tensor ranks =
      where(isEqual(own, others), 0 < isEarlier, own < others).cast(I32).reduce(Add, 2);
  return where(isEqual(ranks.unsqueeze(1), positionsBelow(keys.node(), count).unsqueeze(1)),
               positions, 0)
      .reduce(Add, 2);
}

Tensor selectByGroups(const Tensor &keys, int64_t count) {
  Node &node = keys.node();
  const Expr rows = keys.shape()[0];
  const int64_t length = keys.shape()[1].constantPart();
  if (length <= std::max<int64_t>(6 * count, 128))
    return selectByCounting(keys, count);
  const auto size = static_cast<int64_t>(std::sqrt(double(length) / double(count)));
  const int64_t groupCount = llvm::divideCeilSigned(length, size);
  const Tensor padded(
      node, node.view(keys, {rows, groupCount * size}, coordinates(2), keys.scalar(INT32_MIN)));
  auto take = [&](const Tensor &from, const Tensor &at) {
    return Tensor(node, takeAlong(node, from, at, 1));
  };
  const Tensor best =
      selectByGroups(padded.reshape({rows, groupCount, size}).reduce(Max, 2), count);
  // Ties go by position, so the groups stay in their order.
  const Tensor groups = take(best, selectByCounting(-best, count));
  const Tensor candidates = (groups.unsqueeze(2) * double(size) + positionsBelow(node, size))
                                .reshape({rows, count * size});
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
