// Sizes that depend on data. The device computes each, and a readback makes it a symbol.
#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

inline constexpr Range kAnySize{-kMaxExtent, kMaxExtent};
/// For a count of up to `length`.
inline Range upTo(const Expr &length) {
  return {0, std::clamp<int64_t>(length.range().high, 1, kMaxExtent)};
}

/// Whether the input is given, and no formula of the sizes tells its elements.
bool isData(const Node &node, size_t position);

/// The elements of a short list of whole numbers. Those that follow from sizes stay formulas. A run
/// fails if one of the others is outside `range`, once it is clamped to 32 bits.
Shape readBack(const Tensor &list, llvm::StringRef role, Range range = {});

/// As `Node::knownSizes`, but data is read back.
Shape sizeOperand(Node &node, llvm::StringRef name, size_t position, Range range = {});

/// For a Reshape whose shape is data: its sizes, with each 0 that copies, and any -1 that is data,
/// worked out.
Shape readBackReshape(Node &node);
/// For a Slice, or a Range, with an operand that is data.
mlir::Value readBackSlice(Node &node);
mlir::Value readBackRange(Node &node);

} // namespace vkmlc
