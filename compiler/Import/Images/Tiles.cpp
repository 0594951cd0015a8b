#include "compiler/Import/Images/Tiles.h"

#include "dialects/Expr/Bounds.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// The strides that neighbouring windows share, so that their right elements meet in every output.
int64_t findOverlap(const ReceptiveField &field) {
  constexpr int64_t kStrides = 4096;
  int64_t overlap = 0;
  for (const Extension &output : field.outputs) {
    const int64_t length =
        SampleSizes()(output.length.replace(field.symbol, kStrides * field.stride));
    overlap = std::max(overlap, kStrides - (length - output.lead - output.trail) / output.step);
  }
  return overlap;
}

} // namespace

int64_t Tiling::findLeastSide() const {
  return std::max((findOverlap(fields[0]) + 1) * fields[0].stride,
                  (findOverlap(fields[1]) + 1) * fields[1].stride);
}

Tiles::Tiles(const Tiling &tiling, const Shape &pictureSize) : tiling(tiling) {
  for (auto [axis, field, length] : llvm::zip_equal(axes, tiling.fields, pictureSize)) {
    const int64_t overlap = findOverlap(field);
    const Expr strides = floorDiv(length, field.stride);
    axis.advance = tiling.side / field.stride - overlap;
    // As many windows as before, and no larger than they must be.
    if (const Expr rest = strides - overlap; rest.isConstant() && rest.constantPart() > 0)
      axis.advance = ceilDiv(rest, ceilDiv(rest, axis.advance)).constantPart();
    // A window has the picture's remainder, so the last one ends where that does.
    axis.picture = length;
    axis.window =
        minimum(length, (axis.advance + overlap) * field.stride + mod(length, field.stride));
    axis.lastStart = maximum(strides - axis.advance - overlap, 0);
    axis.count = ceilDiv(axis.lastStart, axis.advance) + 1;
  }
}

void Tiles::follow(const Expr &step) {
  const Expr numbers[] = {floorDiv(step, axes[1].count), mod(step, axes[1].count)};
  for (auto [axis, number] : llvm::zip_equal(axes, numbers))
    axis.start = minimum(number * axis.advance, axis.lastStart);
}

Value Tiles::rangeOf(nn::Builder builder, Value input, int64_t rowAxis) const {
  Shape shape = nn::shapeOf(input);
  Index map = coordinates(std::ssize(shape));
  for (auto [number, axis, field] : llvm::enumerate(axes, tiling.fields)) {
    builder.requireEqual(shape[rowAxis + number], axis.picture);
    shape[rowAxis + number] = axis.window;
    map[rowAxis + number] += axis.start * field.stride;
  }
  return builder.view(input, shape, map);
}

Tiles::Part Tiles::partOf(nn::Builder builder, Value result, size_t output) const {
  Shape shape = nn::shapeOf(result);
  Part part{.whole = shape, .offsets = Shape(shape.size())};
  Index map = coordinates(std::ssize(shape));
  for (auto [axis, field] : llvm::zip_equal(axes, tiling.fields)) {
    const Extension &extension = field.outputs[output];
    const Expr lead = minimum(axis.start, 1) * extension.lead;
    shape[extension.axis] = maximum(shape[extension.axis] - lead, 0);
    map[extension.axis] += lead;
    part.whole[extension.axis] = extension.length.replace(field.symbol, axis.picture);
    part.offsets[extension.axis] = axis.start * extension.step + lead;
  }
  part.value = builder.view(result, shape, map);
  return part;
}

} // namespace vkmlc
