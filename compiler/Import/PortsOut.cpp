#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Ports.h"

using namespace mlir;

namespace vkmlc {
namespace {

using Fit = ImageForm::Fit;

/// Each channel of each pixel in a part of an output's image.
Sites sitesOf(const Image &image, const Window &part, const Expr &channelCount) {
  Sites sites({part.size[0], part.size[1], channelCount}, Expr::coordinate(0), Expr::coordinate(1));
  for (const size_t side : {0, 1}) {
    sites.at[side] += part.offsets[side];
    if (image.form.video && part.size[side] != image.size[side])
      sites.at[side] = clamp(sites.at[side], 0, image.size[side] - 1);
  }
  return sites;
}

} // namespace

Ports::Output Ports::prepare(const std::string &name, size_t number, Value value) const {
  nn::Builder builder = builderAt(name, "graph output");
  Output output{name, number, value, nn::shapeOf(value), {}, findImage(name)};
  const bool isState = llvm::is_contained(llvm::make_second_range(states), name);
  for (const Picture &picture : pictures)
    for (auto [position, side] : llvm::enumerate(picture.sides)) {
      const std::optional<Extension> &extension = side.outputs[number];
      const Expr given = givenLength(picture, position), padded = side.pad(given);
      if (!extension || (!tiles && (isState || padded == given)))
        continue;
      output.axes[position] = extension->axis;
      output.shape[extension->axis] =
          isState ? side.lengthOf(*extension, padded) : side.croppedLengthOf(*extension, given);
    }
  if (tiling && isState && isNarrowFloat(nn::elementTypeOf(value)))
    output.value = builder.cast(value, ElementType::F32);
  if (!output.form)
    return output;
  asImage(name, [&] {
    ImageForm form = *output.form;
    const PictureAxes axes(output.shape, form);
    if (tiles && output.axes != std::array{axes.row, axes.row + 1})
      refuse("its rows and columns are not those of the input, so it cannot be written in tiles");
    form.hasChannelsLast = axes.channel > axes.row;
    output.value = Image::toPlanes(builder, value, form);
    output.shape = {nn::shapeOf(output.value)[0], output.shape[axes.row],
                    output.shape[axes.row + 1]};
    output.axes = {1, 2};
    output.source = findSource(output);
  });
  return output;
}

void Ports::stackTiles(Flow &flow, MutableArrayRef<Output> outputs) {
  SmallVector<Value> yielded;
  SmallVector<Type> types;
  for (const Output &output : outputs) {
    Shape shape = nn::shapeOf(yielded.emplace_back(output.value));
    shape.insert(shape.begin(), tiles->count());
    types.push_back(nn::typeOf(output.value).withShape(shape));
  }
  loop->close();
  auto op = ops.create<nn::LoopOp>(builderAt(tiling->picture.input, "graph input").getLocation(),
                                   types, tileStep, tiles->count() - tileStep - 1, ValueRange());
  loop->become(op.getRegion(), yielded);
  for (auto [output, stack] : llvm::zip_equal(outputs, op.getResults()))
    output.value = stack;
}

Window Ports::windowOf(const Output &output, const Shape &size) {
  if (!tiles)
    return {{0, 0}, size};
  if (!stacksTiles)
    return tiles->partOf(output.number, size);
  const auto [count, band] = tiles->bandOf(size, lastStep);
  repeatCount = maximum(repeatCount, count);
  return band;
}

Value Ports::sample(nn::Builder builder, const Output &output, Sites sites, double fill,
                    function_ref<Index(const Expr &, const Expr &)> indexAt) const {
  if (stacksTiles)
    tiles->locateInStack(sites, output.number, nn::elementTypeOf(output.value) == ElementType::F32);
  else if (tiles)
    tiles->locateInWindow(sites, output.number);
  auto read = [&](const Shape &shape, const Sites::Position &at) {
    Index index = indexAt(at[0], at[1]);
    if (stacksTiles)
      index.insert(index.begin(), at[2]);
    return builder.view(output.value, shape, index);
  };
  return sites.sum(builder, read, fill);
}

void Ports::addResult(const std::string &name, Value value, const Shape &whole,
                      const Shape &offsets, const nn::Pixels *pixels) {
  MLIRContext *context = ops.getContext();
  NamedAttrList attrs;
  attrs.set(nn::kNameAttr, ops.getStringAttr(name));
  if (pixels)
    attrs.set(nn::kImageAttr, pixels->toAttribute(context));
  if (whole != nn::shapeOf(value)) {
    attrs.set(nn::kWholeAttr, nn::ExprsAttr::get(context, whole));
    attrs.set(nn::kOffsetsAttr, nn::ExprsAttr::get(context, offsets));
  }
  // The runtime checks a plane, with its gaps.
  if (tiles && !(pixels && pixels->gap))
    builderAt(name, "graph output")
        .requireNonNegative(kMaxExtent -
                                product(whole) *
                                    (pixels ? 1 : info(nn::elementTypeOf(value)).byteCount / 4),
                            "output " + quote(name) + " must have fewer than 2^31 words");
  results.push_back(value);
  (void)function.insertResult(function.getNumResults(), value.getType(),
                              attrs.getDictionary(context));
}

void Ports::writeTensor(const Output &output) {
  nn::Builder builder = builderAt(output.name, "graph output").withoutRules();
  const Index d = coordinates(std::ssize(output.shape));
  Shape shape = output.shape, offsets(shape.size());
  if (!tiles)
    return addResult(output.name, builder.view(output.value, shape, d), shape, offsets, nullptr);
  if (info(nn::elementTypeOf(output.value)).byteCount < 4)
    throw Refusal("output " + quote(output.name) +
                      " has elements of fewer than 32 bits, which tiles cannot write",
                  "make it an image with --image, or cast it to float32 in the model");
  const auto [row, column] = output.axes;
  const Window window = windowOf(output, output.tensorSize());
  for (auto [axis, offset, length] : llvm::zip_equal(output.axes, window.offsets, window.size)) {
    offsets[axis] = offset;
    shape[axis] = length;
  }
  const Value part =
      sample(builder, output, {shape, d[row] + offsets[row], d[column] + offsets[column]}, 0,
             [&](const Expr &down, const Expr &across) {
               Index index = d;
               index[row] = down;
               index[column] = across;
               return index;
             });
  addResult(output.name, part, output.shape, offsets, nullptr);
}

/// First comes an image with the output's symbolic size, then one that the output grows with, and
/// then the one most like it in its fit and its tensor's size.
const Ports::Input *Ports::findSource(const Output &output) const {
  auto likeness = [&](const Input &input) {
    if (!input.image)
      return std::array<bool, 6>{};
    const bool grows = llvm::any_of(pictures, [&](const Picture &picture) {
      return picture.sides[0].inputs.contains(input.name) &&
             picture.sides[0].outputs[output.number];
    });
    const Fit fit = input.image->form.fit, own = output.form->fit;
    const Shape size = input.tensorSize();
    const bool isAsLarge = size == output.tensorSize();
    return std::array{true,       isAsLarge && !isStatic(size),
                      grows,      std::min(fit, own) >= Fit::Letterbox,
                      fit == own, isAsLarge};
  };
  const auto found = std::ranges::max_element(inputs, {}, likeness);
  return found != inputs.end() && found->image ? &*found : nullptr;
}

/// From an output's tensor to its source's. A model that trims its border has not stretched the
/// rest.
Scaling Ports::scalingOf(const Output &output, size_t number) const {
  const Input &input = *output.source;
  const Expr &source = input.shape[input.rowAxis + number], &target = output.shape[1 + number];
  for (const Picture &picture : pictures) {
    const Side &side = picture.sides[number];
    const std::optional<Extension> &extension = side.outputs[output.number];
    if (picture.input != input.name || !extension)
      continue;
    const int64_t common = std::gcd(side.stride, extension->step), step = side.stride / common;
    const Expr margin = floorDiv(ceilDiv(source * extension->step, side.stride) - target, 2);
    return {step,  extension->step / common, maximum(margin, 0) * step * 2, 0, source - 1, source,
            target};
  }
  return Scaling::centred(source, target, target);
}

/// Moves sites in an output's image to where they lie in its source.
void Ports::traceBack(const Output &output, const Image &image, Sites &sites) const {
  const Input &input = *output.source;
  const Image &source = *input.image;
  const Shape before = input.tensorSize(), after = output.tensorSize();
  const bool isStretched = std::max(source.form.fit, image.form.fit) == Fit::Stretch;
  const nn::Builder builder = builderAt(output.name, "graph output");
  for (const size_t side : {0, 1}) {
    if (isStretched || output.undoesFit()) {
      sites.resample(builder, side, Scaling::fitted(source.size, image.size, side, Fit::Stretch),
                     isResized(&image.form) ? image.form.filter : source.form.filter);
      continue;
    }
    if (isResized(&image.form))
      sites.resample(builder, side, Scaling::fitted(after, image.size, side, image.form.fit),
                     image.form.filter);
    sites.resample(builder, side, scalingOf(output, side), ImageForm::Filter::Linear);
    if (isResized(&source.form))
      sites.resample(builder, side, Scaling::fitted(source.size, before, side, source.form.fit),
                     source.form.filter);
  }
}

/// Where a part of an output's image lies in the model's result.
Sites Ports::fitSites(const Output &output, const Image &image, const Window &part) const {
  const nn::Builder builder = builderAt(output.name, "graph output");
  const Shape own = output.tensorSize();
  Sites sites = sitesOf(image, part, output.shape[0]);
  for (const size_t side : {0, 1}) {
    if (output.undoesFit()) {
      const Image &source = *output.source->image;
      sites.resample(builder, side,
                     Scaling::undoing(source.size, output.source->tensorSize(), side,
                                      source.form.fit, own[side], image.size[side]),
                     image.form.filter);
    } else if (isResized(&image.form)) {
      sites.resample(builder, side, Scaling::fitted(own, image.size, side, image.form.fit),
                     image.form.filter);
    }
  }
  return sites;
}

/// Null if there is none to pass. A matte or a depth map of a picture is no longer that picture.
Value Ports::passAlpha(const Output &output, const Image &image, const Window &window) const {
  const int64_t channelCount = output.shape[0].constantPart();
  const Input *input = output.source;
  if (image.form.isOpaque || !image.hasAlphaBeside(channelCount) || !input ||
      !input->image->hasAlphaBeside(input->image->channelCount) ||
      channelCount < input->image->channelCount)
    return {};
  Sites sites(window.size, Expr::coordinate(0) + window.offsets[0],
              Expr::coordinate(1) + window.offsets[1]);
  traceBack(output, image, sites);
  return input->image->readAlpha(builderAt(output.name, "graph output").withoutRules(),
                                 input->arguments[0], sites);
}

/// The colour that passes around a model of luma; null if there is none.
Value Ports::passTint(const Output &output, const Image &image, const Window &part) const {
  const Input *input = output.source;
  if (!input || !input->image->hasColourBeside(input->image->channelCount) ||
      !image.hasColourBeside(output.shape[0].constantPart()))
    return {};
  Sites sites = sitesOf(image, part, 3);
  traceBack(output, image, sites);
  nn::Builder builder = builderAt(output.name, "graph output").withoutRules();
  const Value tint = input->image->readTint(builder, input->arguments, sites);
  if (!output.undoesFit())
    return tint;
  // What a crop has left out is filled with grey.
  auto one = [&](const Shape &shape, const Sites::Position &) {
    return builder.iota(1, shape, ElementType::F32);
  };
  return builder.apply(Function::Mul, tint, fitSites(output, image, part).sum(builder, one));
}

void Ports::writeImage(const Output &output) {
  ImageForm form = *output.form;
  // A video comes out as it went in.
  if (const ImageForm *given = output.source ? &output.source->image->form : nullptr;
      form.video && given && given->video && given->video->family == form.video->family) {
    form.matrix = form.matrix ? form.matrix : given->matrix;
    form.isFullRange = form.isFullRange ? form.isFullRange : given->isFullRange;
    form.chroma = form.chroma ? form.chroma : given->chroma;
  }
  const Shape size =
      outputSizes.contains(output.name) ? outputSizes.at(output.name) : output.tensorSize();
  if (form.size && !isResized(&form))
    throw Refusal("only an output that is resized takes a size", "add `resize` to its options");
  if (product(size).anyLeaf([&](const Atom &leaf) {
        return llvm::none_of(givenSizes,
                             [&](auto &given) { return given.dependsOn(leaf.toExpr()); });
      }))
    throw Refusal("only a run decides its size", "add `resize` to its options");

  const Image image(output.name, form, size, true);
  const nn::Builder builder = builderAt(output.name, "graph output").withoutRules();
  auto pixelsIn = [&](const Window &part) {
    return sample(builder, output, fitSites(output, image, part), form.fill.value_or(0),
                  [](const Expr &row, const Expr &column) {
                    return Index{Expr::coordinate(2), row, column};
                  });
  };
  auto tintIn = [&](const Window &part) { return passTint(output, image, part); };
  const Window window = windowOf(output, size);
  const auto parts =
      image.write(builder, window, pixelsIn, tintIn, passAlpha(output, image, window));
  for (auto [plane, part] : llvm::zip_equal(image.planes, parts))
    addResult(plane.name, part.first, {plane.pixels.size[0], pitchOf(plane.pixels)}, part.second,
              &plane.pixels);
}

/// Declared output shapes are often wrong, so they are not read.
void Ports::write(Flow &flow, const onnx::GraphProto &graph, const Items &items) {
  if (graph.output().empty())
    refuse("the graph has no output");
  std::vector<Output> outputs;
  for (auto [number, output, item] : llvm::enumerate(graph.output(), items)) {
    if (!item.tensor)
      throw Refusal("output " + quote(output.name()) + " is not a tensor",
                    "a pack gives only tensors; join a sequence with ConcatFromSequence");
    outputs.push_back(prepare(output.name(), number, item.tensor));
  }
  if (stacksTiles)
    stackTiles(flow, outputs);
  for (const Output &output : outputs)
    if (output.form)
      asImage(output.name, [&] { writeImage(output); });
    else
      writeTensor(output);
  if (tiles)
    function->setAttr(nn::kRepeatsAttr,
                      nn::ExprsAttr::get(ops.getContext(), {lastStep, repeatCount}));
  ops.create<func::ReturnOp>(ops.getUnknownLoc(), results);
}

} // namespace vkmlc
