#include "compiler/Import/Survey.h"

#include "compiler/Import/Images/Coverage.h"
#include "compiler/Import/Images/Images.h"
#include "compiler/Import/Images/ReceptiveField.h"
#include "compiler/Import/Import.h"
#include "compiler/Import/Onnx/Node.h"
#include "compiler/Import/Signature.h"
#include "compiler/Import/SizeFacts.h"
#include "compiler/Import/State.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// Windows of attention and levels of a U-Net mostly divide this.
constexpr int64_t kUsualAlignment = 16;
/// Beside this, a border that a model trims is small.
constexpr int64_t kLargeSide = 8192;

/// A model as it is imported with no images and no states.
class Survey {
public:
  Survey(MLIRContext &context, const ModelFile &file, const InputBindings &bindings)
      : context(context), file(file), bindings(bindings),
        states(findStates(file.getProto().graph(), bindings.states)),
        signature(readSignature(file.getProto().graph(), bindings)) {}

  std::vector<GraphInput> &inputs() { return signature.inputs; }
  bool isState(const GraphInput &input) const { return states.contains(input.name); }

  const ImageForm *findImage(const std::string &name) const {
    const auto found = bindings.images.find(name);
    return found != bindings.images.end() ? &found->second : nullptr;
  }

  int64_t rowAxisOf(const std::string &name, const Shape &shape) const {
    return PictureAxes(shape, findImage(name) ? *findImage(name) : ImageForm()).row;
  }

  bool isDeclaredFixed(const GraphInput &input) const {
    const auto &declared = *llvm::find_if(file.getProto().graph().input(),
                                          [&](auto &one) { return one.name() == input.name; });
    const auto &sizes = declared.type().tensor_type().shape().dim();
    const auto row = int(rowAxisOf(input.name, input.shape));
    return row + 1 < sizes.size() && sizes[row].dim_value() > 0 && sizes[row + 1].dim_value() > 0;
  }

  /// Gives new symbols to the input's size, wherever an input has that.
  void open(const GraphInput &picture) {
    const int64_t row = rowAxisOf(picture.name, picture.shape);
    const Shape size = select(picture.shape, {row, row + 1});
    const Shape symbols = {Expr::symbol("the height of " + picture.name),
                           Expr::symbol("the width of " + picture.name)};
    openedSizes.push_back(symbols);
    for (GraphInput &input : inputs()) {
      const ImageForm *image = findImage(input.name);
      if (input.constant || (input.shape.size() < 3 && !image))
        continue;
      Expr *found = image || &input == &picture ? &input.shape[rowAxisOf(input.name, input.shape)]
                                                : std::ranges::find_end(input.shape, size).begin();
      if (found != input.shape.end() && ArrayRef(found, 2) == ArrayRef(size)) {
        llvm::copy(symbols, found);
        opened.insert(input.name);
      }
    }
  }

  /// A tile needs each state at the size that the model gives it back.
  void importWithSteadyStates(const GraphInput &picture) {
    const int64_t afterColumns =
        std::ssize(picture.shape) - rowAxisOf(picture.name, picture.shape) - 2;
    std::set<Expr> own;
    for (GraphInput &input : inputs())
      if (isState(input) && input.shape.size() >= 3 && !opened.contains(input.name))
        for (const int64_t back : {2, 1})
          input.shape.end()[-back - afterColumns] =
              Expr::symbol(llvm::formatv("size {0} of {1}", back, input.name));
    import();
    for (const GraphInput &input : inputs())
      if (!isState(input))
        for (const Expr &size : input.shape)
          own.merge(symbolsIn(facts.apply(size)));
    for (GraphInput &input : inputs()) {
      for (Expr &size : input.shape)
        size = facts.apply(size);
      if (!isState(input))
        continue;
      input.shape = outputShape(states.at(input.name));
      for (Expr &size : input.shape)
        for (const Expr &symbol : symbolsIn(size))
          size = own.contains(symbol) ? size : size.replace(symbol, 1);
    }
    if (!states.empty())
      import();
  }

