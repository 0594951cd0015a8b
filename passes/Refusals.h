// An error from a pass is a fault of ours, unless it is marked as the model's.
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace vkmlc {

/// Reports what cannot be compiled, with the way out as the error's one note. The pass must fail.
void emitRefusal(mlir::Location location, const llvm::Twine &cause, const llvm::Twine &wayOut);

bool isRefusal(mlir::Diagnostic &diagnostic);

} // namespace vkmlc
