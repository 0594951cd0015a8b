// On a symbolic axis, positions are exact fractions that the kernels work out in integers.

#include "compiler/Import/Flow/SizeChains.h"
#include "compiler/Import/Operators/Resize.h"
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

/// Empty if no formula gives the new length.
std::optional<Axis> describe(Node &node, Value x, const SymbolicResize &resize) {
  Axis axis{resize.axis, nn::shapeOf(x)[resize.axis], resize.newLength};
  if (resize.scale) {
    if (!(*resize.scale > 0))
      refuse("its scales must be positive");
    const std::optional<ScaledSize> scaled = scaleSize(node, axis.length, *resize.scale);
    if (!scaled)
      return std::nullopt;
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
  if (disputesCorners(node) && (up - down).range().high < 0)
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

/// The bound on the length times the scale's numerator below which float32 picks the elements that
/// fractions do. There is none if an inexact scale can move a position off a tie.
std::optional<int64_t> boundForFractions(StringRef transform, const Ratio &scale) {
  if (!isStatic({scale.numerator, scale.denominator}) || transform == "align_corners" ||
      (transform == "half_pixel_symmetric" && scale.denominator != 1))
    return std::nullopt;
  const auto up = static_cast<double>(scale.numerator.constantPart());
  const auto down = static_cast<double>(scale.denominator.constantPart());
  const double error = up / (down * static_cast<float>(up / down)) - 1;
  // Within a quarter of the last place, a quotient rounds back to the tie.
  if (std::abs(error) > 0x1p-25)
    return std::nullopt;
  return error == 0 || up == 1 ? 1 << 23 : 1 << 22;
}

/// Antialiasing widens the filter by the factor that the axis shrinks by. Empty if that has no
/// constant, small number of taps.
std::optional<double> sharpnessOf(Node &node, const Ratio &scale, bool isCubic) {
  if (!node.flag("antialias") || isNonNegative(scale.numerator - scale.denominator))
    return 1;
  if (!isStatic({scale.numerator, scale.denominator}))
    return std::nullopt;
  const double sharpness =
      double(scale.numerator.constantPart()) / double(scale.denominator.constantPart());
  return (isCubic ? 2 : 1) / sharpness <= kMaxRadius ? std::optional(sharpness) : std::nullopt;
}

/// 0 where the filter is zero at `tap`, and otherwise 1.
Expr isWeighted(const Axis &axis, const Ratio &position, int64_t tap, bool isCubic,
                bool isWidened) {
  const Expr fraction = mod(position.numerator, position.denominator);
  // Doubling about the pixels' centres, for one, never lands on a pixel.
  const int64_t start = position.numerator.constantPart();
  const int64_t step =
      std::gcd((position.numerator - start).divisor(), position.denominator.divisor());
  if (!isWidened)
    return tap == 0 || start % step != 0 ? 1 : minimum(fraction, 1);
  const Expr distance = magnitude(fraction - position.denominator * tap) * axis.scale.numerator;
  const Expr unit = position.denominator * axis.scale.denominator;
  return isCubic ? clamp(minimum(unit * 2 - distance, magnitude(unit - distance)), 0, 1)
                 : clamp(unit - distance, 0, 1);
}

/// A weight of zero would make NaN of an infinity. The test has the result's shape, so that it is
/// not stored.
Value keepRead(Node &node, Value picked, const Axis &axis, const Expr &isRead) {
  if (isRead.range().low > 0)
    return picked;
  const Expr formula = isRead.at(Expr::coordinate(axis.axis));
  return where(0 < Tensor::iota(node, formula, nn::shapeOf(picked)), Tensor(node, picked), 0);
}

Value interpolate(Node &node, Value x, const Axis &axis, const Ratio &position, bool isCubic,
                  double sharpness) {
  const ElementType type = nn::elementTypeOf(x);
  const double reach = std::ceil((isCubic ? 2 : 1) / sharpness);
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
    Value weight = filterWeight(Tensor(node, offset).apply(Abs) * sharpness, isCubic);
    const Expr isInside = clamp(minimum(base + tap + 1, axis.length - base - tap), 0, 1);
    if (node.flag("exclude_outside"))
      weight = node.apply(Mul, weight, alongAxis(isInside));
    weight = alignAt(node, weight, axis.axis, nn::rankOf(x));
    accumulate(total, weight);
    const Expr isRead = isWeighted(axis, position, tap, isCubic, sharpness < 1) *
                        (node.flag("exclude_outside") ? isInside : 1);
    accumulate(sum, node.apply(Mul, keepRead(node, pick(node, x, axis, base + tap), axis, isRead),
                               weight));
  }
  return sharpness < 1 || node.flag("exclude_outside") ? node.apply(Div, sum, total) : sum;
}

} // namespace

Value resizeByFormulas(Node &node, Value x, const SymbolicResize &resize, StringRef mode,
                       const Expr &changesShape) {
  const std::optional<Axis> described = describe(node, x, resize);
  auto atRunTime = [&](const Expr &changes) {
    const Tensor length(node, node.sizeAsScalar(nn::shapeOf(x)[resize.axis], ElementType::F32));
    const Tensor scale = resize.scale ? length.scalar(*resize.scale)
                                      : binary(ExactDiv, length.size(resize.newLength), length);
    return resizeAxisAtRunTime(
        {node, x}, {resize.axis, scale, described ? described->newLength : 0}, mode, changes);
  };
  if (!described)
    return atRunTime(changesShape);
  const Axis &axis = *described;
  const Ratio position = sourcePosition(node, axis);
  const std::string subject =
      "the positions for resizing " + axis.length.plain() + " to " + axis.newLength.plain();
  if (mode != "nearest") {
    const std::optional<double> sharpness = sharpnessOf(node, axis.scale, mode == "cubic");
    if (!sharpness)
      return atRunTime(1);
    const Expr highest = boundsOver(position.numerator, axis.newLength).high + position.denominator;
    node.requireNonNegative(kMaxExtent - highest * 2, subject + " must fit 32 bits");
    return interpolate(node, x, axis, position, mode == "cubic", *sharpness);
  }
  // A view is faster than a gather, and lets the model run in tiles.
  if (const std::optional<int64_t> bound = boundForFractions(transformOf(node), axis.scale)) {
    node.requireNonNegative(*bound - 1 - axis.length * axis.scale.numerator,
                            subject + " must be exact in float32");
    const Expr own = Expr::coordinate(0);
    const Expr moved = nearest(roundingOf(node, resize.scale.value_or(1) < 1), position);
    return pick(node, x, axis, own + (moved - own) * changesShape);
  }
  // An axis that is given its own length stays as it is, whatever the transform.
  return atRunTime(resize.scale ? changesShape
                                : minimum(magnitude(axis.newLength - axis.length), 1));
}

} // namespace vkmlc