  void import() {
    do {
      facts = {};
      module = importPlainly(context, file, signature, facts);
      eraseUnusedOps(function());
    } while (tieBroadcastInput());
  }

  func::FuncOp function() { return cast<func::FuncOp>(module.get().front()); }
  OperandRange outputs() { return function().front().getTerminator()->getOperands(); }
  const std::string &outputName(size_t number) const {
    return file.getProto().graph().output(int(number)).name();
  }

  Shape outputShape(const std::string &name) {
    for (auto [number, output] : llvm::enumerate(outputs()))
      if (outputName(number) == name)
        return nn::shapeOf(output);
    refuse("the model has no output named {0}", quote(name));
  }

  /// Empty if the model ties the input's size. Tiles need a stride that suits every op.
  std::optional<Picture> describe(const GraphInput &input, bool followsAllOps) {
    const int64_t row = rowAxisOf(input.name, input.shape);
    const Shape size = {facts.apply(input.shape[row]), facts.apply(input.shape[row + 1])};
    if (size[0] == size[1] || !llvm::all_of(size, [](const Expr &length) {
          return length.asAtom() && length.asAtom()->isLeaf();
        }))
      return std::nullopt;
    std::set<Expr> lengths;
    auto note = [&](Value value) {
      lengths.insert(nn::shapeOf(value).begin(), nn::shapeOf(value).end());
    };
    llvm::for_each(function().getArguments(), note);
    llvm::for_each(outputs(), note);
    if (followsAllOps)
      for (auto op : function().getOps<nn::Primitive>())
        note(op->getResult(0));

    Picture picture{input.name};
    for (auto [side, symbol] : llvm::zip_equal(picture.sides, size)) {
      side.symbol = symbol;
      side.allow(facts.valuesOf(symbol));
      for (const Expr &length : lengths)
        side.widenStride(length);
      findExtensions(side);
    }
    return picture;
  }

  /// For a model that takes one size: each picture is a multiple or a fraction of the input's.
  Picture describeFixed(const GraphInput &input, int64_t overlap, Extents &window) {
    const int64_t row = rowAxisOf(input.name, input.shape);
    window = toExtents(select(input.shape, {row, row + 1}));
    Picture picture{input.name};
    for (auto [number, side, length] : llvm::enumerate(picture.sides, window)) {
      side.symbol = Expr::symbol("length");
      side.least = length;
      side.stride = std::gcd(std::gcd(length, overlap), kUsualAlignment);
      auto follow = [&](const std::string &name, const Shape &shape) -> std::optional<Extension> {
        const std::optional<int64_t> rows = findRows(name, shape, input);
        if (!rows)
          return std::nullopt;
        const int64_t axis = *rows + int64_t(number);
        const int64_t own = shape[axis].isConstant() ? shape[axis].constantPart() : 0;
        if (own <= 1 || std::max(own, length) % std::min(own, length) != 0)
          return std::nullopt;
        side.stride = std::lcm(side.stride, std::max<int64_t>(length / own, 1));
        return Extension{axis, floorDiv(side.symbol * own, length), own};
      };
      for (const GraphInput &other : inputs())
        if (const auto found = other.constant ? std::nullopt : follow(other.name, other.shape))
          side.inputs[other.name] = *found;
      for (auto [position, output] : llvm::enumerate(outputs()))
        side.outputs.push_back(follow(outputName(position), nn::shapeOf(output)));
      side.period = side.stride;
      for (Extension &extension : llvm::make_second_range(side.inputs))
        extension.step = extension.step * side.stride / length;
      for (std::optional<Extension> &extension : side.outputs)
        if (extension)
          extension->step = extension->step * side.stride / length;
    }
    return picture;
  }

  void checkOutputsGrow(const Picture &picture, StringRef fault) const {
    const auto &[down, across] = picture.sides;
    for (auto [number, rows, columns] : llvm::enumerate(down.outputs, across.outputs))
      if (!rows || !columns || rows->axis == columns->axis)
        refuse("output {0} {1}, so the model cannot run in tiles", quote(outputName(number)),
               fault);
  }

