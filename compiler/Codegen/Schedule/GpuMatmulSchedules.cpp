// Schedules for matmuls that are large enough to stage tiles in a GPU's shared memory.

#include "compiler/Codegen/Schedule/Schedule.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

constexpr size_t kCandidateCount = 16;
/// The vectors that an invocation may hold for the next stage.
constexpr int64_t kMaxPrefetchedVectors = 8;

/// Costs are times relative to one multiply-add for each step of each result on a busy device.
class MatmulScheduler {
public:
  MatmulScheduler(const Formula &formula, const Accesses &accesses, int64_t columnAxis,
                  const Target &target)
      : heavy(*formula.findHeavy()), accesses(accesses), target(target), columnAxis(columnAxis),
        columnCount(accesses.outer[columnAxis]), depthCount(product(accesses.inner)) {}

  Schedules list() && {
    const bool hasMatrices = !target.matrixShapes.empty() && heavy.operandType == ElementType::F16;
    for (const int64_t columns : {16, 32, 64, 128}) {
      std::optional<MatmulTile> tile = findAxes(columns);
      if (!tile)
        continue;
      for (const int64_t rows : {16, 32, 64, 128}) {
        tile->rows = rows;
        addSharedTiles(*tile);
        if (hasMatrices && std::min(rows, columns) >= MatrixShape::kBlock)
          addMatrixTiles(*tile);
      }
    }
    return std::move(ranking).take(kCandidateCount);
  }

private:
  std::optional<MatmulTile> findAxes(int64_t columns) const {
    MatmulTile tile{.columnRead = accesses.isInvariant(0, columnAxis, columns) ? 1 : 0,
                    .columnAxis = columnAxis,
                    .columns = columns};
    for (int64_t axis = 0; axis < std::ssize(accesses.outer); ++axis)
      if (axis != columnAxis && accesses.isInvariant(tile.columnRead, axis))
        tile.rowAxes.push_back(axis);
    if (!accesses.isInvariant(1 - tile.columnRead, columnAxis, columns) || countRows(tile) < 16 ||
        columnCount < 12)
      return std::nullopt;
    return tile;
  }

  int64_t countRows(const MatmulTile &tile) const {
    return product(select(accesses.outer, tile.rowAxes));
  }

  void addSharedTiles(const MatmulTile &tile) {
    constexpr std::pair<int64_t, int64_t> kRowsAndVectors[] = {{8, 2}, {8, 1}, {4, 1}, {2, 1}};
    SharedTiles tiles{tile};
    tiles.packsInt8 = heavy.operandType == ElementType::I8 && target.has("shaderIntegerDotProduct");
    const int64_t perWord = tiles.packsInt8 ? 4 : 1;
    for (const auto [rows, vectors] : kRowsAndVectors) {
      for (const int64_t split : {1, 2, 4, 8}) {
        tiles.rowsPerInvocation = rows;
        tiles.vectorsPerInvocation = vectors;
        tiles.split = split;
        const int64_t wordCount = std::max<int64_t>(tiles.packsInt8 ? 8 : 16, 8 * split);
        tiles.depth = wordCount * perWord;
        const int64_t size = tiles.workgroupSize(), accumulatorCount = 4 * rows * vectors;
        const int64_t byteCount = 4 * (tile.rows * (wordCount + 4) + wordCount * tile.columns) +
                                  (split > 1 ? 16 * size : 0);
        if (size < 64 || size > target.maxInvocations ||
            accumulatorCount > target.maxAccumulators || byteCount > target.maxSharedBytes ||
            (split > 1 && depthCount < 4 * tiles.depth))
          continue;
        // A load from shared memory costs about two multiply-adds.
        const double perStep =
            (1 + 2 * double(rows + 4 * vectors) / double(accumulatorCount)) / double(perWord);
        add(tiles, size, llvm::divideCeilSigned((tile.rows + tile.columns) * tiles.depth / 4, size),
            perStep + 8.0 * double(split - 1) / double(depthCount));
      }
    }
  }

  void addMatrixTiles(const MatmulTile &tile) {
    constexpr int64_t kSize = MatrixShape::kInvocations, kSumsBytes = 2 * 32 * 36 * 4;
    MatrixTiles tiles{tile};
    for (const int64_t depth : {32, 64}) {
      tiles.depth = depth;
      const int64_t byteCount = 2 * (tile.rows * (depth + 8) + depth * (tile.columns + 8));
      if (tile.rows * tile.columns / kSize <= target.maxAccumulators &&
          byteCount + kSumsBytes <= target.maxSharedBytes)
        add(tiles, kSize, (tile.rows + tile.columns) * depth / 8 / kSize, 0.125);
    }
  }

  /// An invocation loads `vectorCount` vectors in each stage.
  template <typename Tiles>
  void add(Tiles tiles, int64_t workgroupSize, int64_t vectorCount, double arithmetic) {
    if (vectorCount > 2 * kMaxPrefetchedVectors)
      return;
    const double fill = fillOf(countRows(tiles), tiles.rows) * fillOf(columnCount, tiles.columns);
    const auto area = double(tiles.rows * tiles.columns);
    const double invocations =
        double(product(accesses.outer)) / fill / area * double(workgroupSize);
    // Each vector that is loaded costs its address, its tests and a store.
    const double loads = 48 * double(vectorCount * workgroupSize) / area / double(tiles.depth);
    const double barriers = 32 * double(workgroupSize) / area / double(tiles.depth);
    const double cost = (arithmetic + loads + barriers) / fill / fillOf(depthCount, tiles.depth) *
                        std::max(double(target.enoughInvocations) / invocations, 1.0);
    ranking.add(cost, tiles);
    tiles.prefetches = true;
    // It hides the loads' latency where there are few other workgroups to run, and costs registers.
    if (depthCount > 2 * tiles.depth && vectorCount <= kMaxPrefetchedVectors)
      ranking.add(cost * (target.maxAccumulators >= 64 ? 0.9 : 1.1), tiles);
  }

  const FormulaNode &heavy;
  const Accesses &accesses;
  const Target &target;
  int64_t columnAxis, columnCount, depthCount;
  Ranking ranking;
};

} // namespace

Schedules listForGpuMatmul(const Formula &formula, const Accesses &accesses, int64_t columnAxis,
                           const Target &target) {
  const FormulaNode *heavy = formula.findHeavy();
  if (!heavy || heavy->reads.size() != 2 || columnAxis < 0 || product(accesses.inner) < 8 ||
      (heavy->type != ElementType::F32 && heavy->type != ElementType::I32))
    return {};
  return MatmulScheduler(formula, accesses, columnAxis, target).list();
}

} // namespace vkmlc::codegen
