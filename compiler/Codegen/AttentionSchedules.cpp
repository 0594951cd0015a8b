// A task of attention has some queries, and all or part of their results, and walks the keys.

#include "compiler/Codegen/LaneMemory.h"
#include "compiler/Codegen/Schedule.h"

namespace vkmlc::codegen {
namespace {

/// The multiply-adds in one iteration, which takes several keys to pay for rescaling the results.
constexpr int64_t kCpuProductsPerIteration = 768, kGpuProductsPerIteration = 512;
/// The results in one invocation's registers. More tasks share a wider head, and repeat its scores.
constexpr int64_t kGpuMaxValues = 64, kGpuMaxValuesOfFewQueries = 16;

/// The longest axis along which a read does not move, or -1 if none is longer than 1.
int64_t findFreeAxis(const Accesses &accesses, int read) {
  int64_t best = -1;
  for (auto [axis, extent] : llvm::enumerate(accesses.outer))
    if (accesses.isInvariant(read, axis) && extent > (best < 0 ? 1 : accesses.outer[best]))
      best = static_cast<int64_t>(axis);
  return best;
}

} // namespace

RegisterTiles scheduleAttention(const Formula &formula, const Accesses &accesses,
                                const Target &target) {
  const int weightsRead = findWeightsRead(formula);
  const int64_t valueAxis = findFreeAxis(accesses, weightsRead),
                queryAxis = findFreeAxis(accesses, 1 - weightsRead);
  const int64_t valueCount = valueAxis < 0 ? 1 : accesses.outer[valueAxis];
  const int64_t depth =
      formula.nodes[formula.findAll(FormulaNode::Kind::Reduce)[0]].inner[0].constantPart();
  const int64_t rank = std::ssize(accesses.outer), keyCount = accesses.inner[0];

  RegisterTiles schedule{.tile = Extents(rank, 1), .order = otherAxes(rank, queryAxis)};
  if (queryAxis >= 0)
    schedule.order.push_back(queryAxis);
  int64_t valuesPerTask = valueCount, productsPerIteration = kGpuProductsPerIteration;
  if (target.family == ScheduleFamily::Cpu) {
    const bool hasManyQueries = queryAxis >= 0 && accesses.outer[queryAxis] > 2;
    schedule.vectorAxis = hasManyQueries ? queryAxis : valueAxis;
    schedule.vectorWidth = schedule.workgroupSize = kLaneCount;
    valuesPerTask = llvm::divideCeilSigned(valueCount, hasManyQueries ? 1 : kLaneCount);
    productsPerIteration = kCpuProductsPerIteration;
  } else {
    schedule.workgroupSize = std::min<int64_t>(target.maxInvocations, 128);
    schedule.sharersAreAdjacent = false;
    const int64_t queryCount = product(accesses.outer) / valueCount;
    const int64_t limit =
        queryCount < schedule.workgroupSize ? kGpuMaxValuesOfFewQueries : kGpuMaxValues;
    const int64_t partCount = llvm::divideCeilSigned(valueCount, limit);
    valuesPerTask = std::min(valueCount, 4 * llvm::divideCeilSigned(valueCount, 4 * partCount));
    while (queryCount * partCount * schedule.split < kEnoughInvocations &&
           schedule.split < schedule.workgroupSize && 4 * schedule.split <= keyCount)
      schedule.split *= 2;
  }
  if (valueAxis >= 0)
    schedule.tile[valueAxis] = valuesPerTask;
  const int64_t steps =
      std::min(productsPerIteration / (depth + valuesPerTask), keyCount / schedule.split);
  schedule.unroll = {int64_t(llvm::bit_floor(uint64_t(std::clamp<int64_t>(steps, 1, 8))))};
  return schedule;
}

} // namespace vkmlc::codegen
