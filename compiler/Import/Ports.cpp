#include "compiler/Import/Ports.h"

#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/State.h"
#include "dialects/NN/Locations.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace vkmlc {

void Ports::asImage(const std::string &name, function_ref<void()> work) {
  const std::string subject = quote(name) + " cannot be that image: ";
  try {
    work();
  } catch (const Refusal &refusal) {
    throw Refusal(subject + refusal.what(), refusal.problems[0].wayOut);
  } catch (const std::runtime_error &error) {
    throw Refusal(subject + error.what());
  }
}

nn::Builder Ports::builderAt(const std::string &name, const char *kind) const {
  return {ops, nn::nodeLocation(ops.getContext(), {name, kind}), 0, &rules};
}

const ImageForm *Ports::findImage(const std::string &name) const {
  const auto found = bindings.images.find(name);
  return found != bindings.images.end() ? &found->second : nullptr;
}

Shape Ports::newImageSize(const std::string &name, const ImageForm *form) {
  if (form && form->size)
    return *form->size;
  Shape size;
  for (const char *side : {".height", ".width"})
    size.push_back(facts.apply(Expr::symbol(name + side, kImageSides)));
  givenSizes.append(size);
  return size;
}

const Expr &Ports::givenLength(const Picture &picture, size_t side) const {
  return std::ranges::find(inputs, picture.input, &Input::name)
      ->shape[picture.sides[side].inputs.at(picture.input).axis];
}

void Ports::sizeImage(Input &input) {
  const ImageForm *form = findImage(input.name);
  const bool isFreed = tiling && tiling->freesSize && tiling->picture.input == input.name;
  if (!form && !isFreed)
    return;
  const PictureAxes axes(input.shape, form ? *form : ImageForm());
  const Shape own = axes.sizeIn(input.shape);
  input.rowAxis = axes.row;
  if (isResized(form) && !isStatic(own))
    throw Refusal("it would be resized to " + toString(own) + ", which is not fixed",
                  "fix that size with --shape or --dim");
  if (isResized(form) || !(isFreed || form->size))
    return;
  const Shape size = newImageSize(input.name, form);
  if (!tiling && !llvm::all_of_zip(own, size, mayBeEqual))
    throw Refusal("the model takes only the size " + toString(own),
                  "add `resize` to its options, or give --tile-overlap for tiles of that size");
  llvm::copy(size, &input.shape[axes.row]);
}

/// A state has the size that padding makes, and any other input the size that the picture has.
void Ports::followPictures() {
  for (const Picture &picture : pictures)
    for (auto [number, side] : llvm::enumerate(picture.sides)) {
      const Expr given = givenLength(picture, number), padded = side.pad(given);
      for (Input &input : inputs)
        if (const auto found = side.inputs.find(input.name);
            found != side.inputs.end() && (tiling || padded != given))
          input.shape[found->second.axis] = states.contains(input.name)
                                                ? side.lengthOf(found->second, padded)
                                                : side.croppedLengthOf(found->second, given);
    }
}

Value Ports::addArgument(const std::string &name, Type type, const nn::Pixels *pixels) {
  NamedAttrList attrs;
  attrs.set(nn::kNameAttr, ops.getStringAttr(name));
  if (pixels)
    attrs.set(nn::kImageAttr, pixels->toAttribute(ops.getContext()));
  const unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, type, attrs.getDictionary(ops.getContext()),
                                builderAt(name, "graph input").getLocation());
  return function.getArgument(position);
}

void Ports::addArguments(Input &input) {
  const ImageForm *form = findImage(input.name);
  if (!form) {
    // Tiles write whole words.
    const bool isWidened = tiling && states.contains(input.name) && isNarrowFloat(input.type);
    const auto type = nn::TensorType::get(ops.getContext(), input.shape,
                                          isWidened ? ElementType::F32 : input.type);
    input.arguments = {addArgument(input.name, type, nullptr)};
    return;
  }
  const Shape size = isResized(form) ? newImageSize(input.name, form) : input.tensorSize();
  for (const auto &[name, pixels] : input.image.emplace(input.name, *form, size, false).planes)
    input.arguments.push_back(addArgument(name, argumentTypeOf(ops.getContext(), pixels), &pixels));
}

