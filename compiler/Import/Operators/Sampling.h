// Reading images at positions that are data.
#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// The pixels that each point reads on one axis, in int32, and their weights. The shape is that of
/// the points, and then an axis of taps for each axis of the image.
struct Taps {
  Tensor pixels, weights;
};

/// The `count` pixels nearest to each position on spatial axis `axis` of `rank`: 1 for the nearest,
/// 2 for a line and 4 for a cubic. They may lie outside the image.
Taps tapsAround(const Tensor &positions, int64_t count, int64_t axis, int64_t rank);

/// Each tap's pixel times its weight, as [channel, points, taps]. `images` holds each point's place
/// in the batch of `x`. A pixel outside the image is read from the edge.
Tensor weighTaps(const Tensor &x, const Tensor &images, llvm::ArrayRef<Taps> axes);

} // namespace vkmlc
