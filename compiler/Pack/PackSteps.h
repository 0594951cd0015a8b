#pragma once

#include "compiler/Pack/ExpressionTable.h"
#include "dialects/Expr/Shape.h"

#include "mlir/IR/BuiltinOps.h"

namespace vkmlc {

/// Those that a plan's steps set, in order; one may come twice.
Shape computedSymbolsOf(mlir::ModuleOp plan);

/// Fills in the steps and the carried buffers, if the plan has any.
void describeSteps(mlir::ModuleOp plan, vkpack::format::VariantT &variant, ExpressionTable &table);

} // namespace vkmlc
