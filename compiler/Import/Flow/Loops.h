#pragma once

#include "compiler/Import/Onnx/Items.h"

namespace vkmlc {

/// What one step of a loop gives.
struct Turn {
  Items carried;
  llvm::SmallVector<mlir::Value> stacked;
  /// Whether another step follows, as a bool of rank 0. Null for yes.
  mlir::Value goesOn;
};

/// Builds a step. It may be called any number of times, and must have no other effect.
using LoopBody = llvm::function_ref<Turn(const Expr &step, const Items &carried)>;

/// A loop of at most `limit` steps, and of none unless `starts`, which may be null, is true.
/// Returns the last carried values, and then those that are stacked on a new first axis. A few
/// known steps are unrolled; otherwise the run repeats the kernels of one.
Items iterate(Node &node, const Expr &limit, mlir::Value starts, const Items &initial,
              LoopBody body);

} // namespace vkmlc
