#pragma once

#include "compiler/Import/ModelFile.h"
#include "compiler/Options.h"

namespace vkmlc {

struct GraphInput {
  std::string name;
  ElementType type;
  Shape shape;
  /// Set by --const, which takes the input out of the signature.
  std::optional<nn::HostTensor> constant;
};

/// The graph's inputs under the user's bindings, without the weights that old models list there.
std::vector<GraphInput> readInputs(const onnx::GraphProto &graph, const InputBindings &bindings);

/// Refuses the inputs that still have a symbolic size.
void requireFixedSizes(llvm::ArrayRef<GraphInput> inputs);

} // namespace vkmlc
