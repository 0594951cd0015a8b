#pragma once

#include "compiler/Codegen/Kernels/Staging.h"

namespace vkmlc::codegen {

/// Cooperative matrices, as square blocks that belong to the whole workgroup. Each subgroup has one
/// matrix of a block. Their shape is a specialisation constant, so one kernel serves every device.
///
/// Which invocation holds which element is opaque, so all else is done in shared memory. Operands
/// lie there as fp16, and sums as float32.
class MatrixBlocks {
public:
  static constexpr int64_t kSide = MatrixShape::kBlock;
  /// An invocation's own elements of a block, side by side in one row.
  static constexpr int64_t kRun = kSide * kSide / MatrixShape::kInvocations;

  explicit MatrixBlocks(KernelContext &context);

  SharedArray declareFp16(const char *name, int64_t height, int64_t width) const;
  /// Room for one block of sums.
  SharedArray declareSums(const char *name) const;

  /// Blocks of sums that start as zeros, row by row.
  Values declareAccumulators(int64_t count) const;
  /// Adds `left` times `right` to the accumulators, which are `width` blocks wide.
  void multiply(llvm::ArrayRef<Value> accumulators, int64_t width, const SharedArray &left,
                const SharedArray &right, int64_t depth, bool isRightTransposed = false) const;
  /// Multiplies each of the accumulators by the elements of `factors`.
  void scale(llvm::ArrayRef<Value> accumulators, const SharedArray &factors) const;
  /// Passes a block through `array`, with one barrier, and gives the invocation's run of it.
  Values share(const Value &accumulator, const SharedArray &array) const;

  /// Where the invocation's run is; the column is counted in runs.
  Expr ownRow, ownRun;

private:
  /// The matrix of an array at a row and a column, which count elements.
  static Value matrixIn(const SharedArray &array, Type type, const Value &row, const Value &column,
                        bool isTransposed = false);

  KernelContext &context;
  KernelBuilder &builder;
  /// Where the subgroup's matrix lies in a block.
  Value matrixRow, matrixColumn;
};

} // namespace vkmlc::codegen
