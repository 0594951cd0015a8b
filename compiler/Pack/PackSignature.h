#pragma once

#include "compiler/Pack/ExpressionTable.h"
#include "dialects/NN/NN.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Fills in what a caller sees of a plan, from its last segment: symbols, the guards on those of
/// the inputs, inputs, outputs and state. Returns the root's expressions so far.
ExpressionTable describeSignature(mlir::func::FuncOp plan, llvm::ArrayRef<Expr> computedSymbols,
                                  vkpack::format::RootT &root);

void describeGuard(nn::GuardAttr guard, vkpack::format::GuardT &described, ExpressionTable &table);

template <typename Table>
Table &append(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

} // namespace vkmlc
