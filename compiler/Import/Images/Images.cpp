#include "compiler/Import/Images/Images.h"

#include "compiler/Import/Onnx/Node.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;
using Order = ImageForm::Order;
using Format = ImageForm::Format;

/// The grey that YOLO's letterboxes have.
constexpr double kUsualFill = 114.0 / 255;

int64_t countChannels(Order order) {
  return order >= Order::Gray ? 1 : order >= Order::Rgba ? 4 : 3;
}

/// The place in a pixel of one of the tensor's channels.
Expr placeOf(Order order, const Expr &channel) {
  return order == Order::Bgr ? 2 - channel : order == Order::Bgra ? mod(6 - channel, 4) : channel;
}

/// A tensor as one picture of planes, [channels, height, width], and the scale of its values.
class Picture {
public:
  Picture(nn::Builder &builder, Shape tensorShape, ElementType type, const ImageForm &form)
      : builder(builder), form(form), axes(tensorShape, form), shape(std::move(tensorShape)),
        scale(form.scale.value_or(isFloat(type) ? 1 : 255)) {
    const Expr given = axes.channel ? shape[*axes.channel] : 1;
    order = form.order.value_or(given == 1 ? Order::Gray : given == 4 ? Order::Rgba : Order::Rgb);
    channelCount = countChannels(order);
    if (!mayBeEqual(given, channelCount))
      refuse("it has {0} channels, but that order has {1}", given.plain(), channelCount);
    if (type == Bool)
      refuse("its elements are bool");
    for (auto [axis, size] : llvm::enumerate(shape)) {
      if (std::cmp_equal(axis, axes.row) || std::cmp_equal(axis, axes.row + 1)) {
        builder.requireNonNegative(size - 1, "an image must not be empty");
        continue;
      }
      const int64_t wanted = axes.channel == int64_t(axis) ? channelCount : 1;
      if (!mayBeEqual(size, wanted))
        refuse("it is a batch of {0}, but must hold one image", size.plain());
      builder.requireEqual(size, wanted);
      size = wanted;
    }
  }

  Shape planesOf(const Shape &size) const { return {channelCount, size[0], size[1]}; }
  Shape size() const { return axes.sizeIn(shape); }

  Value toPlanes(Value tensor) {
    tensor = builder.conform(tensor, shape);
    if (axes.channel <= axes.row)
      return builder.reshape(tensor, planesOf(size()));
    return builder.transpose(builder.reshape(tensor, {size()[0], size()[1], channelCount}),
                             {2, 0, 1});
  }

  Value fromPlanes(Value planes) {
    return builder.reshape(axes.channel > axes.row ? builder.transpose(planes, {1, 2, 0}) : planes,
                           shape);
  }

  Value normalise(Value pixels) {
    return apply(Div, apply(Sub, apply(Mul, pixels, {scale}), form.mean), form.deviation);
  }

  Value denormalise(Value elements) {
    return apply(Div, apply(Add, apply(Mul, elements, form.deviation), form.mean), {scale});
  }

  Order order = Order::Rgb;
  int64_t channelCount = 0;

private:
  Value apply(Function function, Value planes, ArrayRef<double> numbers) {
    if (numbers.size() != 1 && std::ssize(numbers) != channelCount)
      refuse("it has {0} channels, but a mean or a deviation has {1}", channelCount,
             numbers.size());
    const double neutral = function == Mul || function == Div ? 1 : 0;
    if (llvm::all_equal(numbers))
      return numbers[0] == neutral ? planes : builder.apply(function, planes, numbers[0]);
    nn::HostTensor table(F32, {channelCount, 1, 1});
    for (const int64_t channel : llvm::seq(channelCount))
      table.set(channel, {.real = numbers[channel]});
    return builder.apply(function, planes, builder.constant(table));
  }

  nn::Builder &builder;
  const ImageForm &form;
  PictureAxes axes;
  Shape shape;
  double scale;
};

Value limit(nn::Builder &builder, Value value, double low, double high) {
  return builder.apply(Min, builder.apply(Max, value, low), high);
}

