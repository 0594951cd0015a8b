// How each op reads its operands. Fusion, layout, the evaluator and the kernel generator work from
// these index maps and not from the kinds of op.
#pragma once

#include "dialects/NN/NN.h"

namespace vkmlc::nn {

/// A reshape or a transpose: each element of the source appears exactly once.
inline bool isRearrangement(mlir::Operation *op) {
  return mlir::isa_and_present<ReshapeOp, TransposeOp>(op);
}
/// An op each of whose elements is an element of operand 0, or a fill.
inline bool isView(mlir::Operation *op) {
  return isRearrangement(op) || mlir::isa_and_present<BroadcastOp, ViewOp, GatherOp>(op);
}
/// An op that combines many elements into each of its own.
inline bool isHeavy(mlir::Operation *op) {
  return mlir::isa_and_present<ReduceOp, SoftmaxOp, ContractOp, ConvOp>(op);
}

/// Composing index maps can double their size with each view, so a kernel reads through no more.
inline constexpr int kMaxViewDepth = 8;

/// The value that a chain of rearrangements starts from; `value` if there is none.
mlir::Value rearrangedBase(mlir::Value value);

/// For a view, an elementwise op or a softmax: the index into the operand, from the coordinates of
/// the result. A gather's source has the coordinate after the last for the position picked.
Index operandMap(mlir::OpOperand &operand);
/// For a rearrangement: the index into the result, from the coordinates of the source.
Index inverseMap(mlir::Operation *rearrangement);

/// A reduce, contract or conv: it combines, over all of `extents`, the product of its operands.
/// An operand read outside its bounds is zero.
struct Reduction {
  Function combiner;
  Shape extents;
  /// The coordinates are those of the result, then those within `extents`.
  llvm::SmallVector<Index, 2> operandMaps;
};

std::optional<Reduction> reductionOf(mlir::Operation *op);

} // namespace vkmlc::nn
