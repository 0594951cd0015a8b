#pragma once

#include "compiler/Codegen/Kernels/Staging.h"

namespace vkmlc::codegen {

/// Cooperative matrices, as square blocks that belong to the whole workgroup. Each subgroup has one
/// matrix of a block. Their shape is a specialisation constant, so one kernel serves every device.
///
/// Which invocation holds which element is opaque, so all else is done in shared memory. Operands
/// lie there as float16, and sums as float32.
class MatrixBlocks {
public:
  static constexpr int64_t kSide = MatrixShape::kBlock;
  /// An invocation's own elements of a block, side by side in one row.
  static constexpr int64_t kRun = kSide * kSide / MatrixShape::kInvocations;

  explicit MatrixBlocks(ShaderContext &context);

  SharedArray declareHalves(const char *name, int64_t height, int64_t width) const;
  /// Room for one block of sums.
  SharedArray declareSums(const char *name) const;

  /// Blocks of sums that start as zeros, row by row.
  llvm::SmallVector<std::string> declareTotals(int64_t count) const;
  /// Adds `left` times `right` to the totals, which are `width` blocks wide.
  void multiply(llvm::ArrayRef<std::string> totals, int64_t width, const SharedArray &left,
                const SharedArray &right, int64_t depth, bool isRightTransposed = false) const;
  /// Multiplies each of the totals by the elements of `factors`.
  void scale(llvm::ArrayRef<std::string> totals, const SharedArray &factors) const;
  /// Passes a block through `array`, with one barrier, and names the invocation's run of it.
  llvm::SmallVector<std::string> share(const std::string &total, const SharedArray &array) const;

  /// Where the invocation's run is; the column is counted in runs.
  Expr ownRow, ownRun;

private:
  ShaderContext &context;
  CodeWriter &writer;
};

} // namespace vkmlc::codegen
