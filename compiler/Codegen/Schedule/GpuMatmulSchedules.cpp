// Schedules for matmuls that are large enough to stage tiles in a GPU's shared memory.

#include "compiler/Codegen/Schedule/Cost.h"
#include "compiler/Codegen/Schedule/ScaledWeights.h"
#include "compiler/Codegen/Schedule/Schedule.h"

namespace vkmlc::codegen {
namespace {

using enum Arithmetic;
using Kind = FormulaNode::Kind;

/// The vectors that an invocation may bring in for a stage, and hold for the next.
constexpr int64_t kMaxFetchedVectors = 16, kMaxPrefetchedVectors = 8;

class MatmulScheduler {
public:
  MatmulScheduler(const Formula &formula, const Accesses &accesses, int64_t columnAxis,
                  const Target &target)
      : formula(formula), heavy(*formula.findHeavy()), accesses(accesses), target(target),
        columnAxis(columnAxis), columnCount(accesses.outer[columnAxis]),
        depthCount(product(accesses.inner)), work{workOf(heavy.reads[0]), workOf(heavy.reads[1])} {}

  Schedules list() && {
    for (const int64_t columns : {16, 32, 64, 128}) {
      std::optional<SharedTiles> tiles = findAxes(columns);
      if (!tiles)
        continue;
      for (const Arithmetic arithmetic : listArithmetics(*tiles))
        for (const int64_t rows : {16, 32, 64, 128}) {
          tiles->product = {.arithmetic = arithmetic, .rows = rows, .columns = columns};
          if (usesMatrices(arithmetic))
            addMatrixTiles(*tiles);
          else
            addRegisterTiles(*tiles);
        }
    }
    return std::move(ranking).take();
  }

private:
  /// The instructions that compute an element of an operand.
  double workOf(const Read &read) const {
    const FormulaNode &node = formula.nodes[read.node];
    if (node.kind == Kind::Load)
      return node.storage.elementsPerByte > 1 ? 1 : 0;
    double sum = 0;
    for (const Read &input : node.reads)
      sum += workOf(input);
    if (node.kind == Kind::Reduce)
      return (sum + 3) * double(product(node.inner).constantPart());
    return sum + (node.kind == Kind::Function && node.function != Function::Copy ? 1 : 0);
  }

  std::optional<SharedTiles> findAxes(int64_t columns) const {
    SharedTiles tiles{.columnRead = accesses.isInvariant(0, columnAxis, columns) ? 1 : 0,
                      .columnAxis = columnAxis};
    for (int64_t axis = 0; axis < std::ssize(accesses.outer); ++axis)
      if (axis != columnAxis && accesses.isInvariant(tiles.columnRead, axis))
        tiles.rowAxes.push_back(axis);
    if (!accesses.isInvariant(1 - tiles.columnRead, columnAxis, columns) || countRows(tiles) < 16 ||
        columnCount < 12)
      return std::nullopt;
    tiles.leftLiesAlongDepth = accesses.findAlongDepth(1 - tiles.columnRead) != nullptr;
    tiles.rightLiesAlongDepth = accesses.findAlongDepth(tiles.columnRead) != nullptr;
    return tiles;
  }

  /// Such an operand's terms fill the registers, and leave none for wider or earlier loads.
  bool sumsInLoads() const { return formula.findAll(Kind::Reduce).size() > 1; }

  int64_t countRows(const SharedTiles &tiles) const {
    return product(select(accesses.outer, tiles.rowAxes));
  }

  bool hasScaledBlocks(int read) const {
    const std::optional<ScaledWeights> weights = findScaledWeights(formula, heavy.reads[read]);
    const int64_t depthAxis = std::ssize(accesses.outer);
    return weights && mayQuantise(formula) && heavy.type == ElementType::F32 &&
           accesses.inner.size() == 1 && accesses.isMultiple(depthAxis, TileProduct::kBlockSteps) &&
           llvm::all_of(accesses.all, [&](const Accesses::Access &access) {
             return access.heavyRead != read ||
                    access.storage == &formula.nodes[weights->codes.node].storage ||
                    accesses.strideOf(access, depthAxis, TileProduct::kBlockSteps) == Stride::Zero;
           });
  }

  llvm::SmallVector<Arithmetic> listArithmetics(const SharedTiles &tiles) const {
    const bool hasDots = target.has("shaderIntegerDotProduct");
    if (heavy.operandType == ElementType::I8) {
      llvm::SmallVector<Arithmetic> all = {hasDots ? Int8Dots : Plain};
      if (!target.int8MatrixShapes.empty())
        all.push_back(Int8Matrices);
      return all;
    }
    llvm::SmallVector<Arithmetic> all = {Plain};
    if (hasDots && hasScaledBlocks(tiles.columnRead))
      all.push_back(ScaledInt8Dots);
    if (heavy.operandType == ElementType::F16 && !target.matrixShapes.empty())
      all.push_back(Fp16Matrices);
    else if (heavy.operandType == ElementType::F16 && target.computesInFp16() && !sumsInLoads())
      all.push_back(target.has(kMixedDot) ? Fp16Dots : PackedFp16);
    return all;
  }

