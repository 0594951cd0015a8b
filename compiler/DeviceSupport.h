// What the IR can say but kernels cannot do.
#pragma once

#include "compiler/Errors.h"
#include "dialects/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Refuses each node that is left to compute in a type, or at a size, that kernels lack.
void checkDeviceSupport(mlir::func::FuncOp function);

std::optional<Problem> checkWindows(llvm::ArrayRef<plan::Window> windows, mlir::Location location);

} // namespace vkmlc
