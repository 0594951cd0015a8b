// Operators that pool regions of interest into a fixed grid of bins.

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Sampling.h"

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

/// The bins of each region along one axis of the image.
struct Bins {
  /// [region, bin] and [region, 1]
  Tensor starts, size;
  Expr length;

  /// Samples up to a pixel outside the image count as on its edge, and the others as zero.
  Tensor isNear(const Tensor &positions) const {
    return (-1 <= positions) & (positions <= positions.size(length));
  }
  Tensor onImage(const Tensor &positions) const {
    return positions.clamp(0, positions.size(length - 1));
  }
};

/// [channel, region, row, column], from `count` samples on each axis of each bin. With 0, a bin has
/// as many as pixels, and the host reads back the most. As ONNX defines it, a maximum is over the
/// weighted corners of the samples, and not over their sums.
Tensor alignBySamples(const Tensor &x, const Tensor &images, ArrayRef<Bins> axes, int64_t count,
                      Function combiner) {
  Node &node = x.node();
  auto countOf = [&](const Bins &bins) {
    return count > 0 ? x.scalar(double(count)) : bins.size.apply(Ceil).unsqueeze(2);
  };
  Shape most(2, count);
  if (count == 0) {
    const Tensor both(node, node.concat({countOf(axes[0]), countOf(axes[1])}, 2));
    most = readBack(binary(Max, both.reduce(Max, {0, 1}), 1).cast(ElementType::I64), "samples",
                    {1, 4096});
  }
  SmallVector<Taps> allTaps;
  for (const int64_t axis : {0, 1}) {
    const Bins &bins = axes[axis];
    const Tensor own = countOf(bins);
    // Spare samples repeat the last, which changes no maximum.
    Tensor steps = Tensor::iota(node, Expr::coordinate(0), {most[axis]}, x.type());
    steps = (count > 0 ? steps : binary(Min, steps, own - 1)) + 0.5;
    auto spread = [&](const Tensor &values) {
      return values.unsqueeze(3 - axis).unsqueeze(2 - axis);
    };
    const Tensor positions =
        spread(bins.starts.unsqueeze(2) + steps * bins.size.unsqueeze(2) / binary(Max, own, 1));
    const Taps taps = tapsAround(bins.onImage(positions), 2, axis, 2);
    const Tensor isRead =
        count > 0 ? bins.isNear(positions) : bins.isNear(positions) & spread(0 < own);
    allTaps.push_back({taps.pixels, where(isRead.unsqueeze(5, 2), taps.weights, 0)});
  }
  const Tensor total = weighTaps(x, images.unsqueeze(1, 4), allTaps).reduce(combiner, {4, 5, 6, 7});
  return combiner == Add ? total / static_cast<double>(count * count) : total;
}

/// [region, bin, pixel]: each pixel's share in the mean of a bin that has as many samples as
/// pixels, rounded up. Samples are then over half a pixel apart, so few lie within 1 of any pixel.
Tensor sharesOfPixels(const Bins &bins) {
  constexpr int64_t kCandidates = 6;
  Node &node = bins.size.node();
  const ElementType type = bins.size.type();
  const Tensor starts = bins.starts.unsqueeze(2, 2), size = bins.size.unsqueeze(2, 2);
  const Tensor count = size.apply(Ceil), divisor = binary(Max, count, 1);
  const Tensor pixels = Tensor::iota(node, Expr::coordinate(0), {bins.length, 1}, type);
  const Tensor first = ((pixels - 1 - starts) * divisor / size - 0.5).apply(Floor);
  const Tensor samples =
      where(0 < first, first, 0) + Tensor::iota(node, Expr::coordinate(0), {kCandidates}, type);
  const Tensor positions = starts + (samples + 0.5) * size / divisor;
  const Tensor weights = binary(Max, 1 - (bins.onImage(positions) - pixels).apply(Abs), 0);
  return where((samples < count) & bins.isNear(positions), weights / divisor, 0).reduce(Add, 3);
}

/// [region, 1, image, 1]: whether the region lies in that image of the batch.
Tensor isOwnImage(const Tensor &x, const Tensor &images) {
  return isEqual(images.unsqueeze(1, 3),
                 Tensor::iota(x.node(), Expr::coordinate(0), {x.shape()[0], 1}));
}

/// A matmul in which a share of zero leaves out an element that is not finite. Two more
/// matmuls count the infinities of each sign, and a NaN counts as both.
Tensor sumShares(const Tensor &shares, const nn::ContractOp::Labels &labels, const Tensor &x) {
  const Tensor isRead = (0 < shares).cast(x.type());
  auto failsForAny = [&](const Tensor &test) {
    return 0 < isRead.contract(labels, test.apply(Not).cast(x.type()));
  };
  const Tensor hasPlus = failsForAny(x < INFINITY), hasMinus = failsForAny(-INFINITY < x);
  const Tensor sums = shares.contract(labels, where(x.apply(Abs) < INFINITY, x, 0));
  return where(hasMinus, where(hasPlus, x.scalar(NAN), -INFINITY), where(hasPlus, INFINITY, sums));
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
  const Tensor corners = given * node.real("spatial_scale") - (isShifted ? 0.5 : 0);
  SmallVector<Bins> axes;
  for (const int64_t axis : {0, 1}) {
    const Tensor start = corners.slice(1, 1 - axis, 1);
    const Tensor extent = corners.slice(1, 3 - axis, 1) - start;
    const Tensor size = (isShifted ? extent : binary(Max, extent, 1)) / x.size(counts[axis]);
    const Tensor bins = Tensor::iota(node, Expr::coordinate(0), {counts[axis]}, x.type());
    axes.push_back({start + bins * size, size, x.shape()[axis + 2]});
  }

  const ElementType type = nn::elementTypeOf(node.input(0));
  const Function combiner = node.choice("mode", {"avg", "max"}) == "max" ? Max : Add;
  const int64_t samples = node.integer("sampling_ratio");
  if (samples < 0 || samples > 64)
    refuse("its sampling_ratio must be from 0 to 64");
  if (samples > 0 || combiner == Max)
    return {alignBySamples(x, images, axes, samples, combiner).cast(type).transpose({1, 0, 2, 3})};
  // The number of samples is data, but their mean is a matmul with a matrix on each side.
  const Tensor rows = where(isOwnImage(x, images), sharesOfPixels(axes[0]).unsqueeze(2), 0);
  const Tensor strips = sumShares(rows, {"rpnh", "nchw", "rcpw"}, x);
  return {sumShares(sharesOfPixels(axes[1]), {"rqw", "rcpw", "rcpq"}, strips).cast(type)};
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
    {"RoiAlign", importRoiAlign,
     "At most 1024 bins and 64 samples on an axis. Mode max takes a readback unless its "
     "`sampling_ratio` is above 0"}};

} // namespace

ArrayRef<Importer> regionImporters() { return kImporters; }

} // namespace vkmlc
