// Operators that slide a window: convolution and pooling.

#include "compiler/Import/Operators/ConvAndPool.h"

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Positions.h"
#include "compiler/Import/Operators/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// How a window moves along one spatial axis.
struct Slide {
  Expr length, size;
  int64_t stride, dilation;
  Expr padBefore, padAfter;
  /// The number of positions.
  Expr count;
  /// At least `overhang`, in a form whose range is tight for a symbolic length.
  Expr mostOverhang;

  Expr span() const { return (size - 1) * dilation + 1; }
  /// How far the last window reaches past the input.
  Expr overhang() const { return (count - 1) * stride + span() - padBefore - length; }
  Expr position(const Expr &step, const Expr &tap) const {
    return step * stride + tap * dilation - padBefore;
  }
};

SmallVector<Slide> readSlides(Node &node, ArrayRef<Expr> window) {
  const Shape &input = nn::shapeOf(node.input(0));
  const size_t rank = window.size();
  if (rank == 0 || input.size() != rank + 2 || llvm::is_contained(window, Expr(0)))
    refuse("window {0} does not fit input {1}", toString(window), toString(input));
  const Extents strides = listOrDefault(node, "strides", rank, 1);
  const Extents dilations = listOrDefault(node, "dilations", rank, 1);
  const Extents pads = listOrDefault(node, "pads", 2 * rank, 0);
  const StringRef autoPad =
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});

  SmallVector<Slide> slides;
  for (size_t axis = 0; axis < rank; ++axis) {
    Slide slide{input[axis + 2], window[axis], strides[axis], dilations[axis]};
    if (autoPad == "SAME_UPPER" || autoPad == "SAME_LOWER") {
      slide.count = ceilDiv(slide.length, slide.stride);
      const Expr total = maximum(slide.span() - 1 - mod(slide.length - 1, slide.stride), 0);
      const Expr unpaddedOverhang = slide.overhang();
      slide.padBefore = autoPad == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
      slide.mostOverhang = ceilDiv(total, 2);
      // Where it is negative it crops what no window reads. In this form the count comes out plain.
      slide.padAfter = (slide.length.isConstant() ? total : unpaddedOverhang) - slide.padBefore;
    } else if (autoPad == "NOTSET") {
      slide.padBefore = pads[axis];
      slide.padAfter = slide.mostOverhang = pads[axis + rank];
    }
    const Expr padded = slide.length + slide.padBefore + slide.padAfter;
    if (padded.range().low > kMaxExtent)
      refuse("its padded input is too large");
    const Expr slack = padded - slide.span();
    slide.count = floorDiv(slack, slide.stride) + 1;
    // Rounding up adds no window that would start in the trailing padding. It applies to VALID
    // too, as in ONNX's shape inference and ONNX Runtime, though not in the operator's text.
    if (node.flag("ceil_mode") && !autoPad.starts_with("SAME")) {
      slide.count = minimum(ceilDiv(slack, slide.stride) + 1,
                            ceilDiv(slide.length + slide.padBefore, slide.stride));
      slide.mostOverhang += slide.stride - 1;
    }
    if (slide.count.range().high <= 0)
      refuse("window {0} is larger than the padded input {1}", toString(window), toString(input));
    if (slide.length.isConstant()) {
      slide.mostOverhang = slide.overhang();
    } else {
      const std::string rule = "its window of " + slide.span().plain() + " must fit length " +
                               slide.length.plain() + " and its padding";
      node.requireNonNegative(slide.length - 1, rule);
      node.requireNonNegative(slide.count - 1, rule);
    }
    slides.push_back(slide);
  }
  return slides;
}

Results importConv(Node &node) {
  const Value weights = readFilter(node);
  const Shape &filter = nn::shapeOf(weights);
  const Shape window(ArrayRef(filter).drop_front(std::min<size_t>(filter.size(), 2)));
  const int64_t groups = node.integer("group");
  if (groups < 1 || groups > kMaxExtent)
    refuse("it cannot have {0} groups", groups);
  Extents strides, dilations;
  Shape pads, trailingPads;
  for (const Slide &slide : readSlides(node, window)) {
    strides.push_back(slide.stride);
    dilations.push_back(slide.dilation);
    pads.push_back(slide.padBefore);
    trailingPads.push_back(slide.padAfter);
  }
  pads.append(trailingPads);
  return addChannelBias(node, node.conv(node.input(0), weights, strides, dilations, pads, groups),
                        2);
}

