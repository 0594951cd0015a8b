#pragma once

#include "compiler/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Takes an imported function as far as `stage`, at most to the plan.
void runPipeline(mlir::func::FuncOp function, Stage stage);

} // namespace vkmlc
