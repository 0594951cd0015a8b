// GridSample, AffineGrid and DeformConv.

#include "compiler/Import/Operators/Sampling.h"

#include "compiler/Import/Operators/ConvAndPool.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Positions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

/// Keys's kernel, with the coefficient -0.75.
Tensor cubicWeight(const Tensor &distance) {
  const Tensor inner = (distance * 1.25 - 2.25) * distance * distance + 1;
  const Tensor outer = ((distance * -0.75 + 3.75) * distance - 6) * distance + 3;
  return where(distance <= 1, inner, outer);
}

Taps padWithZeros(const Taps &taps, const Expr &length) {
  const Tensor isInside = (0 <= taps.pixels) & (taps.pixels < taps.pixels.size(length));
  return {taps.pixels, where(isInside, taps.weights, 0)};
}

/// The mirrors stand on the outermost pixels' centres, or else on their outer edges.
Taps padByReflection(const Taps &taps, const Expr &length, bool onCentres) {
  const Expr period = maximum(length * 2 - (onCentres ? 2 : 0), 1);
  const Tensor phase = binary(Mod, taps.pixels, taps.pixels.size(period));
  return {binary(Min, phase, phase.size(period - (onCentres ? 0 : 1)) - phase), taps.weights};
}

Tensor interpolate(const Tensor &x, const Tensor &images, ArrayRef<Taps> axes) {
  const Tensor terms = weighTaps(x, images, axes);
  return terms.reduce(Add,
                      llvm::to_vector(llvm::seq(terms.rank() - std::ssize(axes), terms.rank())));
}

Results importGridSample(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const int64_t rank = x.rank() - 2;
  Shape points = nn::shapeOf(node.input(1));
  if (rank < 1 || rank > 4 || std::ssize(points) != x.rank())
    refuse("its input and its grid must have one rank, from 3 to 6");
  points.front() = x.shape()[0];
  points.back() = rank;
  const Tensor grid = Tensor(node, node.requireShape("grid", node.input(1), points)).widen();
  points.pop_back();
  const StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const int64_t count = mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4;
  const bool alignsCorners = node.flag("align_corners");

  SmallVector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr &length = x.shape()[axis + 2];
    const Tensor shifted = grid.slice(rank + 1, rank - 1 - axis, 1).reshape(points) + 1;
    const Tensor positions = alignsCorners ? shifted * 0.5 * grid.size(length - 1)
                                           : (shifted * grid.size(length) - 1) * 0.5;
    const Taps taps = tapsAround(positions, count, axis, rank);
    axes.push_back(padding == "zeros"        ? padWithZeros(taps, length)
                   : padding == "reflection" ? padByReflection(taps, length, alignsCorners)
                                             : taps);
  }
  const Tensor images = positionsAlong(grid, 0).reshape(Shape{points[0]}).unsqueeze(1, rank);
  const Tensor sampled =
      interpolate(count == 1 && !isFloat(x.type()) ? x : x.widen(), images, axes);
  Extents order = otherAxes(x.rank(), {});
  std::swap(order[0], order[1]);
  return {sampled.cast(x.type()).transpose(order)};
}

Results importAffineGrid(Node &node) {
  const Shape size = node.knownSizes("size", 1);
  const int64_t rank = std::ssize(size) - 2;
  if (rank != 2 && rank != 3)
    refuse("its size must have 4 or 5 elements");
  const Tensor given(node, node.requireShape("theta", node.input(0), {size[0], rank, rank + 1}));
  auto column = [&](int64_t place) {
    return given.widen().slice(2, place, 1).reshape({size[0], rank}).unsqueeze(1, rank);
  };
  Tensor grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr &length = size[axis + 2];
    Shape line(rank + 2, 1);
    line[axis + 1] = length;
    const Tensor fromCentre =
        Tensor::iota(node, Expr::coordinate(axis + 1) * 2 + 1 - length, line, grid.type());
    const Tensor half = grid.size(node.flag("align_corners") ? maximum(length - 1, 1) : length);
    grid = grid + column(rank - 1 - axis) * (fromCentre / half);
  }
  return {grid.cast(given.type())};
}

