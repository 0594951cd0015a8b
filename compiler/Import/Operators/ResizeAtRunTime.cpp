// The general resize, for which the device works out positions and weights in float32. Its scales
// and its region may be data, and its number of taps is a size like any other.

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Flow/SizeChains.h"
#include "compiler/Import/Operators/Resize.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

Tensor weigh(const Tensor &x, const RunTimeAxis &axis, const Tensor &positions, bool isCubic) {
  Node &node = x.node();
  const Expr &length = x.shape()[axis.axis];
  Expr radius = isCubic ? 2 : 1;
  Tensor sharpness = positions.scalar(1);
  if (node.flag("antialias")) {
    sharpness = binary(Min, axis.scale, 1);
    // The new length is the scaled one to within a half.
    radius = maximum(ceilDiv(radius * length * 2, maximum(axis.newLength * 2 - 1, 1)), radius);
  }
  const Tensor centres = positions.unsqueeze(1);
  const Tensor pixels = centres.apply(Floor) +
                        Tensor::iota(node, Expr::coordinate(0) + 1 - radius, {radius * 2}, F32);
  Tensor weights = filterWeight((pixels - centres).apply(Abs) * sharpness, isCubic);
  const Tensor inside = pixels.clamp(0, pixels.size(length - 1));
  if (node.flag("exclude_outside"))
    weights = where(isEqual(pixels, inside), weights, 0);
  weights = (weights / weights.reduce(Add, 1).unsqueeze(1)).cast(x.type());
  weights = Tensor(node, alignAt(node, weights, axis.axis, x.rank() + 1));
  const Tensor terms = x.gather(inside.cast(I32), axis.axis) * weights;
  // A weight of zero would make NaN of an infinity.
  return where(isEqual(where(terms.apply(IsNan), weights, 1), 0), 0, terms)
      .reduce(Add, axis.axis + 1);
}

Tensor elementOf(const Tensor &list, size_t position) {
  return list.slice(0, int64_t(position), 1).reshape({});
}

bool isKnownToBe(const Tensor &number, int64_t value) {
  return traceSizes(number.node(), number) == Shape{value};
}

/// Gives the axes the lengths that their scales make, in one readback.
void readBackLengths(const Tensor &x, MutableArrayRef<RunTimeAxis> axes, double rounding) {
  if (axes.empty())
    return;
  SmallVector<Value> lengths;
  for (const RunTimeAxis &axis : axes) {
    const Tensor scaled = axis.scale * axis.scale.size(x.shape()[axis.axis]);
    lengths.push_back(
        (rounding == 0 ? scaled : scaled + rounding).apply(Floor).cast(I64).unsqueeze(0));
  }
  const Shape all = readBack({x.node(), x.node().concat(lengths, 0)}, "length", {1, kMaxExtent});
  for (auto [axis, length] : llvm::zip_equal(axes, all))
    axis.newLength = length;
}

SmallVector<RunTimeAxis> readAxes(const Tensor &x, const Extents &listed) {
  Node &node = x.node();
  const Expr count = std::ssize(listed);
  auto readList = [&](const char *name, size_t position, const Expr &length) {
    return Tensor(node, node.requireShape(name, node.input(position), {length})).cast(F32);
  };
  const Shape sizes = sizeOperand(node, "sizes", 3, {1, kMaxExtent});
  if (!sizes.empty() && sizes.size() != listed.size())
    refuse("its sizes do not cover its {0} axes", listed.size());
  const StringRef policy = sizes.empty() ? "stretch" : aspectPolicyOf(node);
  SmallVector<RunTimeAxis> axes;
  for (auto [i, position] : llvm::enumerate(listed)) {
    const Tensor length(node, node.sizeAsScalar(x.shape()[position], F32));
    RunTimeAxis axis{position, sizes.empty()
                                   ? elementOf(readList("scales", scalesPositionOf(node), count), i)
                                   : binary(ExactDiv, length.size(sizes[i]), length)};
    if (transformOf(node) == "tf_crop_and_resize") {
      const Tensor roi = readList("roi", 1, count * 2);
      axis.region.emplace(elementOf(roi, i), elementOf(roi, i + listed.size()));
    }
    axis.newLength = sizes.empty() ? 0 : sizes[i];
    const bool keepsSize =
        sizes.empty() ? isKnownToBe(axis.scale, 1) : sizes[i] == x.shape()[position];
    if (!keepsSize || policy != "stretch" ||
        (axis.region &&
         !(isKnownToBe(axis.region->first, 0) && isKnownToBe(axis.region->second, 1))))
      axes.push_back(axis);
  }
  if (policy != "stretch") {
    Tensor common = axes[0].scale;
    for (const RunTimeAxis &axis : llvm::drop_begin(axes))
      common = binary(policy == "not_larger" ? Min : Max, common, axis.scale);
    for (RunTimeAxis &axis : axes)
      axis.scale = common;
  }
  if (sizes.empty() || policy != "stretch")
    readBackLengths(x, axes, sizes.empty() ? 0 : 0.5);
  return axes;
}

} // namespace

Tensor filterWeight(const Tensor &distance, bool isCubic) {
  if (!isCubic)
    return binary(Max, 1 - distance, 0);
  const double a = distance.node().real("cubic_coeff_a");
  const Tensor outer = ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return where(distance <= 1, (distance * (a + 2) - (a + 3)) * distance * distance + 1,
               where(distance < 2, outer, 0));
}

Tensor resizeAxisAtRunTime(const Tensor &x, RunTimeAxis axis, StringRef mode,
                           const Expr &changesShape) {
  Node &node = x.node();
  if (axis.newLength == 0)
    readBackLengths(x, axis, 0);
  const Expr length = x.shape()[axis.axis];
  node.requireNonNegative(length - 1, "a resized length " + length.plain() + " must not be 0");
  const Tensor positions = positionsInFloats(axis, length);
  Tensor y = x;
  if (mode == "nearest") {
    const Tensor moved =
        nearestTo(positions, axis.scale).clamp(0, Tensor(node, node.sizeAsScalar(length - 1, I32)));
    y = x.gather(where(0 < moved.size(changesShape), moved,
                       Tensor::iota(node, Expr::coordinate(0), {axis.newLength})),
                 axis.axis);
  } else {
    y = weigh(x, axis, positions, mode == "cubic");
  }
  if (!axis.region)
    return y;
  const Tensor isInside = (0 <= positions) & (positions <= positions.size(length - 1));
  return where({node, alignAt(node, isInside, axis.axis, x.rank())}, y,
               node.real("extrapolation_value"));
}

Value resizeAtRunTime(Tensor x, const Extents &listed, StringRef mode) {
  const SmallVector<RunTimeAxis> axes = readAxes(x, listed);
  Expr changesShape = 0;
  for (const RunTimeAxis &axis : axes)
    changesShape =
        maximum(changesShape,
                axis.region ? 1 : minimum(magnitude(axis.newLength - x.shape()[axis.axis]), 1));
  for (const RunTimeAxis &axis : axes)
    x = resizeAxisAtRunTime(x, axis, mode, changesShape);
  return x;
}

} // namespace vkmlc