  void checkOutputsCover(const Picture &picture, const std::string &wayOut) {
    SampleSizes sizes;
    for (const Side &side : picture.sides)
      sizes.set(side.symbol, side.pad(kLargeSide).constantPart());
    const auto argument = *llvm::find_if(function().getArguments(), [&](BlockArgument one) {
      return function().getArgAttrOfType<StringAttr>(one.getArgNumber(), nn::kNameAttr) ==
             picture.input;
    });
    for (const Side &side : picture.sides)
      for (auto [number, output, extension] : llvm::enumerate(outputs(), side.outputs))
        if (missesPicture(output, extension.value().axis, argument,
                          side.inputs.at(picture.input).axis, sizes))
          throw Refusal("output " + quote(outputName(number)) +
                            " is trimmed, mirrored or turned, so its tiles cannot be blended",
                        wayOut);
  }

  std::set<std::string> opened;

private:
  /// Gives a picture's size to one input whose sides have other names, but are broadcast with it.
  bool tieBroadcastInput() {
    std::set<Expr> lengths;
    for (auto op : function().getOps<nn::Primitive>())
      for (const Expr &length : nn::shapeOf(op->getResult(0)))
        lengths.insert(length);
    auto isBroadcastWith = [&](const Expr &other, const Expr &own) {
      return other != own && other.asAtom() && other.asAtom()->isLeaf() &&
             llvm::any_of(lengths, [&](const Expr &length) {
               return symbolsIn(length) == std::set{facts.apply(other), facts.apply(own)} &&
                      symbolsIn(length).size() == 2 &&
                      length.replace(facts.apply(other), facts.apply(own)) == facts.apply(own);
             });
    };
    for (const Shape &size : openedSizes)
      for (GraphInput &input : inputs()) {
        const auto found = std::ranges::find_end(input.shape, size, isBroadcastWith);
        if (found.empty() || isState(input) || !tied.insert(input.name).second)
          continue;
        llvm::copy(size, found.begin());
        opened.insert(input.name);
        return true;
      }
    return false;
  }

  /// In a model that takes one size, where a tensor's rows are if it is a picture of the same
  /// proportions. The layout of the `picture` is tried first.
  std::optional<int64_t> findRows(const std::string &name, const Shape &shape,
                                  const GraphInput &picture) const {
    if (findImage(name))
      return rowAxisOf(name, shape);
    const int64_t own = rowAxisOf(picture.name, picture.shape), rank = std::ssize(shape);
    for (const int64_t row : {rank - (std::ssize(picture.shape) - own), rank - 2, rank - 3})
      if (rank >= 3 && shape[row] != 1 &&
          shape[row] * picture.shape[own + 1] == shape[row + 1] * picture.shape[own])
        return row;
    return std::nullopt;
  }

  void findExtensions(Side &side) {
    // An axis that others share in, as a list of all pixels, is no side of a picture.
    auto follow = [&](const Shape &shape) {
      std::optional<Extension> extension = side.findExtension(shape);
      return extension && symbolsIn(extension->length).size() == 1 ? extension : std::nullopt;
    };
    for (const GraphInput &input : inputs()) {
      const auto shape =
          llvm::map_to_vector<4>(input.shape, [&](const Expr &size) { return facts.apply(size); });
      if (const std::optional<Extension> extension = follow(shape))
        side.inputs[input.name] = *extension;
    }
    for (const Value output : outputs())
      side.outputs.push_back(follow(nn::shapeOf(output)));
  }

  MLIRContext &context;
  const ModelFile &file;
  const InputBindings &bindings;
  std::map<std::string, std::string> states;
  Signature signature;
  std::vector<Shape> openedSizes;
  std::set<std::string> tied;
  SizeFacts facts;
  OwningOpRef<ModuleOp> module;
};

/// The first image, or else the first input of rank 3 or more.
GraphInput &findPicture(Survey &survey) {
  for (const bool needsImage : {true, false})
    for (GraphInput &input : survey.inputs())
      if (!input.constant && !survey.isState(input) &&
          (needsImage ? survey.findImage(input.name) != nullptr : input.shape.size() >= 3))
        return input;
  refuse("the model has no input with an image's shape, so it cannot run in tiles");
}

