#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace vkmlc {

/// Marks the results that feed arguments in the next run. `outputsByInput` has names, or patterns
/// in which one `*` stands for the same text on both sides.
void markState(mlir::func::FuncOp function,
               const std::map<std::string, std::string> &outputsByInput);

} // namespace vkmlc
