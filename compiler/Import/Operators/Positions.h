#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// Whether an element is the one that a minimum or a maximum took. A NaN always is.
Tensor attains(const Tensor &x, const Tensor &extreme);
/// Where on `axis` the first minimum or maximum lies, or else the last, in int32. The axis stays,
/// with length 1.
Tensor positionOfExtreme(Function combiner, const Tensor &x, int64_t axis, bool takesLast = false);
/// Each element's coordinate on `axis`, in a tensor that broadcasts against `x`.
Tensor positionsAlong(const Tensor &x, int64_t axis, ElementType type = ElementType::I32);

} // namespace vkmlc
