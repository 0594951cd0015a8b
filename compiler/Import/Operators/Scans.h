#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Each element combined with those before it along `axis`, or after it if `isReversed`. It is
/// itself left out if `isExclusive`.
mlir::Value runningTotals(nn::Builder &builder, Function combiner, mlir::Value x, int64_t axis,
                          bool isExclusive = false, bool isReversed = false);

} // namespace vkmlc
