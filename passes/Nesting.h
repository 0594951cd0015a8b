// The pipeline's module holds a model's functions. Once targets count, it holds a module for each
// distinct plan instead, and `nn.targets` tells whose that is.
#pragma once

#include "passes/PlanOptions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace vkmlc {

/// The functions but for the steps and the load plan. The last has the model's inputs and outputs.
llvm::SmallVector<mlir::func::FuncOp> segmentsOf(mlir::ModuleOp module);

/// The module in `all` that serves a target; `all` itself before the first `forEachTarget`.
mlir::ModuleOp planOf(mlir::ModuleOp all, llvm::StringRef target);

/// A pass that runs the passes that `add` adds on each segment of each plan.
std::unique_ptr<mlir::Pass> forEachSegment(llvm::function_ref<void(mlir::OpPassManager &)> add);

/// The same, with passes that depend on the target. Targets that share a plan but get different
/// passes or pass options part ways first, and plans that come out equal are one again.
std::unique_ptr<mlir::Pass>
forEachTarget(llvm::ArrayRef<PlanOptions> targets,
              llvm::function_ref<void(mlir::OpPassManager &, const PlanOptions &)> add);

} // namespace vkmlc
