// What ONNX's norms and activations share with ONNX Runtime's fused forms of them.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

struct Standardized {
  mlir::Value values, centre, inverseSpread;
};

/// Uses the node's epsilon. The statistics are in float32 at least.
Standardized standardize(Node &node, mlir::Value x, llvm::ArrayRef<int64_t> axes,
                         bool centres = true);

mlir::Value gelu(Node &node, mlir::Value x, bool byTanh);

} // namespace vkmlc
