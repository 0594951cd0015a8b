// An op's location names the ONNX nodes that it came from.
#pragma once

#include "mlir/IR/Location.h"

#include <string>
#include <vector>

namespace vkmlc::nn {

struct NodeName {
  std::string name;
  /// As "Conv, opset 17".
  std::string kind;
};

mlir::Location nodeLocation(mlir::MLIRContext *context, const NodeName &node);
/// The distinct nodes in a location, which may be fused from many.
std::vector<NodeName> nodesAt(mlir::Location location);

} // namespace vkmlc::nn
