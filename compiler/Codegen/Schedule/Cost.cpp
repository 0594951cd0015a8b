#include "compiler/Codegen/Schedule/Cost.h"

#include "llvm/Support/MathExtras.h"

namespace vkmlc::codegen {
namespace {

using enum Arithmetic;

// These differ little between GPUs. The rates are for one compute unit and one clock, and shared
// memory's allows for the loads that neighbours have in common.
constexpr double kSharedBytesPerClock = 256, kCacheBytesPerClock = 20;
constexpr double kLoadClocks = 500, kBarrierClocks = 40;
/// With fewer invocations on a compute unit, even its arithmetic waits.
constexpr int64_t kEnoughResidents = 512;
/// A vector's address, tests, load and store.
constexpr double kInstructionsPerVector = 6;
/// A vector from shared memory takes two instructions, or the time of two.
constexpr double kInstructionsPerRead = 2;
/// Indices, addresses and conditions.
constexpr int64_t kOtherRegisters = 20;

/// Multiply-adds in the time of one in fp32.
double rateOf(Arithmetic arithmetic, const Chip &chip) {
  // clang-format off
  switch (arithmetic) {
  case Plain: return 1;
  case PackedFp16: return double(chip.fp16Rate);
  case Fp16Dots: return 2;
  case Int8Dots: case ScaledInt8Dots: return 4;
  case Fp16Matrices: return double(chip.matrixRate);
  case Int8Matrices: break;
  }
  // clang-format on
  return double(std::max<int64_t>(2 * chip.matrixRate, 8));
}

int64_t turnsToFill(const TileShape &tile, const TileProduct &product) {
  return llvm::divideCeilSigned(tile.height * tile.width, product.workgroupSize());
}

} // namespace

int64_t countFetchedVectors(const TileProduct &product) {
  return turnsToFill(product.left(), product) + turnsToFill(product.right(), product);
}

Stage stageOf(const TileProduct &product, const Chip &chip, double leftWork, double rightWork) {
  const Arithmetic arithmetic = product.arithmetic;
  const int64_t rows = product.rowsPerInvocation, columns = product.columnsPerInvocation;
  const int64_t steps = product.depth / product.split, perVector = 4 * product.stepsPerWord();
  const auto productCount = double(rows * columns * steps);
  const auto fetched = double(countFetchedVectors(product));
  // The grid's other invocations hold the rest of each matrix.
  const int64_t runs = columns / product.runLength();
  const double reads = usesMatrices(arithmetic)
                           ? 0.75 * double((rows + runs) * steps) / double(perVector)
                           : double((rows + columns) * steps) / double(perVector);
  const double flushes = arithmetic == PackedFp16       ? 1.0 / TileProduct::kPartialSteps
                         : arithmetic == ScaledInt8Dots ? 3.0 / TileProduct::kBlockSteps
                                                        : 0;
  // One invocation takes a whole scaled block of a row, or of four columns.
  auto elementsOf = [&](const TileShape &tile, int64_t lineCount, int64_t linesTogether) {
    const int64_t blockCount = product.depth / TileProduct::kBlockSteps;
    return double(arithmetic == ScaledInt8Dots
                      ? TileProduct::kBlockSteps * linesTogether *
                            turnsToFill({lineCount / linesTogether, blockCount}, product)
                      : perVector * turnsToFill(tile, product));
  };
  const double decoding = leftWork * elementsOf(product.left(), product.rows, 1) +
                          rightWork * elementsOf(product.right(), product.columns, 4);
  const int64_t operandRegisters = usesMatrices(arithmetic)       ? 8 + columns
                                   : arithmetic == PackedFp16     ? rows + columns * (rows + 1) / 2
                                   : arithmetic == ScaledInt8Dots ? 24 + 9 * columns
                                                                  : 2 * (rows + columns);
  return {.instructions = productCount * (1 / rateOf(arithmetic, chip) + flushes) +
                          kInstructionsPerRead * reads + kInstructionsPerVector * fetched +
                          decoding,
          .sharedBytes = 16 * (reads + 2 * fetched),
          .loadedBytes = 16 * fetched,
          .registers = rows * columns + operandRegisters + kOtherRegisters};
}

double clocksOf(const Stage &stage, const Launch &launch, const Chip &chip, bool prefetches) {
  const auto size = double(launch.workgroupSize);
  const std::array<double, 3> pipes = {stage.instructions * size / double(chip.lanes),
                                       stage.sharedBytes * size / kSharedBytesPerClock,
                                       stage.loadedBytes * size / kCacheBytesPerClock};
  // They overlap, but not wholly.
  const double busy = 0.75 * std::ranges::max(pipes) + 0.25 * (pipes[0] + pipes[1] + pipes[2]);
  // One subgroup cannot issue in every clock.
  const double working = std::max(busy, 2 * stage.instructions);
  const double alone =
      2 * kBarrierClocks + (prefetches ? std::max(working, kLoadClocks) : working + kLoadClocks);

  int64_t residents =
      std::min(chip.invocations, chip.registers / launch.registers) / launch.workgroupSize;
  if (chip.hasSharedMemory() && launch.sharedBytes > 0)
    residents = std::min(residents, chip.sharedBytes / launch.sharedBytes);
  residents = std::max<int64_t>(residents, 1);
  // Chips of one kind differ in their units, so a last round counts as somewhat empty on any.
  const double perUnit =
      std::max(double(launch.groupCount) / double(chip.computeUnits), 1.0) + 0.25;
  const double throughput = perUnit * busy, roundCount = std::max(perUnit / double(residents), 1.0);
  // Other workgroups hide most of the waiting.
  const double clocks = std::max(throughput, roundCount * alone) +
                        0.25 * std::min(throughput, roundCount * (alone - busy));
  // An idle unit also leaves its share of the bandwidth unused.
  const double idleness = double(chip.computeUnits) / double(launch.groupCount);
  const double starvation = double(kEnoughResidents) / double(residents * launch.workgroupSize);
  return clocks * (idleness > 1 ? 2 * idleness : 1) * (starvation > 1 ? 1.25 * starvation : 1);
}

Burden burdenOf(const Formula &formula, Arithmetic arithmetic, int64_t groupCount,
                const SampleSizes &sizes, const Chip &chip) {
  const int64_t resultCount = sizes(product(formula.domain()));
  auto bytesOf = [](const Storage &storage, int64_t count) {
    return llvm::divideCeilSigned(count * storage.bytesPerElement, storage.elementsPerByte);
  };
  Burden burden{sizes(formula.countFlops()), 0, groupCount, Burden::Bound::Workgroups};
  for (const Formula::Output &output : formula.outputs)
    burden.byteCount += bytesOf(output.storage, resultCount);
  // A gather or a slice reads only part of its source.
  const bool readsOnce =
      formula.form == Formula::Form::Map && formula.findAll(FormulaNode::Kind::Transform).empty();
  for (const int number : formula.findAll(FormulaNode::Kind::Load)) {
    const FormulaNode &load = formula.nodes[number];
    const int64_t count = sizes(product(load.extents));
    burden.byteCount += bytesOf(load.storage, readsOnce ? std::min(count, resultCount) : count);
  }
  const double flopsPerClock =
      2 * double(chip.computeUnits * chip.lanes) * rateOf(arithmetic, chip);
  if (groupCount >= chip.computeUnits)
    burden.bound =
        double(burden.flops) / flopsPerClock > double(burden.byteCount) / double(chip.bytesPerClock)
            ? Burden::Bound::Arithmetic
            : Burden::Bound::Traffic;
  return burden;
}

} // namespace vkmlc::codegen
