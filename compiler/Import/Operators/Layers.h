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

/// One that an attribute names, in lower case.
struct Activation {
  std::string name;
  double alpha = 0, beta = 0;

  bool operator==(const Activation &) const = default;
};

/// How many of alpha and beta the function takes. Refuses an unknown name.
int64_t countParameters(llvm::StringRef activation);
mlir::Value activate(Node &node, const Activation &activation, mlir::Value x);

} // namespace vkmlc
