// The ops between an image and the tensor that a model reads or gives.
#pragma once

#include "compiler/Support/Options.h"
#include "dialects/NN/Builder.h"

namespace vkmlc {

/// The longest side that any device allows.
inline constexpr Range kImageSides{1, 32768};

/// The axes of a tensor that is one picture. A tensor of rank 2 has no axis of channels.
struct PictureAxes {
  /// Throws a Refusal if the shape is no picture's, or could be that of two.
  PictureAxes(const Shape &shape, const ImageForm &form);

  Shape sizeIn(const Shape &shape) const { return {shape[row], shape[row + 1]}; }

  /// The columns follow the rows.
  int64_t row = 0;
  std::optional<int64_t> channel;
};

/// `pixels` is float32 [height, width, 4].
mlir::Value readImage(nn::Builder builder, mlir::Value pixels, const Shape &shape, ElementType type,
                      const ImageForm &form);

/// Gives [height, width], each element a whole pixel.
mlir::Value writeImage(nn::Builder builder, mlir::Value tensor, const Shape &size,
                       const ImageForm &form);

/// Fits float32 [channels, height, width] into `size`. `fill` is for a letterbox's margins.
mlir::Value fitPicture(nn::Builder ruled, mlir::Value planes, const Shape &size,
                       const ImageForm &form, double fill);

} // namespace vkmlc
