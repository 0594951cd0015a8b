#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// The attributes that say where a result's element lies in the source, and how that is rounded.
llvm::StringRef transformOf(Node &node);
llvm::StringRef roundingOf(Node &node, bool shrinks);
llvm::StringRef aspectPolicyOf(Node &node);
inline size_t scalesPositionOf(Node &node) { return node.opset() < 11 ? 1 : 2; }
/// Whether align_corners has no agreed result where a scale shrinks an axis to a fraction. ONNX
/// Runtime and PyTorch align the corners of the rounded length, and from opset 19 ONNX's tests
/// those of the unrounded one.
inline bool disputesCorners(Node &node) {
  return node.opset() >= 19 && transformOf(node) == "align_corners";
}

/// An axis whose old or new length is symbolic, so that no table can be made for it.
struct SymbolicResize {
  int64_t axis;
  /// Where there is no scale, the new length is given.
  std::optional<double> scale;
  Expr newLength;
};

/// Where `changesShape` is 0 and not 1, the nearest element is the one at the same position.
mlir::Value resizeByFormulas(Node &node, mlir::Value x, const SymbolicResize &resize,
                             llvm::StringRef mode, const Expr &changesShape);

/// An axis whose scale is a float32 on the device.
struct RunTimeAxis {
  int64_t axis;
  Tensor scale;
  /// If it is 0, it follows from the scale.
  Expr newLength;
  /// For tf_crop_and_resize: the start and the end, as fractions of the length.
  std::optional<std::pair<Tensor, Tensor>> region;
};

/// Where each element of the result lies in the source, in the steps of ONNX Runtime's float32.
Tensor positionsInFloats(const RunTimeAxis &axis, const Expr &length);
/// In int32. They may lie outside the source.
Tensor nearestTo(const Tensor &positions, const Tensor &scale);
Tensor filterWeight(const Tensor &distance, bool isCubic);

Tensor resizeAxisAtRunTime(const Tensor &x, RunTimeAxis axis, llvm::StringRef mode,
                           const Expr &changesShape);
/// The whole node, whose operands cover the `listed` axes.
mlir::Value resizeAtRunTime(Tensor x, const Extents &listed, llvm::StringRef mode);

} // namespace vkmlc
