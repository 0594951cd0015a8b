#include "compiler/Import/Ports.h"

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Images/Images.h"
#include "compiler/Import/Onnx/Node.h"
#include "dialects/NN/Locations.h"

using namespace mlir;

#include "llvm/ADT/StringExtras.h"

namespace vkmlc {
namespace {

template <typename Work>
auto asImage(const std::string &name, Work work) {
  auto subject = [&] { return quote(name) + " cannot be that image: "; };
  try {
    return work();
  } catch (const Refusal &refusal) {
    throw Refusal(subject() + refusal.what(), refusal.problems[0].wayOut);
  } catch (const std::runtime_error &error) {
    throw Refusal(subject() + error.what());
  }
}

bool isResized(const ImageForm *image) { return image && image->fit != ImageForm::Fit::Exact; }

} // namespace

nn::Builder Ports::builderAt(const std::string &name, const char *kind) const {
  return {ops, nn::nodeLocation(ops.getContext(), {name, kind}), 0, &rules};
}

const ImageForm *Ports::findImage(const std::string &name) const {
  const auto found = images.find(name);
  return found != images.end() ? &found->second : nullptr;
}

Shape Ports::newImageSize(const std::string &name) {
  if (tiling)
    refuse("an image that is resized cannot be cut into tiles");
  Shape size;
  for (const char *side : {".height", ".width"})
    size.push_back(facts.apply(Expr::symbol(name + side, kImageSides)));
  givenSizes.append(size);
  return size;
}

void Ports::declare(Input &input) {
  const Location location = builderAt(input.name, "graph input").getLocation();
  NamedAttrList attrs;
  attrs.set(nn::kNameAttr, ops.getStringAttr(input.name));
  auto type = nn::TensorType::get(ops.getContext(), input.shape, input.type);
  const ImageForm *image = findImage(input.name);
  if (image) {
    Shape size = asImage(input.name, [&] {
      Shape own = PictureAxes(input.shape, *image).sizeIn(input.shape);
      if (isResized(image) && !isStatic(own))
        throw Refusal("it would be resized to " + toString(own) + ", which is not fixed",
                      "fix that size with --shape or --dim");
      return isResized(image) ? newImageSize(input.name) : own;
    });
    size.emplace_back(4);
    type = nn::TensorType::get(ops.getContext(), size, ElementType::F32);
    attrs.set(nn::kImageAttr, ops.getUnitAttr());
  }
  const unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, type, attrs.getDictionary(ops.getContext()), location);
  input.value = function.getArgument(position);
}

Shape Ports::declare(std::vector<GraphInput> declared, const onnx::GraphProto &graph) {
  std::set<std::string> names;
  for (GraphInput &given : declared) {
    Input &input = inputs.emplace_back(std::move(given));
    for (Expr &size : input.shape)
      givenSizes.push_back(size = facts.apply(size));
    if (!input.constant) {
      names.insert(input.name);
      declare(input);
    }
  }
  for (const onnx::ValueInfoProto &output : graph.output())
    if (names.insert(output.name()).second && isResized(findImage(output.name())))
      outputSizes[output.name()] =
          asImage(output.name(), [&] { return newImageSize(output.name()); });
  for (const std::string &name : llvm::make_first_range(images))
    if (!names.contains(name))
      throw Refusal("the model has no input or output named " + quote(name),
                    "it has " + llvm::join(llvm::map_to_vector(names, quote), ", "));
  return givenSizes;
}

void Ports::cutIntoTiles(Flow &flow) {
  for (Input &input : inputs) {
    const auto rowAxis = tiling->rowAxes.find(input.name);
    if (rowAxis == tiling->rowAxes.end())
      continue;
    const nn::Builder builder = builderAt(input.name, "graph input");
    if (!tiles) {
      tiles.emplace(*tiling, select(input.shape, {rowAxis->second, rowAxis->second + 1}));
      if (tiles->count() == 1)
        return tiles.reset();
      const Expr step = flow.newSymbol(builder.getLocation(), "tile",
                                       {0, std::min(tiles->count().range().high, kMaxExtent)});
      tiles->follow(step);
      function->setAttr(nn::kRepeatsAttr,
                        nn::ExprsAttr::get(ops.getContext(), {step, tiles->count()}));
    }
    input.value = tiles->rangeOf(builder, input.value, rowAxis->second);
  }
}

