#pragma once

#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Support/Options.h"
#include "dialects/NN/Builder.h"

namespace vkmlc {

struct GraphInput {
  std::string name;
  ElementType type;
  Shape shape;
  /// Set by --const, which takes the input out of the signature.
  std::optional<nn::HostTensor> constant;
};

struct Signature {
  /// Without the weights that old models list among them.
  std::vector<GraphInput> inputs;
  /// The ranges that the user gave to dimensions that are sums of others.
  std::vector<nn::SizeRule> rules;
};

Signature readSignature(const onnx::GraphProto &graph, const InputBindings &bindings);

} // namespace vkmlc
