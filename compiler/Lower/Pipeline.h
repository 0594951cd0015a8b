#pragma once

#include "compiler/Support/Options.h"
#include "compiler/Target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// The schedule families have one module between them, unless they use different algorithms.
struct Plans {
  /// Holds the others, which share their weights.
  mlir::OwningOpRef<mlir::ModuleOp> all;
  std::map<ScheduleFamily, mlir::ModuleOp> byFamily;
};

/// Takes an imported module as far as the options' stage, at most to the plan.
Plans runPipeline(mlir::OwningOpRef<mlir::ModuleOp> imported, const CompileOptions &options,
                  llvm::ArrayRef<Target> targets);

/// The first step of the pipeline, by itself.
void splitSegments(mlir::ModuleOp imported);

/// The functions but for that of the steps. The last has the model's inputs and outputs.
llvm::SmallVector<mlir::func::FuncOp> segmentsOf(mlir::ModuleOp module);

} // namespace vkmlc