/// A view that has the taps of each window as its last axes, padded so as not to affect `combiner`.
Value viewTaps(Node &node, Function combiner, Value x, ArrayRef<Slide> slides) {
  const int64_t rank = nn::rankOf(x), firstSpatial = rank - std::ssize(slides);
  Shape shape = nn::shapeOf(x);
  Index map = coordinates(rank);
  bool needsFill = false;
  for (auto [offset, slide] : llvm::enumerate(slides)) {
    const int64_t axis = firstSpatial + static_cast<int64_t>(offset);
    shape[axis] = slide.count;
    map[axis] = slide.position(map[axis], Expr::coordinate(std::ssize(shape)));
    shape.push_back(slide.size);
    const Expr outside = maximum(slide.padBefore, slide.mostOverhang);
    if (outside.range().high <= 0)
      continue;
    // Taking an edge element twice does not change an extreme, and needs no test.
    if (combiner != Function::Add && slide.dilation == 1 && (outside - slide.size).range().high < 0)
      map[axis] = clamp(map[axis], 0, slide.length - 1);
    else
      needsFill = true;
  }
  const ElementType type = nn::elementTypeOf(x);
  const Value fill = needsFill ? node.splat(type, {}, identityOf(combiner, type)) : Value();
  return node.view(x, shape, map, fill);
}

Value reduceTaps(Node &node, Function combiner, Value taps, ArrayRef<Slide> slides) {
  const int64_t rank = nn::rankOf(taps);
  return node.reduce(combiner, taps, llvm::to_vector(llvm::seq(rank - std::ssize(slides), rank)));
}

/// Wide windows that overlap are pooled an axis at a time, which shares their rows.
Value pool(Node &node, Function combiner, Value x, ArrayRef<Slide> slides) {
  constexpr double kPassCost = 16;
  double together = 1, apart = 0;
  for (const Slide &slide : slides) {
    const auto size = double(slide.size.constantPart());
    apart = apart * double(slide.stride) + size + kPassCost;
    together *= size;
  }
  if (slides.size() == 1 || together <= apart)
    return reduceTaps(node, combiner, viewTaps(node, combiner, x, slides), slides);
  for (size_t axis = 0; axis < slides.size(); ++axis) {
    SmallVector<Slide> alone = {slides[axis]};
    for (const Slide &later : slides.drop_front(axis + 1))
      alone.push_back(
          {.length = later.length, .size = 1, .stride = 1, .dilation = 1, .count = later.length});
    x = reduceTaps(node, combiner, viewTaps(node, combiner, x, alone), alone);
  }
  return x;
}

SmallVector<Slide> readPoolSlides(Node &node) {
  const size_t rank = node.integers("kernel_shape").size();
  return readSlides(node, toShape(listOrDefault(node, "kernel_shape", rank, 1)));
}

/// Turns row-major offsets in a tensor of `shape` into those with the spatial axes reversed.
Tensor toColumnMajor(Tensor offsets, ArrayRef<Expr> shape) {
  Tensor reversed = offsets.scalar(0);
  for (const Expr &length : llvm::reverse(shape.drop_front(2))) {
    const Tensor size = offsets.size(length);
    reversed = reversed * size + binary(Function::Mod, offsets, size);
    offsets = offsets / size;
  }
  return offsets * offsets.size(product(shape.drop_front(2))) + reversed;
}

