#pragma once

#include "dialects/Expr/Shape.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// How a tensor follows one axis of the model's picture, when that is a window on a larger one.
struct Extension {
  /// Its own axis, and that axis' length in terms of the picture's.
  int64_t axis = 0;
  Expr length;
  /// The elements that it moves by when the window moves by a stride.
  int64_t step = 0;
  /// The elements at either end that may differ from those of the larger picture.
  int64_t lead = 0, trail = 0;
};

struct ReceptiveField {
  /// The picture's length.
  Expr symbol;
  /// A window must start at a multiple of this.
  int64_t stride = 1;
  llvm::SmallVector<Extension> outputs;
};

/// Throws a Refusal that names the first node whose result depends on where it is in the picture,
/// or on all of it.
ReceptiveField findReceptiveField(mlir::func::FuncOp function, const Expr &symbol);

} // namespace vkmlc
