#pragma once

#include "onnx/onnx_pb.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace vkmlc {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Which nodes a graph needs, and in what order. ONNX asks for sorted nodes, but converters append
/// theirs, and ONNX Runtime sorts them.
class NodeOrder {
public:
  /// The nodes behind the names in `needed`, which gains all that they read. Each comes after what
  /// it reads, and otherwise as in the file. Those of a cycle come last.
  std::vector<const onnx::NodeProto *> sort(const Nodes &nodes, llvm::StringSet<> &needed);
  /// The node's inputs, and what its graphs read from around them.
  std::vector<llvm::StringRef> namesRead(const onnx::NodeProto &node);

private:
  std::map<const onnx::GraphProto *, llvm::StringSet<>> outerNames;
};

} // namespace vkmlc
