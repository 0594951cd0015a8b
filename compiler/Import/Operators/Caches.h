#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Whether the value is what the model's last run gave, maybe widened.
bool isState(mlir::Value value);

/// As nn.append, which only state keeps.
mlir::Value appendToCache(Node &node, mlir::Value past, mlir::Value fresh, mlir::Value starts,
                          int64_t axis, const Expr &length);

} // namespace vkmlc
