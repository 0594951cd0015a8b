// What the operators with a sliding window share.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// An attribute of `length` numbers, none below `least`, which is also their default.
Extents listOrDefault(Node &node, llvm::StringRef attribute, size_t length, int64_t least);
/// The sum of each window that a pool's attributes put over `x`.
mlir::Value sumWindows(const Node &node, mlir::Value x);
/// Input 1, with the window that the attribute kernel_shape states, if there is one.
mlir::Value readFilter(Node &node);
/// Adds the optional input at `position` along the channels.
mlir::Value addChannelBias(Node &node, mlir::Value x, size_t position);

/// Applies `compute` to a tensor that has its channels last.
mlir::Value withChannelsFirst(Node &node, mlir::Value x,
                              llvm::function_ref<mlir::Value(mlir::Value)> compute);

} // namespace vkmlc
