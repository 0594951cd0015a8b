#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// The attributes that say where a result's element lies in the source, and how that is rounded.
llvm::StringRef transformOf(Node &node);
llvm::StringRef roundingOf(Node &node, bool shrinks);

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

/// The nearest position in the source for each one of the result, in int32, worked out on the
/// device in the steps of ONNX Runtime's float32. They may lie outside the source.
Tensor nearestInFloats(Node &node, const Expr &length, const Expr &newLength,
                       std::optional<double> scale);

} // namespace vkmlc
