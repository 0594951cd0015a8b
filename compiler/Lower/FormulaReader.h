#pragma once

#include "compiler/Lower/Formula.h"

#include "mlir/IR/Block.h"

namespace vkmlc {

/// The body of a dispatch. `storages` has its arguments and then the values that it yields.
codegen::Formula readFormula(mlir::Block &body, llvm::ArrayRef<codegen::Storage> storages);

} // namespace vkmlc
