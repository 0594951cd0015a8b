#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// The int32 row-major offsets of the elements that are not zero. Their number is read back.
Tensor findNonZero(const Tensor &x);

/// The coordinates of row-major `offsets` in a tensor of `shape`, one list for each axis.
llvm::SmallVector<Tensor> unravel(Tensor offsets, const Shape &shape);

} // namespace vkmlc
