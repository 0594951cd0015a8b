#pragma once

#include "tools/provider/Subgraphs.h"

#include <map>
#include <set>

namespace vkmlc::provider {

/// Some nodes of a graph, as an ONNX model of their own.
struct SubgraphModel {
  /// `nodes` are in topological order.
  SubgraphModel(Ort::ConstGraph graph, const Nodes &nodes);
  /// One that only has these sizes, to try options on.
  explicit SubgraphModel(std::set<std::string> names);

  std::string bytes;
  /// Its weights stay where ONNX Runtime holds them, as external data by these names.
  std::map<std::string, std::string_view> weights;
  /// Those of its inputs' sizes.
  std::set<std::string> sizeNames;
};

/// With those that its own graphs read from outside.
std::vector<Ort::ConstValueInfo> valuesReadBy(Ort::ConstNode node);

} // namespace vkmlc::provider
