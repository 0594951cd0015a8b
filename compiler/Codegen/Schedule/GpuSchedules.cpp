// Schedules for any GPU, within the target's limits.

#include "compiler/Codegen/Schedule/Cost.h"
#include "compiler/Codegen/Schedule/Schedule.h"
#include "compiler/Codegen/Schedule/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

namespace vkmlc::codegen {
namespace {

/// The axis along which most traffic is contiguous, so that neighbouring invocations coalesce.
int64_t findContiguousAxis(const Accesses &accesses) {
  const bool isProduct = llvm::any_of(accesses.all, [](auto &one) { return one.heavyRead == 1; });
  std::vector<double> scores(accesses.outer.size());
  for (const Accesses::Access &access : accesses.all) {
    const auto strides = llvm::map_to_vector(llvm::seq(std::ssize(scores)), [&](int64_t axis) {
      return accesses.strideOf(access, axis, 4);
    });
    // An operand that lies along the sum suits rows and columns alike.
    if (isProduct && access.isInLoop && !llvm::is_contained(strides, Stride::One))
      continue;
    const double weight = access.isInLoop ? double(product(accesses.inner)) : 1;
    for (auto [score, stride] : llvm::zip_equal(scores, strides))
      score += weight * (stride == Stride::One ? 1 : stride == Stride::Zero ? 0.5 : -1);
  }
  int64_t best = -1;
  for (auto [axis, extent] : llvm::enumerate(accesses.outer))
    if (extent > 1 && int64_t(axis) != accesses.pairedAxis &&
        (best < 0 || scores[axis] >= scores[best]))
      best = static_cast<int64_t>(axis);
  return best;
}

/// What register tiles aim for.
struct Aims {
  int64_t invocationCount, workgroupSize = 128;
  bool joinsBySubgroups = false;
  int64_t maxAccumulators = 32, maxVectorWidth = 4;
};

RegisterTiles makeRegisterTiles(const Accesses &accesses, int64_t vectorAxis, const Aims &aims) {
  const int64_t rank = std::ssize(accesses.outer), steps = product(accesses.inner);
  RegisterTiles schedule{.vectorAxis = vectorAxis,
                         .tile = Extents(rank, 1),
                         .order = otherAxes(rank, vectorAxis),
                         .workgroupSize = aims.workgroupSize};
  if (vectorAxis >= 0) {
    schedule.order.push_back(vectorAxis);
    schedule.vectorWidth =
        std::gcd(accesses.variables[vectorAxis].extent.divisor(), aims.maxVectorWidth);
  }
  int64_t tileCount = product(accesses.outer) / schedule.vectorWidth;

  if (accesses.pairedAxis >= 0) {
    schedule.tile[accesses.pairedAxis] = 2;
    tileCount /= 2;
  }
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
  if (steps > 1 && rank > 1 && accesses.pairedAxis < 0) {
    const int64_t rowAxis = schedule.order[rank - 2];
    const int64_t room = aims.maxAccumulators / (schedule.vectorWidth * product(schedule.tile));
    schedule.tile[rowAxis] = largestDivisor(
        accesses.outer[rowAxis], std::min<int64_t>({4, room, tileCount / aims.invocationCount}));
    tileCount /= schedule.tile[rowAxis];
  }
  // A step takes a whole vector of narrow weights that lie along the sum.
  const Accesses::Access *weights = accesses.findAlongDepth(1);
  const int64_t perVector = weights ? std::min<int64_t>(16 * weights->storage->elementsPerByte /
                                                            weights->storage->bytesPerElement,
                                                        aims.maxAccumulators / 2)
                                    : 0;
  // With too few tiles, invocations share a long loop.
  while (tileCount * schedule.split < aims.invocationCount &&
         schedule.split < schedule.workgroupSize && steps >= 32 &&
         steps >= std::max<int64_t>(8, 2 * perVector) * schedule.split)
    schedule.split *= 2;
  // Subgroups can combine the shares only if all have one tile.
  if (schedule.split >= 32 && aims.joinsBySubgroups)
    schedule.workgroupSize = schedule.split;
  const bool hasFewRegisters = aims.maxAccumulators < 32 && accesses.inner.size() > 1;
  const int64_t unrolled = steps <= 9 ? 9 : schedule.split > 1 || hasFewRegisters ? 4 : 8;
  schedule.unroll = chooseUnroll(accesses.inner, std::max(perVector, unrolled));
  return schedule;
}

/// A depthwise convolution's tile has a vector of channels of a few pixels, whose windows overlap.
/// Only the loads on its rim are tested for padding, and no multiply-add is.
std::optional<RegisterTiles> makeWindowTiles(const Formula &formula, const Accesses &accesses,
                                             int64_t channelAxis, const Target &target) {
  const FormulaNode *heavy = formula.findHeavy();
  if (!heavy || formula.isMatmul || heavy->reads.size() != 2 || accesses.inner.size() < 2 ||
      accesses.inner.back() != 1 || product(accesses.inner) == 1 || channelAxis != 1 ||
      !accesses.isMultiple(channelAxis, 4))
    return std::nullopt;
  RegisterTiles schedule = makeRegisterTiles(accesses, channelAxis, {1, 64});
  // The tile's inputs take as many registers as its results, or twice that in fp32.
  const bool isFp16 = llvm::any_of(accesses.all, [](const Accesses::Access &access) {
    return access.heavyRead == 0 && access.storage->isFp16;
  });
  const int64_t most = maxUnrolledAccumulators(target);
  int64_t pixelCount =
      std::min(product(accesses.outer) / (target.chip.computeUnits * schedule.workgroupSize),
               isFp16 && most > 32 ? most : most / 2) /
      4;
  for (int64_t axis = std::ssize(accesses.outer) - 1; axis > channelAxis; --axis) {
    schedule.tile[axis] = largestDivisor(accesses.outer[axis], std::min<int64_t>(pixelCount, 4));
    pixelCount /= schedule.tile[axis];
  }
  return schedule;
}

/// An invocation has a few channels of a bin, which share their samples. Its neighbours have the
/// next channels or the next bins, whichever lie closer in the image.
RegisterTiles makeBinTiles(const Accesses &accesses, const Target &target) {
  RegisterTiles schedule = makeRegisterTiles(accesses, 1, {target.chip.enoughInvocations()});
  if (llvm::none_of(accesses.all, [&](const Accesses::Access &access) {
        return !access.isStore && accesses.strideOf(access, 1, 4) == Stride::One;
      }))
    schedule.order = {0, 1, 2, 3};
  return schedule;
}

/// An invocation has all that one window gives, for as many channels as its registers allow.
RegisterTiles makeTransformTiles(const Formula &formula, const Accesses &accesses,
                                 const Target &target) {
  const int64_t axis = accesses.strideOf(accesses.all[0], 0, 4) == Stride::One ? 0 : 1;
  RegisterTiles schedule = makeRegisterTiles(accesses, axis, {target.chip.enoughInvocations()});
  for (const int node : formula.findAll(FormulaNode::Kind::Transform))
    schedule.tile[formula.nodes[node].axis] = formula.nodes[node].countMatrixRows();
  while (schedule.vectorWidth > 1 &&
         schedule.vectorWidth * product(schedule.tile) > maxUnrolledAccumulators(target))
    schedule.vectorWidth /= 2;
  return schedule;
}

} // namespace

Schedules listForGpu(const Formula &formula, const Accesses &accesses, const Target &target) {
  if (!formula.findAll(FormulaNode::Kind::Transform).empty())
    return {makeTransformTiles(formula, accesses, target)};
  if (!formula.findAll(FormulaNode::Kind::Align).empty())
    return {makeBinTiles(accesses, target)};
  const int64_t axis = findContiguousAxis(accesses), enough = target.chip.enoughInvocations();
  const bool hasSubgroups = target.has("subgroupArithmetic");
  // A norm gains nothing from several rows at once if they are stored apart, and each takes
  // registers.
  const bool hasRowsApart =
      formula.form == Formula::Form::Rows && axis >= 0 &&
      llvm::any_of(accesses.all, [&](const Accesses::Access &access) {
        return access.isStore && accesses.strideOf(access, axis, 4) != Stride::One;
      });
  Schedules all;
  for (const int64_t size : {128, 64, 256})
    for (const int64_t invocationCount : {enough, enough / 8, enough * 8})
      if (size <= target.maxInvocations)
        all.emplace_back(makeRegisterTiles(accesses, axis,
                                           {invocationCount, size, hasSubgroups,
                                            target.chip.maxAccumulators(), hasRowsApart ? 1 : 4}));
  const Schedules staged = listForGpuMatmul(formula, accesses, axis, target);
  if (const std::optional<RegisterTiles> windows = makeWindowTiles(formula, accesses, axis, target))
    all.insert(all.begin(), *windows);
  if (staged.empty())
    return all;
  all.resize(3);
  const auto rest = staged.begin() + std::min(staged.size(), kPromisingCount - all.size());
  all.insert(target.chip.hasSharedMemory() ? all.begin() : all.end(), staged.begin(), rest);
  all.insert(all.end(), rest, staged.end());
  return all;
}

RegisterTiles scheduleForGpuByElement(const Accesses &accesses, const Target &target) {
  RegisterTiles schedule =
      makeRegisterTiles(accesses, findContiguousAxis(accesses), {target.chip.enoughInvocations()});
  schedule.vectorWidth = 1;
  schedule.tile.assign(schedule.tile.size(), 1);
  return schedule;
}

} // namespace vkmlc::codegen
