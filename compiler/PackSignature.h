#pragma once

#include "compiler/ExpressionTable.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Fills in what a caller sees of a plan: symbols, guards, inputs, outputs and state. Returns the
/// root's expressions so far.
ExpressionTable describeSignature(mlir::func::FuncOp plan, vkpack::format::RootT &root);

template <typename Table>
Table &append(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

} // namespace vkmlc
