#pragma once

#include "dialects/NN/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Builds a replacement for the op's result before the op. Returns null to leave it alone.
using Rewrite = llvm::function_ref<mlir::Value(nn::Builder &, mlir::Operation *)>;

/// Offers each op to `rewrite` once, producers first. An op is erased as soon as it loses its last
/// user, so that a later rewrite counts only the users that matter.
void rewriteInOrder(mlir::func::FuncOp function, Rewrite rewrite);

void eraseUnusedOps(mlir::func::FuncOp function);

/// How long an index is when written out.
int64_t countAtoms(llvm::ArrayRef<Expr> index);

struct WithConstant {
  mlir::Value value, constant;
};

/// Matches `function(value, constant)` of floats, in either order, if the constant widens nothing.
std::optional<WithConstant> matchWithConstant(mlir::Value result, Function function);

} // namespace vkmlc
