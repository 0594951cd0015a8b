// The template of large products on a GPU's matrix units.

#include "compiler/Codegen/Kernels/MatrixBlocks.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

void writeTemplate(ShaderContext &context, const MatrixTiles &schedule) {
  constexpr int64_t kSide = MatrixBlocks::kSide, kRun = MatrixBlocks::kRun;
  MatmulWriter product(context, schedule, MatrixShape::kInvocations);
  const MatrixBlocks blocks(context);
  const SharedArray rowTile = blocks.declareHalves("rowTile", schedule.rows, schedule.depth);
  const SharedArray columnTile =
      blocks.declareHalves("columnTile", schedule.depth, schedule.columns);
  const int64_t width = schedule.columns / kSide;
  const auto totals = blocks.declareTotals(schedule.rows / kSide * width);

  auto rowFactor = [&](const Expr &row, const Expr &vector, int64_t i) {
    return product.rowFactor(row, vector * 8 + i);
  };
  auto columnFactor = [&](const Expr &depth, const Expr &vector, int64_t i) {
    return product.columnFactor({vector, 8, i}, depth);
  };
  // Weights lie in blocks of 8 columns, so a column of vectors is what is contiguous.
  product.forEachStage(
      {{rowTile, vectorsOf(context, ElementType::F16, rowFactor)},
       {columnTile, vectorsOf(context, ElementType::F16, columnFactor), /*isDownColumns=*/true}},
      [&] { blocks.multiply(totals, width, rowTile, columnTile, schedule.depth); });

  for (const int64_t number : llvm::seq(std::ssize(totals))) {
    // With two arrays in turn, one block's barrier also guards the array of the one before.
    const auto sums =
        blocks.share(totals[number], blocks.declareSums(number % 2 == 0 ? "evenSums" : "oddSums"));
    const Expr row = blocks.ownRow + number / width * kSide,
               run = blocks.ownRun + number % width * (kSide / kRun);
    context.elements.store(llvm::map_to_vector<kRun>(llvm::seq(kRun), [&](int64_t i) {
      return product.resultAt(row, {run, kRun, i}, sums[i]);
    }));
  }
}

} // namespace vkmlc::codegen
