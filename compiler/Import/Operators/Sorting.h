#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// The int32 positions along `axis` of the `count` first keys in a stable sort. NaN is the largest.
mlir::Value sortedOrder(nn::Builder &builder, mlir::Value keys, int64_t axis, const Expr &count,
                        bool descends = false);

/// The elements of `source` at int32 `positions` along `axis`, which must lie on it. On the other
/// axes the positions have the source's length, or 1.
mlir::Value takeAlong(nn::Builder &builder, mlir::Value source, mlir::Value positions,
                      int64_t axis);

/// As `sortedOrder`, by selection. Null unless that is the cheaper way.
mlir::Value selectFirst(const Tensor &keys, int64_t axis, const Expr &count, bool descends);

} // namespace vkmlc
