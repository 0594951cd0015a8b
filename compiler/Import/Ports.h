#pragma once

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Images/Images.h"
#include "compiler/Import/Images/Tiles.h"
#include "compiler/Import/Onnx/Items.h"
#include "compiler/Import/Signature.h"
#include "compiler/Import/SizeFacts.h"

namespace vkmlc {

/// A function's arguments and results, and the ops between them and the graph's own inputs and
/// outputs: those of images, of padding and of tiles. PortsOut.cpp has the outputs' half.
class Ports {
public:
  /// With a `tiling`, its picture is the only one.
  Ports(mlir::OpBuilder &ops, mlir::func::FuncOp function, std::vector<nn::SizeRule> &rules,
        const InputBindings &bindings, const SizeFacts &facts, llvm::ArrayRef<Picture> pictures,
        const Tiling *tiling)
      : ops(ops), function(function), rules(rules), bindings(bindings), facts(facts),
        pictures(pictures), tiling(tiling) {}

  /// Adds the arguments. Returns the sizes that a caller gives.
  Shape declare(std::vector<GraphInput> inputs, const onnx::GraphProto &graph);
  /// What the graph's inputs stand for. The flow must outlive this.
  llvm::StringMap<Item> read(Flow &flow);
  /// Ends the function.
  void write(Flow &flow, const onnx::GraphProto &graph, const Items &outputs);

private:
  /// Its shape is the caller's, or for an image that is resized the model's.
  struct Input : GraphInput {
    llvm::SmallVector<mlir::Value, 3> arguments;
    std::optional<Image> image;
    /// If it is an image.
    int64_t rowAxis = 0;

    Shape tensorSize() const { return select(shape, {rowAxis, rowAxis + 1}); }
  };

  struct Output {
    std::string name;
    size_t number;
    /// What the model gives, for an image as planes; or with a stack of tiles, all of those.
    mlir::Value value;
    /// Of one such result, without what padding has added and for all of the picture.
    Shape shape;
    std::array<int64_t, 2> axes{};
    const ImageForm *form = nullptr;
    /// For an image, the input that it is made of, if any is an image.
    const Input *source = nullptr;

    Shape tensorSize() const { return select(shape, {axes[0], axes[1]}); }
    /// Whether it undoes its source's letterbox or crop.
    bool undoesFit() const {
      return source && std::min(source->image->form.fit, form->fit) >= ImageForm::Fit::Letterbox;
    }
  };

  /// Names the image in whatever `work` throws.
  static void asImage(const std::string &name, llvm::function_ref<void()> work);
  static bool isResized(const ImageForm *image) {
    return image && image->fit != ImageForm::Fit::Exact;
  }

  nn::Builder builderAt(const std::string &name, const char *kind) const;
  const ImageForm *findImage(const std::string &name) const;
  Shape newImageSize(const std::string &name, const ImageForm *form);
  /// The side's length as the caller gives it.
  const Expr &givenLength(const Picture &picture, size_t side) const;
  void sizeImage(Input &input);
  void followPictures();
  void addArguments(Input &input);
  mlir::Value addArgument(const std::string &name, mlir::Type type, const nn::Pixels *pixels);
  void startTiles(Flow &flow);
  mlir::Value read(Input &input);

  Output prepare(const std::string &name, size_t number, mlir::Value value) const;
  void stackTiles(Flow &flow, llvm::MutableArrayRef<Output> outputs);
  Window windowOf(const Output &output, const Shape &size);
  /// `indexAt` gives an element of one result from its row and column.
  mlir::Value sample(nn::Builder builder, const Output &output, Sites sites, double fill,
                     llvm::function_ref<Index(const Expr &, const Expr &)> indexAt) const;
  void writeTensor(const Output &output);
  void writeImage(const Output &output);
  const Input *findSource(const Output &output) const;
  Sites fitSites(const Output &output, const Image &image, const Window &part) const;
  void traceBack(const Output &output, const Image &image, Sites &sites) const;
  mlir::Value passAlpha(const Output &output, const Image &image, const Window &window) const;
  mlir::Value passTint(const Output &output, const Image &image, const Window &part) const;
  Scaling scalingOf(const Output &output, size_t side) const;
  void addResult(const std::string &name, mlir::Value value, const Shape &whole,
                 const Shape &offsets, const nn::Pixels *pixels);

  mlir::OpBuilder &ops;
  mlir::func::FuncOp function;
  std::vector<nn::SizeRule> &rules;
  const InputBindings &bindings;
  const SizeFacts &facts;
  llvm::ArrayRef<Picture> pictures;
  const Tiling *tiling;

  std::vector<Input> inputs;
  /// The outputs that feed them, by the inputs' names.
  std::map<std::string, std::string> states;
  Shape givenSizes;
  /// Of the outputs that are resized.
  std::map<std::string, Shape> outputSizes;
  llvm::SmallVector<mlir::Value> results;

  std::optional<Tiles> tiles;
  bool stacksTiles = false;
  /// The loop that stacks them, while it is built.
  std::optional<Flow::Draft> loop;
  /// These count the tiles, and the runs of the last segment: the tiles too, or else the bands.
  Expr tileStep, lastStep, repeatCount = 1;
};

} // namespace vkmlc
