#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// A cast by ONNX's rules, under the node's attributes `saturate` and `round_mode`.
mlir::Value castByRules(Node &node, mlir::Value x, ElementType type);

} // namespace vkmlc