/// A sum over the channels puts each in its place, and lets the work before it into its kernel.
Value joinChannels(nn::Builder &builder, Value bits, const Picture &picture, int64_t opaque) {
  const ElementType word = nn::elementTypeOf(bits);
  auto unit = [&](int64_t place) { return int64_t{1} << place * info(word).bitCount / 4; };
  nn::HostTensor units(word, {picture.channelCount, 1, 1});
  for (const int64_t channel : llvm::seq(picture.channelCount))
    units.set(channel, {.integer = picture.order == Order::Gray
                                       ? unit(0) + unit(1) + unit(2)
                                       : unit(placeOf(picture.order, channel).constantPart())});
  const Value colour = builder.reduce(Add, builder.apply(Mul, bits, builder.constant(units)), 0);
  if (picture.channelCount == 4)
    return colour;
  return builder.apply(Add, colour, builder.splat(word, {}, {.integer = opaque * unit(3)}));
}

} // namespace

PictureAxes::PictureAxes(const Shape &shape, const ImageForm &form) {
  const int64_t rank = std::ssize(shape);
  if (rank < 2)
    refuse("it has shape {0}, which is not an image's", toString(shape));
  if (rank == 2)
    return;
  auto mayBeChannels = [&](const Expr &size) {
    return form.order ? size == countChannels(*form.order) : size == 1 || size == 3 || size == 4;
  };
  const bool mayBeLast = mayBeChannels(shape.back());
  if (!form.hasChannelsLast && mayBeLast && mayBeChannels(shape[rank - 3]))
    throw Refusal("shape " + toString(shape) + " could have its channels first or last",
                  "say which: --image NAME=nchw or --image NAME=nhwc");
  const bool isLast = form.hasChannelsLast.value_or(mayBeLast);
  row = isLast ? rank - 3 : rank - 2;
  channel = isLast ? rank - 1 : rank - 3;
}

Value readImage(nn::Builder builder, Value pixels, const Shape &shape, ElementType type,
                const ImageForm &form) {
  if (form.format)
    refuse("only an output has a format; an input takes any that gives floats");
  Picture picture(builder, shape, type, form);
  const Index d = coordinates(3);
  auto planesFrom = [&](const Expr &place) {
    return builder.view(pixels, picture.planesOf(nn::shapeOf(pixels)), {d[1], d[2], place});
  };
  Value planes;
  if (picture.order == Order::Gray) {
    // The luma of BT.601, as OpenCV and Pillow take it.
    for (const auto [place, share] : {std::pair(0, 0.299), {1, 0.587}, {2, 0.114}}) {
      const Value part = builder.apply(Mul, planesFrom(place), share);
      planes = planes ? builder.apply(Add, planes, part) : part;
    }
  } else {
    planes = planesFrom(placeOf(picture.order, d[0]));
  }
  planes = picture.normalise(
      fitPicture(builder, planes, picture.size(), form, form.fill.value_or(kUsualFill)));
  if (!isFloat(type))
    planes = builder.apply(Round, planes);
  if (type == U8 || type == I8)
    planes = limit(builder, planes, type == U8 ? 0 : -128, type == U8 ? 255 : 127);
  return builder.conform(picture.fromPlanes(builder.cast(planes, type)), shape);
}

Value writeImage(nn::Builder builder, Value tensor, const Shape &size, const ImageForm &form) {
  Picture picture(builder, nn::shapeOf(tensor), nn::elementTypeOf(tensor), form);
  const Value planes =
      fitPicture(builder, picture.denormalise(builder.cast(picture.toPlanes(tensor), F32)), size,
                 form, form.fill.value_or(0));
  if (form.format == Format::R32Float) {
    if (picture.channelCount != 1)
      refuse("r32f has one channel, and it has {0}", picture.channelCount);
    return builder.reshape(planes, size);
  }
  if (form.format == Format::Rgba16Float)
    return joinChannels(builder, builder.cast(builder.cast(planes, F16), U64, BitCast), picture,
                        /*opaque=*/0x3C00);
  const Value steps = builder.apply(Round, builder.apply(Mul, limit(builder, planes, 0, 1), 255));
  return joinChannels(builder, builder.cast(steps, U32), picture, /*opaque=*/255);
}

} // namespace vkmlc
