// Operators that pool regions of interest into a fixed grid of bins.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Sampling.h"
#include "dialects/Plan/Plan.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

Tensor readImages(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (x.rank() != 4)
    refuse("its input must have rank 4");
  return x.widen();
}

Tensor readRegions(Node &node, int64_t width) {
  const Shape &shape = nn::shapeOf(node.input(1));
  const Expr count = shape.empty() ? 1 : shape[0];
  return Tensor(node, node.requireShape("rois", node.input(1), {count, width})).widen();
}

void checkBinCounts(ArrayRef<int64_t> counts) {
  if (counts.size() != 2 || *llvm::min_element(counts) < 1 || *llvm::max_element(counts) > 1024)
    refuse("its result needs a height and a width from 1 to 1024");
}

/// [channel, region, row, column], from `count` samples on each axis of each bin. As ONNX defines
/// it, a maximum is over the weighted corners of the samples, and not over their sums. Samples up
/// to a pixel outside the image count as on its edge, and the others as zero.
Tensor alignBySamples(const Tensor &x, const Tensor &images, const Tensor &corners,
                      const Tensor &sizes, ArrayRef<int64_t> binCounts, int64_t count,
                      Function combiner) {
  auto upTo = [&](int64_t end) {
    return Tensor::iota(x.node(), Expr::coordinate(0), {end}, x.type());
  };
  SmallVector<Taps> allTaps;
  for (const int64_t axis : {0, 1}) {
    const Expr &length = x.shape()[axis + 2];
    const Tensor size = sizes.slice(1, 1 - axis, 1);
    const Tensor starts = corners.slice(1, 1 - axis, 1) + upTo(binCounts[axis]) * size;
    const Tensor positions =
        (starts.unsqueeze(2) + (upTo(count) + 0.5) * size.unsqueeze(2) / double(count))
            .unsqueeze(3 - axis)
            .unsqueeze(2 - axis);
    const Taps taps = tapsAround(positions.clamp(0, x.size(length - 1)), 2, axis, 2);
    const Tensor isNear = (-1 <= positions) & (positions <= x.size(length));
    allTaps.push_back({taps.pixels, where(isNear.unsqueeze(5, 2), taps.weights, 0)});
  }
  const Tensor total = weighTaps(x, images.unsqueeze(1, 4), allTaps).reduce(combiner, {4, 5, 6, 7});
  return combiner == Add ? total / static_cast<double>(count * count) : total;
}

/// [region, channel, row, column], where a bin has as many samples as pixels, rounded up.
Tensor alignByPixels(const Tensor &x, const Tensor &images, const Tensor &corners,
                     const Tensor &sizes, ArrayRef<int64_t> binCounts, Function combiner) {
  Node &node = x.node();
  const Tensor counts = binary(Max, sizes.apply(Ceil), 0);
  const Value regions =
      node.concat({images.cast(x.type()).unsqueeze(1), corners, sizes, counts}, 1);
  // Images that may exceed a binding get a layout in which they can be cut by channel.
  const Tensor source =
      plan::denseBytes(nn::typeOf(x)).range().high > plan::kMaxBindingBytes ? x.apply(Copy) : x;
  const Tensor samples = binary(Max, counts.slice(1, 0, 1) * counts.slice(1, 1, 1), 1);
  const Tensor total(node, node.align(combiner, source, regions, binCounts[0], binCounts[1]));
  return combiner == Max ? total : total / samples.unsqueeze(2, 2);
}

/// [region, 1, image, 1]: whether the region lies in that image of the batch.
Tensor isOwnImage(const Tensor &x, const Tensor &images) {
  return isEqual(images.unsqueeze(1, 3),
                 Tensor::iota(x.node(), Expr::coordinate(0), {x.shape()[0], 1}));
}

