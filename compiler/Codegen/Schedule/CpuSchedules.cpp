// Schedules for a CPU's vector unit. Costs are rough cycles, measured on lavapipe.

#include "compiler/Codegen/Schedule/Schedule.h"
#include "compiler/Codegen/Schedule/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

constexpr double kGatherCycles = 30, kRowStoreCycles = 6, kScatterCycles = 60;
/// lavapipe keeps even a uniform loop's counter in a vector, and masks every accumulator.
constexpr double kIterationCycles = 25;
/// More accumulators gain nothing with 32 vector registers, and spill with 16.
constexpr int64_t kMaxAccumulators = 16, kMaxRows = 8;
constexpr size_t kCandidateCount = 16;
/// Longer iterations gain a few percent, and cost as much again in pack size and load time.
constexpr int64_t kMaxProductsPerIteration = 256, kMaxSteps = 32;
/// A norm has its code once for each pass over its rows.
constexpr int64_t kMaxRowElementsPerIteration = 64;
/// The vectors of a search's tile if they share its loops, and if each has its own.
constexpr int64_t kMaxSearchVectors = 8, kMaxSeparateSearches = 4;
/// The elements that a lane merges after one bisection.
constexpr int64_t kMergedRun = 16;

/// The cycles for each element of the work if the lanes run along `axis`.
double costOfLanesAlong(const Accesses &accesses, int64_t axis) {
  const bool isInner = axis >= std::ssize(accesses.outer);
  const int64_t extent = isInner ? accesses.inner.back() : accesses.outer[axis];
  const auto steps = static_cast<double>(product(accesses.inner));
  double inLoop = 1, once = isInner ? 10 : 0;
  for (Accesses::Access access : accesses.all) {
    Stride stride = accesses.strideOf(access, axis, kLaneCount);
    // The lanes may each have a word of narrow elements.
    if (stride == Stride::Other && access.storage->elementsPerByte > 1) {
      access.offset = floorDiv(access.offset, 4 * access.storage->elementsPerByte);
      stride = accesses.strideOf(access, axis, kLaneCount);
    }
    const bool isWholeRow = stride == Stride::One && accesses.isMultiple(axis, kLaneCount);
    (access.isInLoop ? inLoop : once) += access.isStore
                                             ? (isWholeRow ? kRowStoreCycles : kScatterCycles)
                                             : (stride == Stride::Other ? kGatherCycles : 0.5);
  }
  const double lanesUsed = kLaneCount * fillOf(extent, kLaneCount);
  return inLoop * steps / lanesUsed + once / (isInner ? 1 : lanesUsed);
}

/// A matmul in which one read is a scalar for all lanes, and the other the same for all rows.
struct OuterProduct {
  int scalarRead;
  int64_t rowAxis;
};

std::optional<OuterProduct> findOuterProduct(const Formula &formula, const Accesses &accesses,
                                             int64_t vectorAxis) {
  const FormulaNode *heavy = formula.findHeavy();
  if (!heavy || heavy->reads.size() != 2 || vectorAxis < 0)
    return std::nullopt;
  for (const int read : {0, 1}) {
    if (!accesses.isInvariant(read, vectorAxis, kLaneCount))
      continue;
    OuterProduct found{read, -1};
    for (auto [axis, extent] : llvm::enumerate(accesses.outer))
      if (int64_t(axis) != vectorAxis && accesses.isInvariant(1 - read, axis) && extent > 1 &&
          (found.rowAxis < 0 || extent >= std::min<int64_t>(accesses.outer[found.rowAxis], 4)))
        found.rowAxis = static_cast<int64_t>(axis);
    return found;
  }
  return std::nullopt;
}

/// Ranks the tiles of rows by vectors. Each step loads one scalar a row and one vector a column,
/// and multiplies and adds every pair.
Schedules tileOuterProduct(RegisterTiles schedule, const Accesses &accesses, OuterProduct product) {
  const int64_t rowCount = product.rowAxis < 0 ? 1 : accesses.outer[product.rowAxis];
  const int64_t vectorCount =
      llvm::divideCeilSigned(accesses.outer[schedule.vectorAxis], kLaneCount);
  // The larger operand is streamed once, and the smaller one stays in the cache.
  std::array orders = {schedule.order, schedule.order};
  const bool streamsVectors =
      accesses.bytesBehind(1 - product.scalarRead) > accesses.bytesBehind(product.scalarRead);
  Extents &byVectors = orders[streamsVectors ? 0 : 1];
  std::ranges::rotate(byVectors, byVectors.end() - 1);

  const int64_t sumCount = accesses.productCount * (accesses.pairedAxis < 0 ? 1 : 2);
  Ranking ranking;
  for (int64_t vectors = 1; vectors <= std::min<int64_t>(vectorCount, 8); ++vectors) {
    if (!accesses.isInvariant(product.scalarRead, schedule.vectorAxis, vectors * kLaneCount))
      continue;
    for (int64_t rows = 1;
         rows <= std::min({rowCount, kMaxRows, kMaxAccumulators / (vectors * sumCount)}); ++rows) {
      const int64_t accumulators = rows * vectors * sumCount;
      schedule.unroll = chooseUnroll(
          accesses.inner, std::min<int64_t>(kMaxSteps, kMaxProductsPerIteration / accumulators));
      schedule.tile[schedule.vectorAxis] = vectors;
      if (product.rowAxis >= 0)
        schedule.tile[product.rowAxis] = rows;
      const double cycles =
          0.5 * double(accumulators) + 0.3 * double(rows + vectors) +
          (kIterationCycles + double(accumulators)) / double(vkmlc::product(schedule.unroll));
      const double cost =
          cycles / double(accumulators) / fillOf(rowCount, rows) / fillOf(vectorCount, vectors);
      for (auto [number, order] : llvm::enumerate(orders)) {
        schedule.order = order;
        ranking.add(cost * (number == 0 ? 1 : 1.1), schedule);
      }
    }
  }
  return std::move(ranking).take(kCandidateCount);
}

