// What the IR can say but kernels cannot do.
#pragma once

#include "compiler/Support/Errors.h"
#include "dialects/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace vkmlc {

/// Refuses each node that is left to compute a function that kernels lack for its type.
void checkDeviceSupport(mlir::func::FuncOp function);

/// Kernels get the sizes that a model computes with as 32 bits. This adds guards that they fit.
void checkSizesAsData(mlir::func::FuncOp function);

/// Kernels index with 32 bits. In a function of fused ops, this refuses the tensors that are too
/// large for that, and adds guards for those that may be.
void checkIndexRanges(mlir::func::FuncOp function);

std::string describeFirstNode(mlir::Location location);

} // namespace vkmlc
