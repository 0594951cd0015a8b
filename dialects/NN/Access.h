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
/// A view that is an index map and no more: it has no fill and no table of indices.
inline bool isPlainView(mlir::Operation *op) { return isView(op) && op->getNumOperands() == 1; }
/// A search that works in its result's memory, and so takes no epilogue.
inline bool worksInResult(mlir::Operation *op) {
  return mlir::isa_and_present<InvertOp, RecurOp, SuppressOp>(op);
}
/// An op that looks through its operands for each of its elements.
inline bool isSearch(mlir::Operation *op) {
  return worksInResult(op) || mlir::isa_and_present<MergeOp, ScatterOp, AlignOp>(op);
}
/// An op that combines many elements into each of its own.
inline bool isHeavy(mlir::Operation *op) {
  return isSearch(op) ||
         mlir::isa_and_present<ReduceOp, SoftmaxOp, ContractOp, ConvOp, TransformOp>(op);
}

/// An op that needs a kernel, unless it is decoded in its readers' loads.
inline bool computes(mlir::Operation *op) {
  return isHeavy(op) || mlir::isa_and_present<ElementwiseOp, AppendOp>(op);
}

/// Composing index maps can double their size with each view, so a kernel reads through no more.
inline constexpr int kMaxViewDepth = 8;

/// The value that a chain of rearrangements starts from; `value` if there is none.
mlir::Value rearrangedBase(mlir::Value value);

/// A value as an index map on another.
struct Viewed {
  mlir::Value source;
  Index map;
};

/// Looks back from `value` through up to kMaxViewDepth plain views.
Viewed traceViews(mlir::Value value);
/// `map` after `inner`, where `inner` is applied to the elements of a tensor of `shape`.
Index composeOver(const Index &map, const Index &inner, const Shape &shape);

/// For a view, an elementwise op or a softmax: the index into the operand, from the coordinates of
/// the result. A gather's source has the coordinate after the last for the position picked.
/// A search has such a coordinate for each of its `searchedLengths`. An append is taken to start at
/// 0.
Index operandMap(mlir::OpOperand &operand);
Shape searchedLengths(mlir::Operation *search);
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

/// The axes of its source that a reduce or a softmax combines, in ascending order.
Extents rowAxesOf(mlir::Operation *op);

/// The ways in which heavy ops can share a kernel.
enum class KernelForm : uint8_t {
  Map,       ///< There is none, or one search or transform.
  Reduction, ///< Sums over the same extents, each with one result or one for each element stored.
  Rows,      ///< Reduces and softmaxes over the same axes of the shape that is stored.
  Attention, ///< A contract, a softmax of what follows from it, and a contract that sums that.
             ///< For a block of keys, the greatest score and weight of each row follow.
};

/// What a kernel computes in order to give `result`: the result itself, or what it appends.
mlir::Value storedPart(mlir::Value result);

/// The shape over which the work of a kernel's body is spread.
const Shape &domainOf(mlir::Block &body);

/// `heavyOps` are in order, and `stored` is the kernel's domain.
std::optional<KernelForm> kernelFormOf(llvm::ArrayRef<mlir::Operation *> heavyOps,
                                       const Shape &stored);

} // namespace vkmlc::nn
