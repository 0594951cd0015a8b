// The template of large matmuls on a GPU's matrix units.

#include "compiler/Codegen/Kernels/MatrixBlocks.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

void writeTemplate(KernelContext &context, const MatrixTiles &schedule) {
  constexpr int64_t kSide = MatrixBlocks::kSide, kRun = MatrixBlocks::kRun;
  MatmulWriter matmul(context, schedule, MatrixShape::kInvocations);
  const MatrixBlocks blocks(context);
  const SharedArray rowTile = blocks.declareFp16("rowTile", schedule.rows, schedule.depth);
  const SharedArray columnTile = blocks.declareFp16("columnTile", schedule.depth, schedule.columns);
  const int64_t width = schedule.columns / kSide;
  const auto accumulators = blocks.declareAccumulators(schedule.rows / kSide * width);

  auto rowOperand = [&](const Expr &row, const Expr &vector, int64_t i) {
    return matmul.rowOperand(row, vector * 8 + i);
  };
  auto columnOperand = [&](const Expr &depth, const Expr &vector, int64_t i) {
    return matmul.columnOperand({vector, 8, i}, depth);
  };
  // Weights lie in blocks of 8 columns, so a column of vectors is what is contiguous.
  matmul.forEachStage(
      {{rowTile, vectorsOf(context, ElementType::F16, rowOperand)},
       {columnTile, vectorsOf(context, ElementType::F16, columnOperand), /*isDownColumns=*/true}},
      [&] { blocks.multiply(accumulators, width, rowTile, columnTile, schedule.depth); });

  for (const int64_t number : llvm::seq(std::ssize(accumulators))) {
    // With two arrays in turn, one block's barrier also guards the array of the one before.
    const auto sums = blocks.share(accumulators[number],
                                   blocks.declareSums(number % 2 == 0 ? "evenSums" : "oddSums"));
    const Expr row = blocks.ownRow + number / width * kSide,
               run = blocks.ownRun + number % width * (kSide / kRun);
    context.elements.store(llvm::map_to_vector<kRun>(
        llvm::seq(kRun), [&](int64_t i) { return matmul.resultAt(row, {run, kRun, i}, sums[i]); }));
  }
}

} // namespace vkmlc::codegen
