// On a symbolic axis, positions are exact fractions that the kernels work out in integers.

#include "compiler/Import/SizeChains.h"
#include "compiler/Operators/Resize.h"
#include "dialects/Expr/Bounds.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

/// Each tap is a few ops.
constexpr double kMaxRadius = 16;

struct Axis {
  int64_t axis;
  Expr length, newLength;
  Ratio scale;
};

/// A whole factor either way leaves the kernels only constants to divide by.
Ratio ratioOf(const Expr &numerator, const Expr &denominator) {
  const int64_t above = numerator.divisor(), below = denominator.divisor();
  if (numerator * below == denominator * above)
    return {above / std::gcd(above, below), below / std::gcd(above, below)};
  return {numerator, denominator};
}

Axis describe(Node &node, Value x, const SymbolicResize &resize) {
  Axis axis{resize.axis, nn::shapeOf(x)[resize.axis], resize.newLength};
  if (resize.scale) {
    const std::optional<ScaledSize> scaled =
        *resize.scale > 0 ? scaleSize(node, axis.length, *resize.scale) : std::nullopt;
    if (!scaled)
      throw Refusal(llvm::formatv("no formula gives the length that scale {0:e8} makes of {1}",
                                  *resize.scale, axis.length.plain()),
                    "export the model with sizes in place of scales, or fix the size with --dim");
    axis.newLength = scaled->size;
    axis.scale = scaled->scale;
  }
  for (const Expr &length : {axis.length, axis.newLength})
    node.requireNonNegative(length - 1, "a resized length " + length.plain() + " must not be 0");
  if (!resize.scale)
    axis.scale = ratioOf(axis.newLength, axis.length);
  return axis;
}

/// Where element d0 of the result lies in the source.
Ratio sourcePosition(Node &node, const Axis &axis) {
  const StringRef transform = transformOf(node);
  const auto &[up, down] = axis.scale;
  const Expr x = Expr::coordinate(0), centre = (x * 2 + 1) * down;
  if (transform == "asymmetric")
    return {x * down, up};
  if (transform == "half_pixel")
    return {centre - up, up * 2};
  if (transform == "pytorch_half_pixel")
    return {(centre - up) * clamp(axis.newLength - 1, 0, 1), up * 2};
  if (transform == "tf_half_pixel_for_nn")
    return {centre, up * 2};
  if (transform == "half_pixel_symmetric")
    return {axis.length * up - axis.newLength * down + centre - up, up * 2};
  // Engines disagree on align_corners where a scale shrinks an axis to a fraction.
  if ((up - down).range().high < 0)
    node.requireEqual(axis.length * up, axis.newLength * down);
  return {x * (axis.length - 1), maximum(axis.newLength - 1, 1)};
}

Value pick(Node &node, Value x, const Axis &axis, const Expr &position) {
  Shape shape = nn::shapeOf(x);
  Index map = coordinates(std::ssize(shape));
  shape[axis.axis] = axis.newLength;
  // Plain repetition cannot leave the source, though no range shows it.
  const bool repeats = axis.scale.denominator == 1 &&
                       position == floorDiv(Expr::coordinate(0), axis.scale.numerator);
  map[axis.axis] = (repeats ? position : clamp(position, 0, axis.length - 1)).at(map[axis.axis]);
  return node.view(x, shape, map);
}

Expr nearest(StringRef rounding, const Ratio &position) {
  const auto &[numerator, denominator] = position;
  if (rounding == "floor" || rounding == "ceil")
    return (rounding == "floor" ? floorDiv : ceilDiv)(numerator, denominator);
  return floorDiv(numerator * 2 + denominator - (rounding == "round_prefer_floor"),
                  denominator * 2);
}

Value filterWeight(Node &node, Value distance, bool isCubic) {
  auto polynomial = [&](std::initializer_list<double> coefficients) {
    Value sum = node.scalar(distance, *coefficients.begin());
    for (const double coefficient : llvm::drop_begin(coefficients))
      sum = node.apply(Add, node.apply(Mul, sum, distance), coefficient);
    return sum;
  };
  if (!isCubic)
    return node.apply(Max, polynomial({-1, 1}), 0);
  const double a = node.real("cubic_coeff_a");
  const Value outer =
      node.elementwise(Select, {node.apply(Less, distance, 2),
                                polynomial({a, -5 * a, 8 * a, -4 * a}), node.scalar(distance, 0)});
  return node.elementwise(
      Select, {node.apply(LessEqual, distance, 1), polynomial({a + 2, -a - 3, 0, 1}), outer});
}

/// Antialiasing widens the filter by the factor that the axis shrinks by.
double sharpnessOf(Node &node, const Ratio &scale) {
  if (!node.flag("antialias") || isNonNegative(scale.numerator - scale.denominator))
    return 1;
  return static_cast<double>(Node::fixedSize(scale.numerator)) /
         static_cast<double>(Node::fixedSize(scale.denominator));
}

Value interpolate(Node &node, Value x, const Axis &axis, const Ratio &position, bool isCubic) {
  const ElementType type = nn::elementTypeOf(x);
  const double sharpness = sharpnessOf(node, axis.scale);
  const double reach = std::ceil((isCubic ? 2 : 1) / sharpness);
  if (reach > kMaxRadius)
    throw Refusal(
        llvm::formatv("its filter of {0:f0} taps is too wide for a symbolic size", 2 * reach),
        "resize in several steps, or fix the size with --dim");
  auto alongAxis = [&](const Expr &value) {
    return node.cast(node.iota(value, {axis.newLength}, ElementType::I32), type);
  };
  const Expr base = floorDiv(position.numerator, position.denominator);
  const Value fraction = node.apply(Div, alongAxis(mod(position.numerator, position.denominator)),
                                    node.sizeAsScalar(position.denominator, type));
  Value sum, total;
  auto accumulate = [&](Value &onto, Value term) {
    onto = onto ? node.apply(Add, onto, term) : term;
  };
  for (auto radius = static_cast<int64_t>(reach), tap = 1 - radius; tap <= radius; ++tap) {
    const Value offset = node.apply(Sub, fraction, static_cast<double>(tap));
    Value weight = filterWeight(node, node.apply(Mul, node.apply(Abs, offset), sharpness), isCubic);
    if (const Expr at = base + tap; node.flag("exclude_outside"))
      weight = node.apply(Mul, weight, alongAxis(clamp(minimum(at + 1, axis.length - at), 0, 1)));
    weight = alignAt(node, weight, axis.axis, nn::rankOf(x));
    accumulate(total, weight);
    accumulate(sum, node.apply(Mul, pick(node, x, axis, base + tap), weight));
  }
  return sharpness < 1 || node.flag("exclude_outside") ? node.apply(Div, sum, total) : sum;
}

} // namespace

Value resizeByFormulas(Node &node, Value x, const SymbolicResize &resize, StringRef mode) {
  const Axis axis = describe(node, x, resize);
  const Ratio position = sourcePosition(node, axis);
  const Expr highest = boundsOver(position.numerator, axis.newLength).high + position.denominator;
  node.requireNonNegative(kMaxExtent - highest * 2,
                          "the positions for resizing " + axis.length.plain() + " to " +
                              axis.newLength.plain() + " must fit 32 bits");
  if (mode != "nearest")
    return interpolate(node, x, axis, position, mode == "cubic");
  return pick(node, x, axis, nearest(roundingOf(node, resize.scale.value_or(1) < 1), position));
}

} // namespace vkmlc
