#pragma once

#include "dialects/Expr/Bounds.h"
#include "dialects/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Where the slots of the segments lie in the arena, which each segment has to itself. A slot is a
/// block of its own, except that those with allocs that are bound together follow each other in
/// one.
struct ArenaLayout {
  struct Slot {
    int64_t block = 0;
    Expr firstPage;
  };

  explicit ArenaLayout(llvm::ArrayRef<mlir::func::FuncOp> segments);

  /// By segment and number.
  std::map<std::pair<mlir::Operation *, int64_t>, Slot> slots;
  Shape blockBytes;
  /// Within the symbols' ranges. Empty if a symbol that matters has no bound.
  std::optional<int64_t> maxBytes;

private:
  /// Returns the pages that the segment needs of each block.
  Shape place(mlir::func::FuncOp segment);
};

} // namespace vkmlc
