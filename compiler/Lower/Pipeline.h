// Runs the passes of passes/Pipeline.cpp for a compile.
#pragma once

#include "compiler/Support/Options.h"
#include "compiler/Target/Target.h"
#include "passes/Nesting.h"

namespace vkmlc {

/// Takes an imported module as far as the options' stage, at most to the plans. `planOf` then gives
/// each target's module within it.
void runPipeline(mlir::ModuleOp module, const CompileOptions &options,
                 llvm::ArrayRef<Target> targets);

/// One step of the pipeline, by itself.
void splitSegments(mlir::ModuleOp imported);

} // namespace vkmlc