llvm::StringMap<Item> Ports::read(Flow &flow) {
  for (Input &input : inputs) {
    nn::Builder builder = builderAt(input.name, "graph input");
    if (input.constant)
      input.value = builder.constant(*input.constant);
    else if (const ImageForm *image = findImage(input.name))
      input.value = asImage(input.name, [&] {
        return readImage(builder, input.value, input.shape, input.type, *image);
      });
  }
  if (tiling)
    cutIntoTiles(flow);
  llvm::StringMap<Item> items;
  for (const Input &input : inputs)
    items[input.name] = input.value;
  return items;
}

Value Ports::writeOutput(const std::string &name, Value value, NamedAttrList &attrs) {
  nn::Builder builder = builderAt(name, "graph output");
  Tiles::Part part = tiles ? tiles->partOf(builder, value, function.getNumResults())
                           : Tiles::Part{value, nn::shapeOf(value), Shape(nn::rankOf(value))};
  if (const ImageForm *image = findImage(name)) {
    asImage(name, [&] {
      ImageForm form = *image;
      const PictureAxes axes(part.whole, form);
      form.hasChannelsLast = axes.channel > axes.row;
      const auto resized = outputSizes.find(name);
      const Shape size =
          resized != outputSizes.end() ? resized->second : axes.sizeIn(nn::shapeOf(part.value));
      part = {writeImage(builder, part.value, size, form), tiles ? axes.sizeIn(part.whole) : size,
              axes.sizeIn(part.offsets)};
      if (product(part.whole).anyLeaf([&](const Atom &leaf) {
            return llvm::none_of(givenSizes,
                                 [&](auto &given) { return given.dependsOn(leaf.toExpr()); });
          }))
        throw Refusal("only a run decides its size", "add `resize` to its options");
    });
    attrs.set(nn::kImageAttr, ops.getUnitAttr());
  }
  if (!tiles)
    return part.value;
  const int64_t elementBytes = info(nn::elementTypeOf(part.value)).byteCount;
  if (elementBytes < 4)
    throw Refusal("output " + quote(name) +
                      " has elements of fewer than 32 bits, which tiles cannot write",
                  "make it an image with --image, or cast it to float32 in the model");
  builder.requireNonNegative(kMaxExtent - product(part.whole) * (elementBytes / 4),
                             "output " + quote(name) + " must have fewer than 2^31 words");
  attrs.set(nn::kWholeAttr, nn::ExprsAttr::get(ops.getContext(), part.whole));
  attrs.set(nn::kOffsetsAttr, nn::ExprsAttr::get(ops.getContext(), part.offsets));
  return part.value;
}

/// Declared output shapes are often wrong, so they are not read.
void Ports::write(const onnx::GraphProto &graph, const Items &outputs) {
  if (graph.output().empty())
    refuse("the graph has no output");
  SmallVector<Value> results;
  for (auto [output, item] : llvm::zip_equal(graph.output(), outputs)) {
    if (!item.tensor)
      throw Refusal("output " + quote(output.name()) + " is not a tensor",
                    "a pack gives only tensors; join a sequence with ConcatFromSequence");
    NamedAttrList attrs;
    attrs.set(nn::kNameAttr, ops.getStringAttr(output.name()));
    results.push_back(writeOutput(output.name(), item.tensor, attrs));
    (void)function.insertResult(function.getNumResults(), results.back().getType(),
                                attrs.getDictionary(ops.getContext()));
  }
  ops.create<func::ReturnOp>(ops.getUnknownLoc(), results);
}

} // namespace vkmlc
