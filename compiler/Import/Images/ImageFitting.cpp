// Resizing between a tensor and an image of any size. A result's pixel is the mean of the source
// under a box around its centre. A box one pixel wide is linear interpolation.

#include "compiler/Import/Images/Images.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using Fit = ImageForm::Fit;
using Filter = ImageForm::Filter;

/// A picture of `source` pixels is scaled to `scaled`, and centred on `target`. Positions in the
/// source are whole numbers, in units of which a pixel has `2 * scaled`.
struct Side {
  Expr source, scaled, target;
  bool averages;

  Expr inPicture(const Expr &position) const { return position - floorDiv(target - scaled, 2); }
  Expr centre(const Expr &position) const { return (inPicture(position) * 2 + 1) * source; }
  Expr pixel() const { return scaled * 2; }
  Expr reach() const { return averages ? maximum(source, scaled) : scaled; }
  Expr tapCount() const { return averages ? ceilDiv(reach(), scaled) + 1 : 2; }
  Expr within(const Expr &index) const { return clamp(index, 0, source - 1); }

  Expr nearest(const Expr &position) const { return within(floorDiv(centre(position), pixel())); }
  Expr tapIndex(const Expr &position, const Expr &tap) const {
    return within(floorDiv(centre(position) - reach(), pixel()) + tap);
  }
  /// They add up to `2 * reach()`.
  Expr tapWeight(const Expr &position, const Expr &tap) const {
    const Expr start = mod(centre(position) - reach(), pixel());
    return maximum(
        minimum(start + reach() * 2, (tap + 1) * pixel()) - maximum(start, tap * pixel()), 0);
  }
  /// Negative in a margin.
  Expr depthInPicture(const Expr &position) const {
    return minimum(inPicture(position), scaled - 1 - inPicture(position));
  }
};

Side sideOf(const Shape &source, const Shape &target, size_t axis, const ImageForm &form) {
  const size_t other = 1 - axis;
  const Expr inProportion =
      maximum(floorDiv(source[axis] * target[other] * 2 + source[other], source[other] * 2), 1);
  const Expr scaled = form.fit == Fit::Stretch ? target[axis]
                      : form.fit == Fit::Crop  ? maximum(target[axis], inProportion)
                                               : minimum(target[axis], inProportion);
  return {source[axis], scaled, target[axis], form.filter == Filter::Area};
}

Value average(nn::Builder &builder, Value planes, const Shape &shape, const Side &rows,
              const Side &columns) {
  const Index d = coordinates(5);
  Shape taps = shape;
  taps.append({rows.tapCount(), columns.tapCount()});
  Value terms =
      builder.view(planes, taps, {d[0], rows.tapIndex(d[1], d[3]), columns.tapIndex(d[2], d[4])});
  for (const Expr &weight : {rows.tapWeight(d[1], d[3]), columns.tapWeight(d[2], d[4])})
    terms = builder.apply(Mul, terms, builder.iota(weight, taps, ElementType::F32));
  Value mean = builder.reduce(Add, terms, {3, 4});
  for (const Side &side : {rows, columns})
    mean = builder.apply(Div, mean, builder.iota(side.reach() * 2, shape, ElementType::F32));
  return mean;
}

} // namespace

Value fitPicture(nn::Builder ruled, Value planes, const Shape &size, const ImageForm &form,
                 double fill) {
  if (form.fit == Fit::Exact)
    return planes;
  const Shape source = select(nn::shapeOf(planes), {1, 2});
  const Side rows = sideOf(source, size, 0, form), columns = sideOf(source, size, 1, form);
  for (const Side &side : {rows, columns})
    ruled.requireNonNegative(kMaxExtent -
                                 (side.source + 2) * (maximum(side.scaled, side.target) + 2) * 4,
                             "the positions for resizing an image must fit 32 bits");
  // That rule covers all the sizes below.
  nn::Builder builder = ruled.withoutRules();
  const Shape shape = {nn::shapeOf(planes)[0], size[0], size[1]};
  const Index d = coordinates(3);
  const Value scaled =
      form.filter == Filter::Nearest
          ? builder.view(planes, shape, {d[0], rows.nearest(d[1]), columns.nearest(d[2])})
          : average(builder, planes, shape, rows, columns);
  if (form.fit != Fit::Letterbox)
    return scaled;
  const Value depth = builder.iota(minimum(rows.depthInPicture(d[1]), columns.depthInPicture(d[2])),
                                   shape, ElementType::F32);
  return builder.elementwise(Select,
                             {builder.apply(Less, depth, 0), builder.scalar(scaled, fill), scaled});
}

} // namespace vkmlc
