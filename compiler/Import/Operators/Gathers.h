#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Refuses known indices that are out of range, or makes a rule of that. False if they are data.
bool checkKnownIndices(Node &node, mlir::Value indices, const Expr &length,
                       bool allowsNegative = true);
/// As int32 that count from the start. One that is out of range is refused, or fails the run.
mlir::Value resolveIndices(Node &node, mlir::Value indices, const Expr &length);
/// A gather at the model's own indices, which are checked likewise.
mlir::Value gatherChecked(Node &node, mlir::Value source, mlir::Value indices, int64_t axis,
                          bool allowsNegative = true);

} // namespace vkmlc