/// Samples a column of taps for each result, and multiplies the columns by the filter.
Results importDeformConv(Node &node) {
  const Tensor x = Tensor::input(node, 0), filter(node, readFilter(node));
  const int64_t rank = x.rank() - 2;
  const int64_t groups = node.integer("group"), offsetGroups = node.integer("offset_group");
  const ArrayRef<Expr> input = x.shape(), weights = filter.shape();
  if (rank < 1 || rank > 4 || filter.rank() != x.rank() || std::min(groups, offsetGroups) < 1 ||
      std::max(groups, offsetGroups) > kMaxExtent || !mayBeEqual(weights[1] * groups, input[1]))
    refuse("filter {0} in {1} groups does not fit input {2}", toString(weights), groups,
           toString(input));
  const Extents strides = listOrDefault(node, "strides", rank, 1);
  const Extents dilations = listOrDefault(node, "dilations", rank, 1);
  const Extents pads = listOrDefault(node, "pads", 2 * rank, 0);
  const ArrayRef<Expr> window = weights.drop_front(2);
  const Expr tapCount = product(window), batch = input[0] * offsetGroups;

  Shape counts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr slack =
        input[axis + 2] + pads[axis] + pads[axis + rank] - (window[axis] - 1) * dilations[axis] - 1;
    node.requireNonNegative(minimum(slack, window[axis] - 1), "its window must fit the input");
    counts.push_back(floorDiv(slack, strides[axis]) + 1);
  }
  auto withCounts = [&](Shape leading) {
    leading.append(counts);
    return leading;
  };
  auto perTap = [&](StringRef name, size_t position, int64_t width) {
    const Shape shape = withCounts({input[0], tapCount * offsetGroups * width});
    const Tensor given(node, node.requireShape(name, node.input(position), shape));
    return given.widen().reshape(withCounts({batch, tapCount, width}));
  };
  const Tensor offsets = perTap("offset", 2, rank);
  const Index tap = delinearize(Expr::coordinate(1), window);
  SmallVector<Taps> axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Expr regular =
        Expr::coordinate(axis + 3) * strides[axis] + tap[axis] * dilations[axis] - pads[axis];
    const Tensor positions =
        offsets.slice(2, axis, 1) +
        Tensor::iota(node, regular, withCounts({1, tapCount, 1}), offsets.type());
    axes.push_back(padWithZeros(tapsAround(positions, 2, axis, rank), input[axis + 2]));
  }
  Shape regrouped(input);
  regrouped[0] = batch;
  regrouped[1] = floorDiv(input[1], offsetGroups);
  Tensor columns = interpolate(x.widen().reshape(regrouped), positionsAlong(offsets, 0), axes);
  if (node.optionalInput(4))
    columns = columns * perTap("mask", 4, 1);
  columns = columns.reshape({regrouped[1], batch, tapCount, product(counts)})
                .transpose({1, 0, 2, 3})
                .reshape({input[0], groups, weights[1], tapCount, product(counts)});
  const Tensor matrices =
      filter.widen().reshape({groups, floorDiv(weights[0], groups), weights[1], tapCount});
  const Tensor sums = columns.contract({"ngckp", "gmck", "ngmp"}, matrices);
  return addChannelBias(node, sums.reshape(withCounts({input[0], weights[0]})).cast(x.type()), 3);
}

constexpr Importer kImporters[] = {
    {"AffineGrid", importAffineGrid,
     "Known size. On an axis of length 1 the position is 0, as in PyTorch"},
    {"DeformConv", importDeformConv, "At most 4 spatial axes"},
    {"GridSample", importGridSample, "At most 4 spatial axes"},
};

} // namespace

Taps tapsAround(const Tensor &positions, int64_t count, int64_t axis, int64_t rank) {
  // The bound keeps the pixels within int32.
  const Tensor centres = positions.clamp(-0x1p30, 0x1p30).unsqueeze(positions.rank(), rank);
  if (count == 1)
    return {centres.apply(Round).cast(ElementType::I32), centres.scalar(1)};
  Shape line(rank, 1);
  line[axis] = count;
  const Tensor steps = Tensor::iota(positions.node(), Expr::coordinate(axis) + 1 - count / 2, line);
  const Tensor below = centres.apply(Floor);
  const Tensor distance = (centres - below - steps.cast(centres.type())).apply(Abs);
  return {below.cast(ElementType::I32) + steps, count == 2 ? 1 - distance : cubicWeight(distance)};
}

Tensor weighTaps(const Tensor &x, const Tensor &images, ArrayRef<Taps> axes) {
  Node &node = x.node();
  const ArrayRef<Expr> lengths = ArrayRef(x.shape()).drop_front(2);
  const Expr pixelCount = x.shape()[0] * product(lengths);
  node.requireNonNegative(kMaxExtent - pixelCount, "its offsets must fit 32 bits");
  Tensor offsets = images.unsqueeze(images.rank(), std::ssize(axes)), weights = x.scalar(1);
  for (auto [taps, length] : llvm::zip_equal(axes, lengths)) {
    offsets = offsets * offsets.size(length) + taps.pixels.clamp(0, offsets.size(length - 1));
    weights = weights * taps.weights.cast(x.type());
  }
  Extents order = otherAxes(x.rank(), {});
  std::swap(order[0], order[1]);
  const Tensor pixels = x.transpose(order).reshape({x.shape()[1], pixelCount}).gather(offsets, 1);
  const Tensor terms = pixels * weights;
  if (!isFloat(x.type()))
    return terms;
  // Padding stays zero beside an edge that is infinite. A test of the weights alone would be
  // stored, and take the binding that lets the terms be summed without being stored themselves.
  return where(isEqual(where(terms.apply(IsNan), weights, 1), 0), 0, terms);
}

ArrayRef<Importer> samplingImporters() { return kImporters; }

} // namespace vkmlc