Shape Ports::declare(std::vector<GraphInput> declared, const onnx::GraphProto &graph) {
  states = findStates(graph, bindings.states);
  auto forEachGiven = [&](function_ref<void(Input &)> work) {
    for (Input &input : inputs)
      if (!input.constant && findImage(input.name))
        asImage(input.name, [&] { work(input); });
      else if (!input.constant)
        work(input);
  };
  for (GraphInput &given : declared)
    for (Expr &size : inputs.emplace_back(std::move(given)).shape)
      size = facts.apply(size);
  forEachGiven([&](Input &input) { sizeImage(input); });
  followPictures();
  std::set<std::string> names;
  forEachGiven([&](Input &input) {
    names.insert(input.name);
    givenSizes.append(input.shape);
    addArguments(input);
  });
  stacksTiles = tiling && tiling->overlap;
  for (const onnx::ValueInfoProto &output : graph.output()) {
    const ImageForm *form = findImage(output.name());
    stacksTiles |= tiling && form && (isResized(form) || form->video);
    if (names.insert(output.name()).second && isResized(form))
      outputSizes[output.name()] = newImageSize(output.name(), form);
  }
  for (const std::string &name : llvm::make_first_range(bindings.images))
    if (!names.contains(name))
      throw Refusal("the model has no input or output named " + quote(name),
                    "it has " + llvm::join(llvm::map_to_vector(names, quote), ", "));
  return givenSizes;
}

void Ports::startTiles(Flow &flow) {
  const Picture &picture = tiling->picture;
  tiles.emplace(*tiling, Shape{picture.sides[0].pad(givenLength(picture, 0)),
                               picture.sides[1].pad(givenLength(picture, 1))});
  if (tiles->count() == 1) {
    stacksTiles = false;
    return tiles.reset();
  }
  const Location location = builderAt(picture.input, "graph input").getLocation();
  lastStep = tileStep =
      flow.newSymbol(location, "tile", {0, std::min(tiles->count().range().high, kMaxExtent)});
  tiles->follow(tileStep);
  if (!stacksTiles) {
    repeatCount = tiles->count();
    return;
  }
  lastStep = flow.newSymbol(location, "band");
  flow.certainBlock = &loop.emplace(flow, tileStep).block();
}

Value Ports::read(Input &input) {
  nn::Builder builder = builderAt(input.name, "graph input");
  if (input.constant)
    return builder.constant(*input.constant);
  Shape shape = input.shape;
  Index map = coordinates(std::ssize(shape));
  for (const Picture &picture : pictures)
    for (auto [number, side] : llvm::enumerate(picture.sides)) {
      const auto found = side.inputs.find(input.name);
      const Expr given = givenLength(picture, number), padded = side.pad(given);
      if (found == side.inputs.end() || (!tiles && padded == given))
        continue;
      const int64_t axis = found->second.axis;
      const Expr whole = side.lengthOf(found->second, padded);
      const auto [start, length] =
          tiles ? tiles->rangeOf(number, found->second) : std::pair(Expr(0), whole);
      map[axis] += start;
      if (whole != shape[axis])
        map[axis] = minimum(map[axis], shape[axis] - 1);
      shape[axis] = length;
    }
  if (!input.image)
    return builder.cast(builder.view(input.arguments[0], shape, map), input.type);

  Image &image = *input.image;
  auto place = [&](Sites &sites) {
    const Shape fitted = input.tensorSize();
    for (const size_t side : {0, 1}) {
      sites.at[side] = map[input.rowAxis + side].at(Index(shape.size(), sites.at[side]));
      if (isResized(&image.form))
        sites.resample(builder, side, Scaling::fitted(image.size, fitted, side, image.form.fit),
                       image.form.filter);
    }
  };
  Value tensor;
  asImage(input.name, [&] {
    for (const Expr &length : image.size)
      builder.requireNonNegative(length - 1, "an image must not be empty");
    // A window's sizes may make its channels look like a side.
    image.form.hasChannelsLast = shape.size() > 2 && input.rowAxis + 3 == std::ssize(shape);
    tensor = image.read(builder, input.arguments, shape, input.type, place);
  });
  return tensor;
}

llvm::StringMap<Item> Ports::read(Flow &flow) {
  if (tiling)
    startTiles(flow);
  llvm::StringMap<Item> items;
  for (Input &input : inputs)
    items[input.name] = read(input);
  return items;
}

} // namespace vkmlc