/// Gives a tile enough vectors to pay for starting it.
RegisterTiles tileEvenly(RegisterTiles schedule, const Accesses &accesses,
                         int64_t elementsPerIteration) {
  Extents inner = accesses.inner;
  if (schedule.split > 1)
    inner.back() = llvm::divideCeilSigned(inner.back(), kLaneCount);
  schedule.unroll = chooseUnroll(inner, kMaxSteps);
  int64_t budget =
      std::clamp<int64_t>(elementsPerIteration / product(schedule.unroll), 1, kMaxAccumulators);
  // A long row is enough for a tile, and there may be only a few.
  if (schedule.split > 1)
    budget = std::clamp<int64_t>(kMaxProductsPerIteration / product(inner), 1, budget);
  // Neighbouring windows share most of their loads, so a window is tiled along its row first.
  Extents axes(llvm::reverse(schedule.order));
  if (!inner.empty() && axes.size() > 1 && schedule.vectorAxis >= 0)
    std::swap(axes[0], axes[1]);
  for (const int64_t axis : axes) {
    if (axis == accesses.pairedAxis)
      continue;
    const int64_t count =
        llvm::divideCeilSigned(accesses.outer[axis], axis == schedule.vectorAxis ? kLaneCount : 1);
    const int64_t divisor = largestDivisor(count, budget);
    schedule.tile[axis] =
        2 * divisor >= std::min(budget, count)
            ? divisor
            : llvm::divideCeilSigned(count, llvm::divideCeilSigned(count, budget));
    budget /= schedule.tile[axis];
  }
  return schedule;
}

RegisterTiles tileSearch(RegisterTiles schedule, const FormulaNode &search,
                         const Accesses &accesses) {
  if (search.kind == FormulaNode::Kind::Merge) {
    schedule.lanesTakeRuns = schedule.vectorAxis == search.axis &&
                             accesses.outer[search.axis] >= 8 * kLaneCount * kMergedRun;
    if (schedule.lanesTakeRuns)
      schedule.tile[search.axis] = kMergedRun;
    return schedule;
  }
  if (search.kind == FormulaNode::Kind::Align && accesses.outer[1] >= kLaneCount) {
    // Channels share their samples.
    schedule.vectorAxis = 1;
    schedule.order = {0, 2, 3, 1};
  }
  return tileEvenly(schedule, accesses,
                    schedule.vectorAxis == search.axis ? kMaxSeparateSearches : kMaxSearchVectors);
}

} // namespace

Schedules listForCpu(const Formula &formula, const Accesses &accesses) {
  const int64_t rank = std::ssize(accesses.outer);
  RegisterTiles schedule{
      .vectorWidth = kLaneCount, .tile = Extents(rank, 1), .workgroupSize = kLaneCount};
  double best = HUGE_VAL;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (const double cost = costOfLanesAlong(accesses, axis);
        accesses.outer[axis] > 1 && axis != accesses.pairedAxis && cost <= best) {
      best = cost;
      schedule.vectorAxis = axis;
    }
  }
  if (accesses.pairedAxis >= 0)
    schedule.tile[accesses.pairedAxis] = 2;
  if (!accesses.inner.empty() && accesses.inner.back() > 1 && accesses.pairedAxis < 0 &&
      costOfLanesAlong(accesses, rank + std::ssize(accesses.inner) - 1) < best) {
    schedule.vectorAxis = -1;
    schedule.split = kLaneCount;
  }
  schedule.order = otherAxes(rank, schedule.vectorAxis);
  if (schedule.vectorAxis >= 0)
    schedule.order.push_back(schedule.vectorAxis);

  if (const auto transforms = formula.findAll(FormulaNode::Kind::Transform); !transforms.empty()) {
    // The lanes are channels, and a tile has all that one window gives.
    schedule.vectorAxis = accesses.strideOf(accesses.all[0], 0, kLaneCount) == Stride::One ? 0 : 1;
    schedule.order = otherAxes(rank, schedule.vectorAxis);
    schedule.order.insert(schedule.vectorAxis == 0 ? schedule.order.begin() : schedule.order.end(),
                          schedule.vectorAxis);
    for (const int node : transforms)
      schedule.tile[formula.nodes[node].axis] = formula.nodes[node].countMatrixRows();
    return {schedule};
  }
  if (const auto product = findOuterProduct(formula, accesses, schedule.vectorAxis))
    return tileOuterProduct(schedule, accesses, *product);
  if (const FormulaNode *search = formula.findSearch())
    return {tileSearch(schedule, *search, accesses)};
  const int64_t elementCount =
      formula.form == Formula::Form::Rows ? kMaxRowElementsPerIteration : kMaxProductsPerIteration;
  Schedules all;
  for (const int64_t divisor : {1, 2, 4, 32})
    all.emplace_back(tileEvenly(schedule, accesses, elementCount / divisor));
  return all;
}

} // namespace vkmlc::codegen
