#pragma once

#include <map>
#include <string>
#include <vector>

namespace onnx {
class GraphProto;
} // namespace onnx

namespace vkmlc {

class ModelFile;

/// The part of a model that the user wants, by the names of tensors of its main graph.
struct GraphCut {
  /// Each with the name of its element type, or none.
  std::map<std::string, std::string> inputs;
  /// If there are none, the model's own.
  std::vector<std::string> outputs;
};

bool hasTensor(const onnx::GraphProto &graph, const std::string &name);

/// Leaves the graph only the inputs that its new outputs need. Throws a Refusal.
void cutGraph(ModelFile &file, const GraphCut &cut);

} // namespace vkmlc
