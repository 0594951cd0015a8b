#pragma once

#include "compiler/Import/Images/Tiles.h"
#include "compiler/Import/Onnx/Items.h"
#include "compiler/Import/Signature.h"
#include "compiler/Import/SizeFacts.h"

namespace vkmlc {

/// A function's arguments and results, and the ops between them and the graph's own inputs and
/// outputs: those of images and of tiles.
class Ports {
public:
  Ports(mlir::OpBuilder &ops, mlir::func::FuncOp function, std::vector<nn::SizeRule> &rules,
        const std::map<std::string, ImageForm> &images, const SizeFacts &facts,
        const Tiling *tiling)
      : ops(ops), function(function), rules(rules), images(images), facts(facts), tiling(tiling) {}

  /// Adds the arguments. Returns the sizes that a caller gives.
  Shape declare(std::vector<GraphInput> inputs, const onnx::GraphProto &graph);
  /// What the graph's inputs stand for.
  llvm::StringMap<Item> read(Flow &flow);
  /// Ends the function.
  void write(const onnx::GraphProto &graph, const Items &outputs);

private:
  struct Input : GraphInput {
    mlir::Value value;
  };

  nn::Builder builderAt(const std::string &name, const char *kind) const;
  const ImageForm *findImage(const std::string &name) const;
  Shape newImageSize(const std::string &name);
  void declare(Input &input);
  void cutIntoTiles(Flow &flow);
  mlir::Value writeOutput(const std::string &name, mlir::Value value, mlir::NamedAttrList &attrs);

  mlir::OpBuilder &ops;
  mlir::func::FuncOp function;
  std::vector<nn::SizeRule> &rules;
  const std::map<std::string, ImageForm> &images;
  const SizeFacts &facts;
  const Tiling *tiling;

  std::vector<Input> inputs;
  Shape givenSizes;
  /// Of the outputs that are resized.
  std::map<std::string, Shape> outputSizes;
  std::optional<Tiles> tiles;
};

} // namespace vkmlc