  void addRegisterTiles(SharedTiles tiles) {
    constexpr std::pair<int64_t, int64_t> kRowsAndColumns[] = {{8, 8}, {8, 4}, {4, 8},
                                                               {4, 4}, {2, 8}, {2, 4}};
    TileProduct &product = tiles.product;
    for (const auto [rows, columns] : kRowsAndColumns) {
      if (columns % product.runLength() != 0 || (columns > rows && columns != product.runLength()))
        continue;
      for (const int64_t split : {1, 2, 4, 8}) {
        product.rowsPerInvocation = rows;
        product.columnsPerInvocation = columns;
        product.split = split;
        const int64_t least =
            std::max(product.arithmetic == Plain ? int64_t{16} : 32,
                     std::max<int64_t>(8 * product.stepsPerWord(), product.stepsPerTurn()) * split);
        for (product.depth = least; product.depth <= 4 * least; product.depth *= 2)
          if (split == 1 || depthCount >= 4 * product.depth)
            add(tiles);
      }
    }
  }

  void addMatrixTiles(SharedTiles tiles) {
    TileProduct &product = tiles.product;
    product.columnsPerInvocation =
        product.columns / MatrixShape::kBlockColumns * product.runLength();
    for (const int64_t size : {64, 128, 256}) {
      product.rowsPerInvocation = product.rows / MatrixShape::blockRows(size);
      for (const int64_t wordCount : {16, 32}) {
        product.depth = wordCount * product.stepsPerWord();
        if (product.accumulatorCount() > 0)
          add(tiles);
      }
    }
  }

  /// What the arithmetic adds to the work on an element, given that of its decoding.
  double withPacking(Arithmetic arithmetic, int read, bool isRight, bool liesAlongDepth) const {
    if (arithmetic == ScaledInt8Dots)
      return isRight ? 1 : work[read] + 4.5;
    if (arithmetic == Plain)
      return work[read];
    const bool liesAsStaged = liesAlongDepth != (isRight && arithmetic == PackedFp16);
    return work[read] + (work[read] > 0 ? 2 : 0) + (liesAsStaged ? 0 : 1);
  }

  void add(SharedTiles tiles) {
    const TileProduct &product = tiles.product;
    const Chip &chip = target.chip;
    const int64_t size = product.workgroupSize(), fetched = countFetchedVectors(product);
    if (size < 64 || size > target.maxInvocations || fetched > kMaxFetchedVectors ||
        product.accumulatorCount() > std::max<int64_t>(chip.maxAccumulators(), 32) ||
        16 * tiles.vectorCount() > target.maxSharedBytes)
      return;
    const int right = tiles.columnRead;
    const Stage stage = stageOf(
        product, chip, withPacking(product.arithmetic, 1 - right, false, tiles.leftLiesAlongDepth),
        withPacking(product.arithmetic, right, true, tiles.rightLiesAlongDepth));
    // Matrices and shares pass each run through shared memory.
    const auto resultCount = double(product.accumulatorCount());
    const double passes = usesMatrices(product.arithmetic) ? 1 : double(product.split - 1);
    const Stage epilogue{.instructions = 100 + resultCount * (8 + 3 * passes),
                         .sharedBytes = 8 * resultCount * passes,
                         .loadedBytes = 2 * resultCount / double(product.split)};
    const int64_t rowCount = countRows(tiles),
                  stageCount = llvm::divideCeilSigned(depthCount, product.depth);
    Launch launch{.groupCount = vkmlc::product(accesses.outer) / rowCount / columnCount *
                                llvm::divideCeilSigned(rowCount, product.rows) *
                                llvm::divideCeilSigned(columnCount, product.columns),
                  .workgroupSize = size,
                  .sharedBytes = 16 * tiles.vectorCount()};
    for (const bool prefetches : {false, true}) {
      if (prefetches && (stageCount <= 2 || fetched > kMaxPrefetchedVectors || sumsInLoads()))
        continue;
      tiles.prefetches = prefetches;
      // An operand that is computed holds its inputs too.
      const auto inFlight = int64_t(4 * double(fetched) + std::min(work[0] + work[1], 48.0));
      launch.registers =
          prefetches ? stage.registers + inFlight
                     : std::max(stage.registers, product.accumulatorCount() + inFlight + 20);
      // Each prefetched vector also holds its address, and a window of symbolic size its bounds.
      const int64_t margin =
          kSpareRegisters + (prefetches ? 2 : 0) * fetched +
          (accesses.inner.size() > 1 && !isStatic(formula.domain()) ? 6 : 0) * fetched;
      const double spilling = launch.registers + margin > chip.maxRegisters ? 4 : 1;
      ranking.add(spilling * (double(stageCount) * clocksOf(stage, launch, chip, prefetches) +
                              clocksOf(epilogue, launch, chip)),
                  tiles);
    }
  }

  const Formula &formula;
  const FormulaNode &heavy;
  const Accesses &accesses;
  const Target &target;
  int64_t columnAxis, columnCount, depthCount;
  std::array<double, 2> work;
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
