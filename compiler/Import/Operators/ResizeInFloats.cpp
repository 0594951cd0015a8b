// A position that is a tie between two elements falls to the side that its rounding errors put it
// on. So these formulas must keep each step of ONNX Runtime's.

#include "compiler/Import/Operators/Resize.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

Tensor divide(const Tensor::Operand &a, const Tensor::Operand &b) { return binary(ExactDiv, a, b); }

Tensor significandOf(const Tensor &x) {
  const Tensor bits(x.node(), x.node().cast(x, I32, BitCast));
  return binary(BitOr, binary(BitAnd, bits, 0x7fffff), 0x800000).cast(I64);
}

/// Of this one formula the quotient and the sum are in float64, which a device may lack. So they
/// are whole numbers of the quotient's last place.
Tensor symmetricPosition(const Tensor &centres, const Tensor &scale, const Tensor &length,
                         const Tensor &newLength) {
  const Tensor offset = length * 0.5 * (1 - divide(newLength, scale * length));
  const Tensor top = significandOf(centres), bottom = significandOf(scale);
  const Tensor shifted = top * where(top < bottom, top.scalar(0x1p24), 0x1p23);
  const Tensor high = shifted / bottom, rest = shifted - high * bottom;
  const Tensor quotient = high * 0x1p29 + (rest * 0x1p30 + bottom) / (bottom * 2);

  const Tensor rounded = divide(centres, scale);
  const Tensor place = divide(rounded, significandOf(rounded).cast(F32)) * 0x1p-29;
  const Tensor sum = quotient + divide(offset, place).cast(I64);
  // With one more bit than float64 has, it rounds to even.
  const Tensor even = binary(BitAnd, sum + binary(BitAnd, binary(ShiftRight, sum, 1), 1), -2);
  return (where(sum < 0x1p53, sum, even) - divide(0.5, place).cast(I64)).cast(F32) * place;
}

} // namespace

Tensor positionsInFloats(const RunTimeAxis &axis, const Expr &length) {
  Node &node = axis.scale.node();
  const StringRef transform = transformOf(node);
  const Tensor x = Tensor::iota(node, Expr::coordinate(0), {axis.newLength}, F32);
  const Tensor last = x.size(length - 1), newLast = x.size(maximum(axis.newLength - 1, 1));
  const Tensor isSeveral = x.size(minimum(axis.newLength - 1, 1));
  if (axis.region) {
    const auto &[start, end] = *axis.region;
    return where(0 < isSeveral, start * last + divide(x * (end - start) * last, newLast),
                 (start + end) * 0.5 * last);
  }
  if (transform == "asymmetric")
    return divide(x, axis.scale);
  if (transform == "align_corners")
    return divide(x * last, newLast);
  if (transform == "half_pixel_symmetric")
    return symmetricPosition(x + 0.5, axis.scale, x.size(length), x.size(axis.newLength));
  const Tensor centre = divide(x + 0.5, axis.scale);
  if (transform == "pytorch_half_pixel")
    return (centre - 0.5) * isSeveral;
  return transform == "half_pixel" ? centre - 0.5 : centre;
}

Tensor nearestTo(const Tensor &positions, const Tensor &scale) {
  auto round = [&](StringRef rounding) {
    if (rounding == "floor" || rounding == "ceil")
      return positions.apply(rounding == "floor" ? Floor : Ceil).cast(I32);
    // Adding a half first could round.
    const Tensor below = positions.apply(Floor), fraction = positions - below;
    const Tensor goesUp = rounding == "round_prefer_floor" ? 0.5 < fraction : 0.5 <= fraction;
    return below.cast(I32) + goesUp.cast(I32);
  };
  const StringRef shrinking = roundingOf(scale.node(), true),
                  growing = roundingOf(scale.node(), false);
  return shrinking == growing ? round(growing) : where(scale < 1, round(shrinking), round(growing));
}

} // namespace vkmlc
