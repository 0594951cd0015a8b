// A tile of attention has some queries, and all or part of their results, and walks the keys.

#include "compiler/Codegen/Schedule/AttentionNodes.h"
#include "compiler/Codegen/Schedule/Cost.h"
#include "compiler/Codegen/Schedule/Schedule.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

/// The multiply-adds in one iteration, which takes several keys to pay for rescaling the results.
constexpr int64_t kCpuProductsPerIteration = 768, kGpuProductsPerIteration = 512;
/// The results in one invocation's registers. More tiles share a wider head, and repeat its scores.
constexpr int64_t kGpuMaxValuesOfFewQueries = 16;
constexpr int64_t kGpuWorkgroupSize = 128;
/// A CPU's are in memory anyway, so they are bounded only by the length of the code.
constexpr int64_t kCpuMaxValues = 256;
/// A score's mask, peak, exponential and sum.
constexpr double kInstructionsPerScore = 14;

/// The longest axis along which a read does not move, or -1 if none is longer than 1.
int64_t findFreeAxis(const Accesses &accesses, int read) {
  int64_t best = -1;
  for (auto [axis, extent] : llvm::enumerate(accesses.outer))
    if (accesses.isInvariant(read, axis) && extent > (best < 0 ? 1 : accesses.outer[best]))
      best = static_cast<int64_t>(axis);
  return best;
}

class AttentionScheduler {
public:
  AttentionScheduler(const Formula &formula, const Accesses &accesses, const Target &target)
      : formula(formula), accesses(accesses), target(target), chip(target.chip), nodes(formula),
        valueAxis(findFreeAxis(accesses, nodes.weightsRead)),
        queryAxis(findFreeAxis(accesses, 1 - nodes.weightsRead)),
        valueCount(valueAxis < 0 ? 1 : accesses.outer[valueAxis]), depth(nodes.depth) {}

  Schedules list() const {
    Schedules all;
    if (target.family == ScheduleFamily::Cpu) {
      for (const int64_t productCount : {kCpuProductsPerIteration, kCpuProductsPerIteration / 2})
        all.emplace_back(forCpu(productCount));
      return all;
    }
    const int64_t most = product(accesses.outer) / valueCount < kGpuWorkgroupSize
                             ? kGpuMaxValuesOfFewQueries
                             : maxUnrolledAccumulators(target);
    for (const int64_t enough : {chip.enoughInvocations(), chip.enoughInvocations() / 16})
      for (const int64_t valueLimit : {most, most / 2})
        all.emplace_back(forGpu(valueLimit, enough));
    Ranking ranking;
    ranking.add(clocksInRegisters(std::get<RegisterTiles>(all[0])), all[0]);
    if (suitsTiles())
      addSharedTiles(ranking);
    const Schedules ranked = std::move(ranking).take(kPromisingCount - all.size());
    all.insert(all.begin(), ranked.begin(), ranked.end());
    return all;
  }

private:
  bool suitsTiles() const {
    return chip.hasSharedMemory() && queryAxis >= 0 && valueAxis >= 0 &&
           accesses.outer[queryAxis] >= 16 && accesses.inner[0] >= 16 &&
           accesses.variables[valueAxis].extent.isConstant() && nodes.findKeysRead(queryAxis);
  }

  /// Each key comes from the cache, to each invocation.
  double clocksInRegisters(const RegisterTiles &tiles) const {
    const int64_t values = tiles.tile[valueAxis < 0 ? 0 : valueAxis];
    const auto productCount = double(tiles.unroll[0] * (depth + values));
    const int64_t tileCount =
        product(accesses.outer) / valueCount * llvm::divideCeilSigned(valueCount, values);
    const Launch launch{llvm::divideCeilSigned(tileCount * tiles.split, tiles.workgroupSize),
                        tiles.workgroupSize, 0, std::min(depth + values + 64, chip.maxRegisters)};
    const Stage keys{.instructions = 1.5 * productCount, .loadedBytes = productCount};
    const Stage shares{.instructions = 4 * double(values), .sharedBytes = 12 * double(values)};
    return double(llvm::divideCeilSigned(accesses.inner[0], tiles.unroll[0] * tiles.split)) *
               clocksOf(keys, launch, chip) +
           std::log2(double(tiles.split)) * clocksOf(shares, launch, chip);
  }

  void addSharedTiles(Ranking &ranking) const {
    llvm::SmallVector<Arithmetic> arithmetics = {Arithmetic::Plain};
    if (!target.matrixShapes.empty() &&
        formula.nodes[nodes.scoresNode].operandType == ElementType::F16 &&
        formula.findHeavy()->operandType == ElementType::F16)
      arithmetics.push_back(Arithmetic::Fp16Matrices);
    for (const Arithmetic arithmetic : arithmetics)
      forEachIndex({3, 3, 2, 3, 2}, [&](llvm::ArrayRef<int64_t> powers) {
        const int64_t size = 64 << powers[0], keys = 32 << powers[2];
        TileProduct scores{
            .arithmetic = arithmetic,
            .columns = keys,
            .depth = std::min<int64_t>(32 << powers[3],
                                       llvm::alignTo(depth, usesMatrices(arithmetic) ? 32 : 4)),
            .rowsPerInvocation = 1 << powers[1]};
        const int64_t gridWidth = 32 / scores.runLength();
        scores.rows = size / gridWidth * scores.rowsPerInvocation;
        scores.columnsPerInvocation = keys / gridWidth;
        TileProduct mix = scores;
        const int64_t most = gridWidth * chip.maxAccumulators() / scores.rowsPerInvocation;
        const int64_t partCount = llvm::divideCeilSigned(valueCount, std::min<int64_t>(most, 128));
        mix.depth = keys;
        mix.columns = 32 * llvm::divideCeilSigned(valueCount, 32 * partCount);
        mix.columnsPerInvocation = mix.columns / gridWidth;
        const bool holdsQueries = powers[4] == 1;
        if (size <= target.maxInvocations && (!holdsQueries || scores.depth >= depth))
          add({scores, mix, queryAxis, valueAxis, holdsQueries}, ranking);
      });
  }

