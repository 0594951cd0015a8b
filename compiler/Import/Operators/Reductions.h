// Reductions that keep their axes with length 1, so that the result broadcasts against the source.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

mlir::Value reduceKeepingAxes(Node &node, Function combiner, mlir::Value x,
                              llvm::ArrayRef<int64_t> axes);
mlir::Value mean(Node &node, mlir::Value x, llvm::ArrayRef<int64_t> axes);
mlir::Value logSoftmax(Node &node, mlir::Value x, llvm::ArrayRef<int64_t> axes);
/// The norm of the node's order p, with `sum` to add up the powers.
mlir::Value lpNorm(Node &node, mlir::Value x, llvm::function_ref<mlir::Value(mlir::Value)> sum);
/// All axes after the batch and the channels.
Extents spatialAxes(mlir::Value x);

} // namespace vkmlc
