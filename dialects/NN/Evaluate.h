#pragma once

#include "dialects/NN/HostTensor.h"

namespace vkmlc::nn {

/// The reference meaning of a primitive, whose shapes must be static. Sums are kept in double.
HostTensor evaluate(mlir::Operation *op, llvm::ArrayRef<HostTensor> operands);

} // namespace vkmlc::nn
