#pragma once

#include "compiler/Import/Onnx/Items.h"

namespace vkmlc {

/// A bool of rank 0.
mlir::Value asCondition(Node &node, const Item &item);
/// Empty if it depends on data, or on which sizes are bound.
std::optional<bool> knownCondition(Node &node, mlir::Value condition);
/// Has `symbol` be 1 or 0 as the condition is, through a readback.
void readBackCondition(Node &node, mlir::Value condition, const Expr &symbol);

/// Decides whether an axis of symbolic length is 1, where a rank depends on that.
bool assumeIsSqueezed(Node &node, const Expr &length);

Items importIf(ItemNode &node);

} // namespace vkmlc
