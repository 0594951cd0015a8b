#pragma once

#include "dialects/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Adds to the function that runs once, when a variant is loaded. A module has one only if it needs
/// one.
class LoadPlan {
public:
  explicit LoadPlan(mlir::ModuleOp module);

  /// Builds at the function's end.
  mlir::OpBuilder builder();
  /// The function's own op for a weight that has no place yet.
  plan::WeightOp reach(plan::WeightOp weight);
  /// The same, but null in place of a new one.
  plan::WeightOp find(plan::WeightOp weight) const;
  /// A weight for a dispatch of the function to write.
  plan::WeightOp addPrepared(mlir::Location location, int64_t byteCount, bool hasOwnBinding,
                             bool isFp16);

private:
  mlir::ModuleOp module;
  mlir::func::FuncOp function;
  /// By all of their attributes.
  llvm::DenseMap<mlir::Attribute, plan::WeightOp> weights;
  uint64_t preparedCount = 0;
};

} // namespace vkmlc
