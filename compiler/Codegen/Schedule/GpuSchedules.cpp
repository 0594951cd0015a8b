// Schedules for any GPU, within the target's limits.

#include "compiler/Codegen/Schedule/Schedule.h"
#include "compiler/Codegen/Schedule/Strides.h"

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

/// What register tiles aim for.
struct Aims {
  int64_t invocationCount, workgroupSize = 128;
  bool joinsBySubgroups = false;
};

RegisterTiles makeRegisterTiles(const Accesses &accesses, int64_t vectorAxis, const Aims &aims) {
  const int64_t rank = std::ssize(accesses.outer), steps = product(accesses.inner);
  RegisterTiles schedule{.vectorAxis = vectorAxis,
                         .tile = Extents(rank, 1),
                         .order = otherAxes(rank, vectorAxis),
                         .workgroupSize = aims.workgroupSize};
  if (vectorAxis >= 0) {
    schedule.order.push_back(vectorAxis);
    schedule.vectorWidth = std::gcd(accesses.variables[vectorAxis].extent.divisor(), 4);
  }
  int64_t tileCount = product(accesses.outer) / schedule.vectorWidth;

  // A matvec is bound by its weights, whose blocks of 8 channels each fill a sector
  // of the cache. So a tile takes a whole block.
  auto readsBlocks = [&](const Accesses::Access &access) {
    return access.heavyRead == 1 && accesses.strideOf(access, vectorAxis, 8) == Stride::One;
  };
  if (schedule.vectorWidth == 4 && accesses.isMultiple(vectorAxis, 8) && steps >= 32 &&
      llvm::any_of(accesses.all, readsBlocks) && accesses.isInvariant(0, vectorAxis)) {
    schedule.tile[vectorAxis] = 2;
    tileCount /= 2;
  }
  // With tiles to spare, each takes a few neighbours, which share their loads.
  if (steps > 1 && rank > 1) {
    const int64_t rowAxis = schedule.order[rank - 2];
    schedule.tile[rowAxis] = largestDivisor(accesses.outer[rowAxis],
                                            std::min<int64_t>(4, tileCount / aims.invocationCount));
    tileCount /= schedule.tile[rowAxis];
  }
  // With too few, invocations share a long loop.
  while (tileCount * schedule.split < aims.invocationCount &&
         schedule.split < schedule.workgroupSize && steps >= 32 && steps >= 8 * schedule.split)
    schedule.split *= 2;
  // Subgroups can combine the shares only if all have one tile.
  if (schedule.split >= 32 && aims.joinsBySubgroups)
    schedule.workgroupSize = schedule.split;
  schedule.unroll = chooseUnroll(accesses.inner, steps <= 9 ? 9 : schedule.split > 1 ? 4 : 8);
  return schedule;
}

} // namespace

Schedules listForGpu(const Formula &formula, const Accesses &accesses, const Target &target) {
  const int64_t axis = findContiguousAxis(accesses), enough = target.enoughInvocations;
  const bool hasSubgroups = target.has("subgroupArithmetic");
  Schedules all;
  for (const int64_t size : {128, 64, 256})
    for (const int64_t invocationCount : {enough, enough / 8, enough * 8})
      if (size <= target.maxInvocations)
        all.emplace_back(makeRegisterTiles(accesses, axis, {invocationCount, size, hasSubgroups}));
  const Schedules staged = listForGpuMatmul(formula, accesses, axis, target);
  if (!staged.empty())
    all.resize(3);
  all.insert(target.hasFastSharedMemory ? all.begin() : all.end(), staged.begin(), staged.end());
  return all;
}

RegisterTiles scheduleForGpuByElement(const Accesses &accesses, const Target &target) {
  RegisterTiles schedule =
      makeRegisterTiles(accesses, findContiguousAxis(accesses), {target.enoughInvocations});
  schedule.vectorWidth = 1;
  schedule.tile.assign(schedule.tile.size(), 1);
  return schedule;
}

} // namespace vkmlc::codegen
