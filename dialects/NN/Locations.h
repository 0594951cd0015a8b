// An op's location names the ONNX nodes that it came from.
#pragma once

#include "mlir/IR/Location.h"

#include <set>
#include <string>
#include <vector>

namespace mlir {
class Operation;
} // namespace mlir

namespace vkmlc::nn {

struct NodeName {
  std::string name;
  /// As "Conv, opset 17".
  std::string kind;
};

mlir::Location nodeLocation(mlir::MLIRContext *context, const NodeName &node);
/// The distinct nodes in a location, which may be fused from many.
std::vector<NodeName> nodesAt(mlir::Location location);
/// The names of those nodes behind the ops in `root` that match a pattern, whose `*` is any text.
std::set<std::string> findNodes(mlir::Operation *root, llvm::ArrayRef<std::string> patterns);

} // namespace vkmlc::nn

namespace vkmlc {

/// How a message names an op: as `node "conv1" (Conv, opset 17)`.
std::string describeFirstNode(mlir::Location location);

} // namespace vkmlc
