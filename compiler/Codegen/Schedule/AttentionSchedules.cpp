// A tile of attention has some queries, and all or part of their results, and walks the keys.

#include "compiler/Codegen/Schedule/AttentionNodes.h"
#include "compiler/Codegen/Schedule/Schedule.h"

namespace vkmlc::codegen {
namespace {

/// The multiply-adds in one iteration, which takes several keys to pay for rescaling the results.
constexpr int64_t kCpuProductsPerIteration = 768, kGpuProductsPerIteration = 512;
/// The results in one invocation's registers. More tiles share a wider head, and repeat its scores.
constexpr int64_t kGpuMaxValues = 64, kGpuMaxValuesOfFewQueries = 16;
constexpr int64_t kGpuWorkgroupSize = 128;
/// Longer heads would not fit in 32 KiB of shared memory.
constexpr int64_t kMaxMatrixDepth = 128;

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
      : formula(formula), accesses(accesses), target(target), nodes(formula),
        valueAxis(findFreeAxis(accesses, nodes.weightsRead)),
        queryAxis(findFreeAxis(accesses, 1 - nodes.weightsRead)),
        valueCount(valueAxis < 0 ? 1 : accesses.outer[valueAxis]), depth(nodes.depth) {}

  Schedules list() const {
    Schedules all;
    if (suitsMatrices())
      all.emplace_back(MatrixAttention{queryAxis, valueAxis});
    if (target.family == ScheduleFamily::Cpu) {
      for (const int64_t productCount : {kCpuProductsPerIteration, kCpuProductsPerIteration / 2})
        all.emplace_back(forCpu(productCount));
      return all;
    }
    const int64_t most = product(accesses.outer) / valueCount < kGpuWorkgroupSize
                             ? kGpuMaxValuesOfFewQueries
                             : std::min(kGpuMaxValues, 2 * target.maxAccumulators);
    for (const int64_t enough : {target.enoughInvocations, target.enoughInvocations / 16})
      for (const int64_t valueLimit : {most, most / 2})
        all.emplace_back(forGpu(valueLimit, enough));
    return all;
  }

private:
  bool suitsMatrices() const {
    return !target.matrixShapes.empty() &&
           formula.nodes[nodes.scoresNode].operandType == ElementType::F16 &&
           formula.findHeavy()->operandType == ElementType::F16 && queryAxis >= 0 &&
           valueAxis >= 0 && accesses.outer[queryAxis] >= 16 && accesses.inner[0] >= 16 &&
           accesses.variables[valueAxis].extent.isConstant() &&
           std::max(depth, valueCount) <= kMaxMatrixDepth && target.maxSharedBytes >= 32768 &&
           nodes.findKeysRead(queryAxis);
  }

  RegisterTiles forCpu(int64_t productCount) const {
    const bool hasManyQueries = queryAxis >= 0 && accesses.outer[queryAxis] > 2;
    return complete({.vectorAxis = hasManyQueries ? queryAxis : valueAxis,
                     .vectorWidth = kLaneCount,
                     .workgroupSize = kLaneCount},
                    llvm::divideCeilSigned(valueCount, hasManyQueries ? 1 : kLaneCount),
                    productCount);
  }

  RegisterTiles forGpu(int64_t valueLimit, int64_t enoughInvocations) const {
    RegisterTiles schedule{.sharersAreAdjacent = false, .workgroupSize = kGpuWorkgroupSize};
    const int64_t partCount = llvm::divideCeilSigned(valueCount, valueLimit);
    const int64_t tileCount = product(accesses.outer) / valueCount * partCount;
    while (tileCount * schedule.split < enoughInvocations &&
           schedule.split < schedule.workgroupSize && 4 * schedule.split <= accesses.inner[0])
      schedule.split *= 2;
    return complete(schedule,
                    std::min(valueCount, 4 * llvm::divideCeilSigned(valueCount, 4 * partCount)),
                    kGpuProductsPerIteration);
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
  AttentionNodes nodes;
  int64_t valueAxis, queryAxis, valueCount, depth;
};

} // namespace

Schedules listForAttention(const Formula &formula, const Accesses &accesses, const Target &target) {
  return AttentionScheduler(formula, accesses, target).list();
}

} // namespace vkmlc::codegen
