#pragma once

#include "compiler/Lower/Dispatches.h"
#include "compiler/Pack/Variant.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

struct PackContents {
  /// The header and the metadata, up to the start of the weights.
  std::string head;
  std::vector<char> weights;
};

PackContents writePack(mlir::ModuleOp allPlans, llvm::ArrayRef<Variant> variants);

} // namespace vkmlc
