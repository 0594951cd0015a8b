#pragma once

#include "compiler/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Takes an imported module as far as `stage`, at most to the plan.
void runPipeline(mlir::ModuleOp module, Stage stage);

/// The functions but for that of the steps. The last has the model's inputs and outputs.
llvm::SmallVector<mlir::func::FuncOp> segmentsOf(mlir::ModuleOp module);

} // namespace vkmlc
