#pragma once

#include "dialects/NN/NN.h"

#include "llvm/ADT/SetVector.h"

#include <vector>

namespace vkmlc {

/// The computing ops of one kernel, producers first. Views belong to no group: each kernel gets
/// its own copy of those that it reads through.
struct FusionGroup {
  /// A kernel repeats its epilogue for each element of a tile, so its length needs a bound.
  static constexpr size_t kMaxOps = 48;

  llvm::SmallSetVector<mlir::Operation *, 8> ops;
  /// Set if the kernel is attention.
  mlir::OpOperand *queries = nullptr;

  /// The tensors that the kernel loads. Splats and iotas are not among them.
  llvm::SmallSetVector<mlir::Value, 4> findInputs() const;
  /// The results that something outside the kernel reads.
  llvm::SmallVector<mlir::Value> findOutputs() const;

  /// The bindings that the kernel needs, if all that it reads in the arena share one or not.
  int64_t countBindings(bool sharesArena) const;
  /// Only attention shares, since a shared binding cannot be narrowed to a slice of the dispatch.
  bool fitsBindings(int64_t limit) const { return countBindings(queries != nullptr) <= limit; }
};

/// A kernel can take a table in slices only if it stores an element for each that it picks.
bool picksFromLargeTable(mlir::Operation *op);

/// Finds each chain of contraction, softmax and contraction that one kernel can do. It copies the
/// ops that make a mask into each chain that uses it, so that the mask is never stored either.
std::vector<FusionGroup> formAttentionGroups(mlir::Block &block, int maxBuffers);

/// Replaces each attention of few queries with a group for its blocks of keys, and one that weighs
/// those.
std::vector<FusionGroup> splitKeys(llvm::ArrayRef<FusionGroup> attentions);

/// Joins each matvec with the groups around it that its kernel can do as well.
void joinMatvecs(std::vector<FusionGroup> &groups, int maxBuffers);

/// The reductions over the rows that `anchor` reduces, and the ops that spread their results over
/// those rows again. Empty if there are none. `isReady` tells what earlier kernels give.
FusionGroup findRowGroup(mlir::Operation *anchor, llvm::function_ref<bool(mlir::Value)> isReady,
                         int maxBuffers);

/// Divides the block's elementwise and heavy ops into groups, in an order in which they can run.
/// `depthwisePixels` is as in PlanOptions.
std::vector<FusionGroup> findFusionGroups(mlir::Block &block,
                                          llvm::ArrayRef<FusionGroup> attentions, int maxBuffers,
                                          int64_t depthwisePixels);

} // namespace vkmlc
