#pragma once

#include "compiler/Import/Tiles.h"
#include "compiler/Options.h"
#include "compiler/Target.h"

#include <filesystem>

namespace vkmlc {

/// The tiling with about the largest windows whose arena is within the options' `tileBytes`.
Tiling chooseTiling(mlir::MLIRContext &context, const std::filesystem::path &model,
                    CompileOptions options, llvm::ArrayRef<Target> targets);

} // namespace vkmlc