  void add(const SharedAttention &attention, Ranking &ranking) const {
    const TileProduct &scores = attention.scores, &mix = attention.mix;
    const int64_t queryCount = accesses.outer[queryAxis];
    const bool hasMatrices = usesMatrices(scores.arithmetic);
    Stage first = stageOf(scores, chip, 0, 0), second = stageOf(mix, chip, 0, hasMatrices ? 1 : 0);
    const int64_t fetched = std::max(countFetchedVectors(scores), countFetchedVectors(mix));
    const Launch launch{.groupCount = product(accesses.outer) / queryCount / valueCount *
                                      llvm::divideCeilSigned(queryCount, scores.rows) *
                                      llvm::divideCeilSigned(valueCount, mix.columns),
                        .workgroupSize = scores.workgroupSize(),
                        // With the peaks, the factors and a flag.
                        .sharedBytes = 16 * attention.vectorCount() +
                                       4 * scores.rows * (scores.gridWidth() + 1) + 16,
                        .registers =
                            second.registers + 2 * scores.accumulatorCount() + 4 * fetched};
    if (launch.sharedBytes > target.maxSharedBytes ||
        launch.registers + kSpareRegisters > chip.maxRegisters)
      return;
    if (attention.holdsQueries)
      first.loadedBytes *= double(scores.columns) / double(scores.rows + scores.columns);
    second.instructions +=
        kInstructionsPerScore * double(scores.accumulatorCount()) +
        double(mix.accumulatorCount() + 2 * scores.rowsPerInvocation * scores.gridWidth());
    ranking.add(
        double(llvm::divideCeilSigned(accesses.inner[0], scores.columns)) *
            (double(llvm::divideCeilSigned(depth, scores.depth)) * clocksOf(first, launch, chip) +
             clocksOf(second, launch, chip)),
        attention);
  }

  RegisterTiles forCpu(int64_t productCount) const {
    const bool hasManyQueries = queryAxis >= 0 && accesses.outer[queryAxis] > 2;
    return complete({.vectorAxis = hasManyQueries ? queryAxis : valueAxis,
                     .vectorWidth = kLaneCount,
                     .workgroupSize = kLaneCount},
                    std::min(llvm::divideCeilSigned(valueCount, hasManyQueries ? 1 : kLaneCount),
                             kCpuMaxValues),
                    productCount);
  }

  RegisterTiles forGpu(int64_t valueLimit, int64_t enoughInvocations) const {
    RegisterTiles schedule{.sharersAreAdjacent = false, .workgroupSize = kGpuWorkgroupSize};
    const int64_t partCount = llvm::divideCeilSigned(valueCount, valueLimit);
    const int64_t tileCount = product(accesses.outer) / valueCount * partCount;
    while (tileCount * schedule.split < enoughInvocations &&
           schedule.split < schedule.workgroupSize && 4 * schedule.split <= accesses.inner[0])
      schedule.split *= 2;
    return complete(
        schedule, std::min(valueCount, 4 * llvm::divideCeilSigned(valueCount, 4 * partCount)),
        std::min(kGpuProductsPerIteration, 12 * (maxUnrolledAccumulators(target) - 12)));
  }

  RegisterTiles complete(RegisterTiles schedule, int64_t valuesPerTile,
                         int64_t productsPerIteration) const {
    const int64_t rank = std::ssize(accesses.outer);
    schedule.tile.assign(rank, 1);
    schedule.order = otherAxes(rank, queryAxis);
    if (queryAxis >= 0)
      schedule.order.push_back(queryAxis);
    if (valueAxis >= 0)
      schedule.tile[valueAxis] = valuesPerTile;
    const int64_t steps = std::min(productsPerIteration / (depth + valuesPerTile),
                                   accesses.inner[0] / schedule.split);
    schedule.unroll = {int64_t(llvm::bit_floor(uint64_t(std::clamp<int64_t>(steps, 1, 8))))};
    return schedule;
  }

  const Formula &formula;
  const Accesses &accesses;
  const Target &target;
  const Chip &chip;
  AttentionNodes nodes;
  int64_t valueAxis, queryAxis, valueCount, depth;
};

} // namespace

Schedules listForAttention(const Formula &formula, const Accesses &accesses, const Target &target) {
  return AttentionScheduler(formula, accesses, target).list();
}

} // namespace vkmlc::codegen
