// Schedules for any GPU, within the target's limits.

#include "compiler/Codegen/ScalarCode.h"
#include "compiler/Codegen/Schedule.h"
#include "compiler/Codegen/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

/// The axis along which most traffic is contiguous, so that neighbouring invocations coalesce.
int64_t findContiguousAxis(const Accesses &accesses) {
  int64_t best = -1;
  double bestScore = -HUGE_VAL;
  for (auto [axis, extent] : llvm::enumerate(accesses.outer)) {
    double score = 0;
    for (const Accesses::Access &access : accesses.all) {
      const Stride stride = accesses.strideOf(access, axis, 4);
      const double weight = access.isInLoop ? double(product(accesses.inner)) : 1;
      score += weight * (stride == Stride::One ? 1 : stride == Stride::Zero ? 0.5 : -1);
    }
    if (extent > 1 && score >= bestScore) {
      best = static_cast<int64_t>(axis);
      bestScore = score;
    }
  }
  return best;
}

std::optional<SharedTiles> trySharedTiles(const Accesses &accesses, int64_t columnAxis,
                                          const Target &target) {
  // From the most reuse to the most parallelism.
  constexpr std::array<int64_t, 3> kShapes[] = {{64, 64, 8}, {128, 32, 8}, {32, 64, 4},
                                                {64, 32, 4}, {128, 16, 4}, {32, 32, 4},
                                                {16, 32, 2}, {32, 16, 2}};
  const int64_t columnCount = accesses.outer[columnAxis];
  std::optional<SharedTiles> best;
  double bestScore = 0;
  for (const auto [rows, columns, rowsPerInvocation] : kShapes) {
    SharedTiles tiles{.columnAxis = columnAxis,
                      .rows = rows,
                      .columns = columns,
                      .rowsPerInvocation = rowsPerInvocation};
    tiles.columnRead = accesses.isInvariant(0, columnAxis, columns) ? 1 : 0;
    if (!accesses.isInvariant(1 - tiles.columnRead, columnAxis, columns) ||
        tiles.workgroupSize() > target.maxInvocations)
      continue;
    for (int64_t axis = 0; axis < std::ssize(accesses.outer); ++axis)
      if (axis != columnAxis && accesses.isInvariant(tiles.columnRead, axis))
        tiles.rowAxes.push_back(axis);
    const int64_t rowCount = product(select(accesses.outer, tiles.rowAxes));
    if (rowCount < 16 || columnCount < 12)
      continue;

    const double fill = fillOf(rowCount, rows) * fillOf(columnCount, columns);
    const double invocations = double(product(accesses.outer)) / double(4 * rowsPerInvocation);
    const double reuse = double(rows * columns) / double(rows + columns);
    const double score = fill * std::sqrt(reuse * double(rowsPerInvocation)) *
                         std::min(invocations / kEnoughInvocations, 1.0);
    if (score > bestScore) {
      best = tiles;
      bestScore = score;
    }
  }
  return best;
}

RegisterTiles makeRegisterTiles(const Accesses &accesses, int64_t vectorAxis,
                                const Target &target) {
  const int64_t rank = std::ssize(accesses.outer), steps = product(accesses.inner);
  RegisterTiles schedule{.vectorAxis = vectorAxis,
                         .tile = Extents(rank, 1),
                         .order = otherAxes(rank, vectorAxis),
                         .workgroupSize = std::min<int64_t>(target.maxInvocations, 128)};
  if (vectorAxis >= 0) {
    schedule.order.push_back(vectorAxis);
    schedule.vectorWidth = accesses.isMultiple(vectorAxis, 4) ? 4 : 1;
  }
  int64_t taskCount = product(accesses.outer) / schedule.vectorWidth;

  // A product with a vector is bound by its weights, whose blocks of 8 channels each fill a sector
  // of the cache. So a task takes a whole block.
  auto readsBlocks = [&](const Accesses::Access &access) {
    return access.heavyRead == 1 && accesses.strideOf(access, vectorAxis, 8) == Stride::One;
  };
  if (schedule.vectorWidth == 4 && accesses.isMultiple(vectorAxis, 8) && steps >= 32 &&
      llvm::any_of(accesses.all, readsBlocks) && accesses.isInvariant(0, vectorAxis)) {
    schedule.tile[vectorAxis] = 2;
    taskCount /= 2;
  }
  // With tasks to spare, each takes a few neighbours, which share their loads.
  if (steps > 1 && rank > 1) {
    const int64_t rowAxis = schedule.order[rank - 2];
    schedule.tile[rowAxis] = largestDivisor(accesses.outer[rowAxis],
                                            std::min<int64_t>(4, taskCount / kEnoughInvocations));
    taskCount /= schedule.tile[rowAxis];
  }
  // With too few, invocations share a long loop.
  while (taskCount * schedule.split < kEnoughInvocations &&
         schedule.split < schedule.workgroupSize && steps >= 32 && steps >= 8 * schedule.split)
    schedule.split *= 2;
  schedule.unroll = chooseUnroll(accesses.inner, steps <= 9 ? 9 : schedule.split > 1 ? 4 : 8);
  return schedule;
}

} // namespace

Schedule scheduleForGpu(const Formula &formula, const Accesses &accesses, const Target &target) {
  const int64_t axis = findContiguousAxis(accesses);
  const FormulaNode *heavy = formula.findHeavy();
  if (heavy && heavy->reads.size() == 2 && glslType(heavy->type) == "float" && axis >= 0 &&
      product(accesses.inner) >= 8)
    if (const std::optional<SharedTiles> tiles = trySharedTiles(accesses, axis, target))
      return *tiles;
  return makeRegisterTiles(accesses, axis, target);
}

RegisterTiles scheduleForGpuByElement(const Accesses &accesses, const Target &target) {
  RegisterTiles schedule = makeRegisterTiles(accesses, findContiguousAxis(accesses), target);
  schedule.vectorWidth = 1;
  schedule.tile.assign(schedule.tile.size(), 1);
  return schedule;
}

} // namespace vkmlc::codegen
