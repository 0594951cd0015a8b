#pragma once

#include "dialects/NN/NN.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <set>

namespace vkmlc {

/// Collects what a run must check of its sizes.
class Guards {
public:
  /// That `room` is not negative. If it always is, the model is refused, for the first such cause.
  void require(mlir::Operation *op, const Expr &room, const std::string &cause);
  bool hasRefused() const { return isRefused; }
  /// They follow the guards that the function has.
  void addTo(mlir::func::FuncOp function) const;

private:
  llvm::SmallVector<mlir::Attribute> guards;
  std::set<Expr> required;
  bool isRefused = false;
};

} // namespace vkmlc