/// Of equal maxima, the index is that of the first.
Results importMaxPool(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const SmallVector<Slide> slides = readPoolSlides(node);
  const Tensor maxima(node, pool(node, Function::Max, x, slides));
  if (!node.hasOutput(1))
    return {maxima};
  const Tensor taps(node, viewTaps(node, Function::Max, x, slides));
  const Tensor offsets(node, viewTaps(node, Function::Min,
                                      Tensor::iota(node, rowMajor(x.shape()), x.shape()), slides));
  const Tensor isMaximum = attains(taps, maxima.unsqueeze(x.rank(), std::ssize(slides)));
  Tensor first(node,
               reduceTaps(node, Function::Min, where(isMaximum, offsets, kMaxExtent), slides));
  if (node.flag("storage_order"))
    first = toColumnMajor(first, x.shape());
  return {maxima, first.cast(ElementType::I64)};
}

Results importLpPool(Node &node) {
  return lpNorm(node, node.input(0), [&](Value powers) {
    return pool(node, Function::Add, powers, readPoolSlides(node));
  });
}

/// The divisor is the same pool over ones. It never counts what ceil_mode adds past the padding.
Results importAveragePool(Node &node) {
  const Value x = node.input(0);
  const SmallVector<Slide> slides = readPoolSlides(node);
  Value divisor = node.scalar(x, 1);
  for (auto [axis, original] : llvm::enumerate(slides)) {
    Slide slide = original;
    if (node.flag("count_include_pad")) {
      slide.length += slide.padBefore + slide.padAfter;
      slide.padBefore = 0;
      slide.mostOverhang = node.flag("ceil_mode") ? slide.overhang() : 0;
    }
    Value taps = node.scalar(x, static_cast<double>(slide.size.constantPart()));
    if (maximum(slide.padBefore, slide.mostOverhang).range().high > 0) {
      const Value ones = node.broadcast(node.scalar(x, 1), {slide.length});
      taps = alignAt(node, pool(node, Function::Add, ones, slide), axis, std::ssize(slides));
    }
    divisor = node.apply(Function::Mul, divisor, taps);
  }
  return node.apply(Function::Div, pool(node, Function::Add, x, slides), divisor);
}

constexpr Importer kImporters[] = {
    {"AveragePool", importAveragePool},
    {"Conv", importConv},
    {"LpPool", importLpPool},
    {"MaxPool", importMaxPool, "Of equal maxima, the index is that of the first"},
};

} // namespace

Extents listOrDefault(Node &node, StringRef attribute, size_t length, int64_t least) {
  Extents values = node.integers(attribute);
  if (values.empty())
    values.resize(length, least);
  if (values.size() != length ||
      llvm::any_of(values, [&](int64_t value) { return value < least || value > kMaxExtent; }))
    refuse("its {0} must be {1} numbers of at least {2}", attribute, length, least);
  return values;
}

Value sumWindows(const Node &node, Value x) {
  Node overX = node.withInputs({x});
  return pool(overX, Function::Add, x, readPoolSlides(overX));
}

Value readFilter(Node &node) {
  const ArrayRef<Expr> filter = nn::shapeOf(node.input(1));
  Shape stated = toShape(node.integers("kernel_shape"));
  if (stated.empty() || filter.size() < 2)
    return node.input(1);
  stated.insert(stated.begin(), filter.begin(), filter.begin() + 2);
  const Value conformed = node.conform(node.input(1), stated);
  if (nn::shapeOf(conformed) != stated)
    refuse("its kernel_shape is not that of its filter {0}", toString(filter));
  return conformed;
}

Value addChannelBias(Node &node, Value x, size_t position) {
  if (!node.optionalInput(position))
    return x;
  const Value bias = node.requireShape("bias", node.input(position), {nn::shapeOf(x)[1]});
  return node.apply(Function::Add, x, alignAt(node, bias, 1, nn::rankOf(x)));
}

Value withChannelsFirst(Node &node, Value x, function_ref<Value(Value)> compute) {
  const int64_t rank = nn::rankOf(x);
  if (rank < 3)
    return compute(x);
  Extents order = otherAxes(rank - 1, {});
  order.insert(order.begin() + 1, rank - 1);
  return node.transpose(compute(node.transpose(x, order)), invertPermutation(order));
}

ArrayRef<Importer> convAndPoolImporters() { return kImporters; }

} // namespace vkmlc