Tiling findFixedTiling(Survey survey, int64_t overlap) {
  const GraphInput &input = findPicture(survey);
  const int64_t row = survey.rowAxisOf(input.name, input.shape);
  if (!isStatic(select(input.shape, {row, row + 1})))
    throw Refusal("the model has no size of its own for a tile",
                  "give --tile-memory too, or a tile's size with --shape");
  survey.import();
  Tiling tiling{.overlap = overlap, .freesSize = true};
  tiling.picture = survey.describeFixed(input, overlap, tiling.fixedWindow.emplace());
  survey.checkOutputsGrow(tiling.picture,
                          "is no whole multiple or fraction of the model's one size of image");
  survey.checkOutputsCover(
      tiling.picture, "if it only trims its border and works at other sizes, give --tile-memory");
  tiling.side = std::ranges::min(*tiling.fixedWindow);
  if (2 * tiling.countSharedPixels() > tiling.side)
    throw Refusal(llvm::formatv("tiles of {0} pixels cannot overlap by {1}", tiling.side,
                                tiling.countSharedPixels()),
                  "give --tile-overlap at most half a tile");
  return tiling;
}

} // namespace

std::vector<Picture> surveyImages(MLIRContext &context, const ModelFile &file,
                                  const InputBindings &bindings) try {
  if (bindings.images.empty())
    return {};
  Survey survey(context, file, bindings);
  SmallVector<const GraphInput *> images;
  for (const GraphInput &input : survey.inputs())
    if (const ImageForm *image = survey.findImage(input.name);
        image && image->fit == ImageForm::Fit::Exact && !input.constant &&
        !survey.opened.contains(input.name) && !survey.isDeclaredFixed(input)) {
      survey.open(input);
      images.push_back(&input);
    }
  if (images.empty())
    return {};
  survey.import();
  std::vector<Picture> pictures;
  for (const GraphInput *input : images)
    if (llvm::none_of(pictures,
                      [&](auto &one) { return one.sides[0].inputs.contains(input->name); }))
      if (std::optional<Picture> picture = survey.describe(*input, /*followsAllOps=*/false))
        pictures.push_back(std::move(*picture));
  return pictures;
} catch (const std::runtime_error &) { // The import itself says what is wrong, if anything is.
  return {};
}

Tiling findTiling(MLIRContext &context, const ModelFile &file, const InputBindings &bindings,
                  std::optional<int64_t> overlap, bool keepsWindow) {
  auto fixed = [&] { return findFixedTiling({context, file, bindings}, overlap.value()); };
  if (keepsWindow)
    return fixed();
  Survey survey(context, file, bindings);
  const GraphInput &input = findPicture(survey);
  const bool isDeclaredFixed = survey.isDeclaredFixed(input);
  std::optional<Picture> picture;
  try {
    survey.open(input);
    survey.importWithSteadyStates(input);
    picture = survey.describe(input, /*followsAllOps=*/true);
    if (!picture)
      throw Refusal(
          "the model takes only one size of image, so it cannot run in tiles that are exact",
          "give --tile-overlap, as 32, for tiles of that size that are blended");
    survey.checkOutputsGrow(*picture, "does not grow with the image");
  } catch (const Refusal &) {
    if (overlap && (isDeclaredFixed || bindings.shapes.contains(input.name)))
      return fixed();
    throw;
  }

  Tiling blended{*picture, 0, overlap, {}, overlap && isDeclaredFixed}, exact = blended;
  exact.overlap.reset();
  try {
    for (Side &side : exact.picture.sides)
      findMargins(survey.function(), side);
  } catch (const Refusal &) {
    if (!overlap)
      throw;
    survey.checkOutputsCover(*picture, "run it without tiles, or take that step out of the model");
    return blended;
  }
  return !overlap || exact.countSharedPixels() <= blended.countSharedPixels() ? exact : blended;
}

} // namespace vkmlc
