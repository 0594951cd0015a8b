#pragma once

#include "dialects/NN/NN.h"

#include "llvm/ADT/SetVector.h"

#include <vector>

namespace vkmlc {

/// The computing ops of one kernel, producers first. Views belong to no group: each kernel gets
/// its own copy of those that it reads through.
struct FusionGroup {
  llvm::SmallSetVector<mlir::Operation *, 8> ops;

  /// The tensors that the kernel loads. Splat constants are not among them.
  llvm::SmallSetVector<mlir::Value, 4> findInputs() const;
  /// The results that something outside the kernel reads.
  llvm::SmallVector<mlir::Value> findOutputs() const;
};

/// Divides the block's elementwise and heavy ops into groups, in an order in which they can run.
std::vector<FusionGroup> findFusionGroups(mlir::Block &block, int maxBuffers);

} // namespace vkmlc
