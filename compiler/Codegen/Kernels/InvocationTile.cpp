#include "compiler/Codegen/Kernels/InvocationTile.h"

#include "compiler/Codegen/Kernels/Functions.h"

#include "compiler/Codegen/Kernels/Shuffles.h"
#include "compiler/Support/Text.h"

namespace vkmlc::codegen {

/// The values that a workgroup combines at once, which leaves shared memory for other accumulators.
constexpr size_t kMaxShares = 2304;

/// Elements past an edge repeat the last one and store nothing, so that no load needs a test and
/// every invocation reaches the barriers.
InvocationTile::InvocationTile(KernelContext &context, const RegisterTiles &schedule)
    : context(context), builder(context.builder), schedule(schedule) {
  const Shape outer = lengthsOf(context.piece.outer);
  // The vectors, or else the elements, along each axis.
  Shape unitCounts = outer, tileCounts;
  if (schedule.vectorAxis >= 0)
    unitCounts[schedule.vectorAxis] = ceilDiv(outer[schedule.vectorAxis], schedule.vectorWidth);
  for (const int64_t axis : schedule.order)
    tileCounts.push_back(ceilDiv(unitCounts[axis], schedule.tile[axis]));
  const Expr tileCount = builder.pushed(product(tileCounts)),
             number = findTile(product(tileCounts));
  Guard isRealTile;
  isRealTile.requireWithin(number, tileCount);
  const Index position = context.splitNumber(
      "tile", builder.name("task", minimum(number, tileCount - 1), tileCount), tileCounts);

  Extents extents = select(schedule.tile, schedule.order);
  extents.push_back(context.lane || schedule.vectorAxis < 0 ? 1 : schedule.vectorWidth);
  forEachIndex(extents, [&](llvm::ArrayRef<int64_t> offset) {
    Point &point = points.emplace_back(Point{.index = Index(outer.size()), .isOwner = isRealTile});
    for (auto [i, axis] : llvm::enumerate(schedule.order)) {
      Expr &along = point.index[axis] = position[i] * schedule.tile[axis] + offset[i];
      if (axis == schedule.vectorAxis && schedule.lanesTakeRuns) {
        along = (position[i] * kLaneCount + *context.lane) * schedule.tile[axis] + offset[i];
        if (mod(outer[axis], kLaneCount * schedule.tile[axis]) != 0)
          point.site.liveLanes.requireWithin(along, outer[axis]);
        continue;
      }
      if (offset[i] > 0 && mod(unitCounts[axis], schedule.tile[axis]) != 0) {
        point.isOwner.requireWithin(along, unitCounts[axis]);
        along = context.clampBelow(along, unitCounts[axis]);
      }
      if (axis == schedule.vectorAxis) {
        along = along * schedule.vectorWidth + context.lane.value_or(offset.back());
        if (mod(outer[axis], schedule.vectorWidth) != 0)
          point.site.liveLanes.requireWithin(along, outer[axis]);
      }
    }
    point.index = offsetBy(context.piece.outer, point.index);
  });
}

/// Returns this invocation's tile, which may be past the end.
Expr InvocationTile::findTile(const Expr &tileCount) {
  if (context.lane) {
    share = schedule.split > 1 || schedule.vectorAxis < 0 ? *context.lane : 0;
    return context.launch(tileCount, schedule.workgroupSize);
  }
  const int64_t tilesPerGroup = schedule.workgroupSize / schedule.split;
  const Expr group = context.launch(ceilDiv(tileCount, tilesPerGroup), schedule.workgroupSize);
  local = context.localId();
  sharerStride = schedule.sharersAreAdjacent ? 1 : tilesPerGroup;
  share = builder.name("share", mod(floorDiv(local, sharerStride), schedule.split), schedule.split);
  const Expr inGroup =
      schedule.sharersAreAdjacent ? floorDiv(local, schedule.split) : mod(local, tilesPerGroup);
  return builder.name("task", group * tilesPerGroup + inGroup, kMaxExtent);
}

Guard InvocationTile::isFirstSharer() const {
  Guard guard;
  guard.requireNonNegative(share * -1);
  return guard;
}

void InvocationTile::loopOver(const Shape &counts, llvm::function_ref<void(const Index &)> body) {
  if (!context.lane)
    return builder.loop(share, product(counts), schedule.split, [&](const Expr &number) {
      body(context.splitNumber("block", number, counts));
    });
  // lavapipe would divide a counter by a size lane by lane, so each such count has its own loop.
  size_t outerCount = counts.size();
  for (size_t axis = counts.size(); axis-- > 1;)
    if (!counts[axis].isConstant() && product(llvm::ArrayRef(counts).take_front(axis)) != 1)
      outerCount = axis;
  const Shape outer(llvm::ArrayRef(counts).take_front(outerCount));
  builder.loop(0, product(outer), 1, [&](const Expr &number) {
    const Index first = context.splitNumber("block", number, outer);
    if (outerCount == counts.size())
      return body(first);
    loopOver(Shape(llvm::ArrayRef(counts).drop_front(outerCount)), [&](const Index &rest) {
      body(llvm::to_vector<4>(llvm::concat<const Expr>(first, rest)));
    });
  });
}

void InvocationTile::forEachIteration(llvm::function_ref<void(llvm::ArrayRef<Step>)> body) {
  const Shape inner = lengthsOf(context.piece.inner);
  const int64_t width = context.lane ? schedule.split : 1;
  // Only the last axis may leave a remainder.
  Extents lengths = schedule.unroll;
  Shape counts;
  for (auto [extent, length] : llvm::zip(llvm::drop_end(inner), lengths)) {
    length = mod(extent, length) == 0 ? length : 1;
    counts.push_back(floorDiv(extent, length));
  }
  counts.emplace_back();

  auto iterate = [&](const Expr &firstUnit, const Expr &blockCount, int64_t blockLength,
                     bool isRagged) {
    counts.back() = blockCount;
    lengths.back() = blockLength;
    loopOver(counts, [&](const Index &block) {
      std::vector<Step> steps;
      forEachIndex(lengths, [&](llvm::ArrayRef<int64_t> offset) {
        Step &step = steps.emplace_back();
        for (auto [along, length, within] : llvm::zip_equal(block, lengths, offset))
          step.index.push_back(along * length + within);
        step.index.back() = (step.index.back() + firstUnit) * width + (width > 1 ? share : 0);
        if (isRagged)
          step.liveLanes.requireWithin(step.index.back(), inner.back());
        step.index = offsetBy(context.piece.inner, step.index);
      });
      body(steps);
    });
  };
  const int64_t unroll = lengths.back();
  const Expr wholeBlocks = floorDiv(inner.back(), width * unroll);
  if (wholeBlocks != 0)
    iterate(0, wholeBlocks, unroll, false);
  const Expr restUnits = ceilDiv(mod(inner.back(), width * unroll), width);
  const bool isRagged = mod(inner.back(), width) != 0;
  if (!restUnits.isConstant())
    iterate(wholeBlocks * unroll, restUnits, 1, isRagged);
  else if (restUnits != 0)
    iterate(wholeBlocks * unroll, 1, restUnits.constantPart(), isRagged);
}

void InvocationTile::combineShares(Function combiner, ElementType type,
                                   llvm::ArrayRef<Value> variables) {
  if (schedule.split == 1)
    return;
  if (!context.lane)
    return combineInvocations(combiner, type, variables);
  for (const Value &variable : variables) {
    for (unsigned distance = schedule.split / 2; distance > 0; distance /= 2) {
      const Value other = fromPartner(builder, variable, distance);
      builder.assign(variable, accumulate(combiner, type, variable, other));
    }
  }
}

/// It assumes nothing of the subgroups: not their size, nor that they are full, nor their order.
void InvocationTile::combineSubgroups(Function combiner, ElementType type,
                                      llvm::ArrayRef<Value> variables, const Value &shares) {
  const bool compares = combiner == Function::Min || combiner == Function::Max;
  const char *operation = combiner == Function::Add   ? "subgroupAdd"
                          : combiner == Function::Mul ? "subgroupMul"
                          : combiner == Function::Min ? "subgroupMin"
                                                      : "subgroupMax";
  for (const Value &variable : variables) {
    Value combined = call(operation, variable);
    if (isFloat(type) && compares)
      combined = choose(call("subgroupOr", call("hasNanBits", variable)),
                        std::numeric_limits<float>::quiet_NaN(), combined);
    builder.assign(variable, combined);
  }
  builder.onlyIf(call("subgroupElect", {}), [&] {
    for (auto [row, variable] : llvm::enumerate(variables))
      builder.assign(shares[int(row)][global("gl_SubgroupID")], variable);
  });
  builder.barrier();
  for (auto [row, variable] : llvm::enumerate(variables))
    builder.assign(variable, shares[int(row)][0]);
  const Value subgroup = builder.declare("subgroup", 1U);
  builder.countUp(subgroup, global("gl_NumSubgroups"), 1U, Statement::LoopForm::Free, [&] {
    for (auto [row, variable] : llvm::enumerate(variables))
      builder.assign(variable, accumulate(combiner, type, variable, shares[int(row)][subgroup]));
  });
  // The array is used again.
  builder.barrier();
}

void InvocationTile::combineInvocations(Function combiner, ElementType type,
                                        llvm::ArrayRef<Value> variables) {
  const size_t rowCount = std::min<size_t>(variables.size(), kMaxShares / schedule.workgroupSize);
  const bool bySubgroups = schedule.split == schedule.workgroupSize &&
                           context.target.has("subgroupArithmetic") &&
                           (type == ElementType::F32 || type == ElementType::I32);
  const Value shares =
      sharedArray(heldType(type), text("shares_{0}_{1}", heldType(type).name(), rowCount),
                  {int64_t(rowCount), schedule.workgroupSize});
  auto slot = [&](size_t row, const Expr &invocation) {
    return shares[int(row)][builder.integer(invocation)];
  };
  for (; !variables.empty();
       variables = variables.drop_front(std::min(variables.size(), rowCount))) {
    const llvm::ArrayRef<Value> some = variables.take_front(rowCount);
    if (bySubgroups) {
      combineSubgroups(combiner, type, some, shares);
      continue;
    }
    for (auto [row, variable] : llvm::enumerate(some))
      builder.assign(slot(row, local), variable);
    for (int64_t distance = schedule.split / 2; distance > 0; distance /= 2) {
      builder.barrier();
      Guard isInLowerHalf;
      isInLowerHalf.requireWithin(share, distance);
      builder.onlyIf(isInLowerHalf, [&] {
        for (size_t row = 0; row < some.size(); ++row) {
          const Value own = slot(row, local), other = slot(row, local + distance * sharerStride);
          builder.assign(own, accumulate(combiner, type, own, other));
        }
      });
    }
    builder.barrier();
    for (auto [row, variable] : llvm::enumerate(some))
      builder.assign(variable, slot(row, local - share * sharerStride));
    // The array is used again.
    builder.barrier();
  }
}

} // namespace vkmlc::codegen