Results importRoiAlign(Node &node) {
  const Tensor x = readImages(node), given = readRegions(node, 4);
  const Tensor listed(node, node.requireShape("batch_indices", node.input(2), {given.shape()[0]}));
  const Tensor images =
      listed.requireWithin(0, x.shape()[0] - 1, "a batch index").cast(ElementType::I32);
  const Extents counts = {node.integer("output_height"), node.integer("output_width")};
  checkBinCounts(counts);
  const bool isShifted = node.choice("coordinate_transformation_mode",
                                     {"output_half_pixel", "half_pixel"}) == "half_pixel";
  const Tensor both = given * node.real("spatial_scale") - (isShifted ? 0.5 : 0);
  const Tensor corners = both.slice(1, 0, 2), extents = both.slice(1, 2, 2) - corners;
  const Tensor sizes = (isShifted ? extents : binary(Max, extents, 1)) /
                       Tensor::list(node, Extents{counts[1], counts[0]}, x.type());

  const ElementType type = nn::elementTypeOf(node.input(0));
  const Function combiner = node.choice("mode", {"avg", "max"}) == "max" ? Max : Add;
  const int64_t samples = node.integer("sampling_ratio");
  if (samples < 0 || samples > 64)
    refuse("its sampling_ratio must be from 0 to 64");
  if (samples == 0)
    return {alignByPixels(x, images, corners, sizes, counts, combiner).cast(type)};
  return {alignBySamples(x, images, corners, sizes, counts, samples, combiner)
              .cast(type)
              .transpose({1, 0, 2, 3})};
}

/// [region, bin, pixel]: whether the pixel lies in the bin. Both corners belong to a region.
Tensor isInBin(const Tensor &first, const Tensor &last, int64_t count, const Expr &length) {
  const Tensor extent = binary(Max, last - first + 1, 1), binCount = first.size(count);
  const Tensor bins = Tensor::iota(first.node(), Expr::coordinate(0), {count, 1});
  const Tensor pixels = Tensor::iota(first.node(), Expr::coordinate(0), {length}) - first;
  return (bins * extent / binCount <= pixels) &
         (pixels < ((bins + 1) * extent + binCount - 1) / binCount);
}

Results importMaxRoiPool(Node &node) {
  const Tensor x = readImages(node), given = readRegions(node, 5);
  const Extents counts = node.integers("pooled_shape");
  checkBinCounts(counts);
  // Ties round away from zero. The bound keeps the products of isInBin within int32.
  const Tensor scaled = (given * node.real("spatial_scale")).clamp(-0x1p19, 0x1p19).unsqueeze(2);
  const Tensor corners = where(scaled < 0, scaled - 0.5, scaled + 0.5).cast(ElementType::I32);
  const Tensor images = given.slice(1, 0, 1).reshape({given.shape()[0]}).cast(ElementType::I32);
  const Tensor inRow =
      isOwnImage(x, images.requireWithin(0, x.shape()[0] - 1, "a batch index")) &
      isInBin(corners.slice(1, 2, 1), corners.slice(1, 4, 1), counts[0], x.shape()[2]).unsqueeze(2);
  const Tensor inColumn =
      isInBin(corners.slice(1, 1, 1), corners.slice(1, 3, 1), counts[1], x.shape()[3]);

  const Tensor byChannel = x.transpose({1, 0, 2, 3}).unsqueeze(1);
  const Tensor strips =
      where(inRow.unsqueeze(1).unsqueeze(5), byChannel, -INFINITY).reduce(Max, {3, 4});
  const Tensor maxima =
      where(inColumn.unsqueeze(1, 2), strips.unsqueeze(3), -INFINITY).reduce(Max, 4);
  // An empty bin gives zero.
  auto hasAny = [](const Tensor &isIn, ArrayRef<int64_t> axes) {
    return 0 < isIn.cast(ElementType::I32).reduce(Max, axes).unsqueeze(1);
  };
  const Tensor isFilled = hasAny(inRow, {2, 3}).unsqueeze(3) & hasAny(inColumn, 2).unsqueeze(1);
  return {where(isFilled, maxima, 0).cast(nn::elementTypeOf(node.input(0)))};
}

constexpr Importer kImporters[] = {
    {"MaxRoiPool", importMaxRoiPool,
     "At most 1024 bins on an axis. The edges of bins are exact fractions, where ONNX Runtime's "
     "float32 may take one more pixel"},
    {"RoiAlign", importRoiAlign, "At most 1024 bins and 64 samples on an axis"}};

} // namespace

ArrayRef<Importer> regionImporters() { return kImporters; }

} // namespace vkmlc
