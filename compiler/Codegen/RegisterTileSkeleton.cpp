// The skeleton of maps, reductions, softmax, and products without shared memory.

#include "compiler/Codegen/ScalarCode.h"
#include "compiler/Codegen/Shader.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Result = ElementWriter::Result;
using Names = llvm::SmallVector<std::string>;

/// One step of the inner axes.
struct Step {
  Index index;
  Guard liveLanes;
};

class RegisterTileWriter {
public:
  RegisterTileWriter(ShaderContext &context, const RegisterTiles &schedule)
      : context(context), writer(context.writer), formula(context.formula), schedule(schedule),
        heavy(formula.findHeavy()), outer(formula.outerExtents()), inner(formula.innerExtents()) {}

  void write() {
    placeTile();
    if (heavy && heavy->kind == FormulaNode::Kind::Softmax)
      return writeSoftmax();
    const Names totals =
        heavy
            ? reduce(heavy->function,
                     [&](size_t point, const Step &step) { return productAt(points[point], step); })
            : Names(points.size());
    for (auto [point, total] : llvm::zip_equal(points, totals)) {
      point.heavyValue = total;
      point.isOwner.requireNonNegative(share * -1);
    }
    context.elements.store(points);
  }

private:
  /// The vectors, or else the elements, along an outer axis.
  int64_t unitCount(int64_t axis) const {
    return llvm::divideCeilSigned(outer[axis],
                                  axis == schedule.vectorAxis ? schedule.vectorWidth : 1);
  }

  /// Launches the tasks, and returns this invocation's, which may be past the end.
  Expr findTask(int64_t taskCount) {
    if (context.lane) {
      share = schedule.split > 1 || schedule.vectorAxis < 0 ? *context.lane : 0;
      return context.launch(taskCount, schedule.workgroupSize);
    }
    const int64_t tasksPerGroup = schedule.workgroupSize / schedule.split;
    const Expr group =
        context.launch(llvm::divideCeilSigned(taskCount, tasksPerGroup), schedule.workgroupSize);
    local = context.localId();
    share = writer.name("share", mod(local, schedule.split));
    return writer.name("task", group * tasksPerGroup + floorDiv(local, schedule.split));
  }

  /// Lists the tile's elements. Those past an edge repeat the last one and store nothing, so that
  /// no load needs a test and every invocation reaches the barriers.
  void placeTile() {
    Extents tileCounts;
    for (const int64_t axis : schedule.order)
      tileCounts.push_back(llvm::divideCeilSigned(unitCount(axis), schedule.tile[axis]));
    const int64_t taskCount = product(tileCounts);
    const Expr task = findTask(taskCount);
    Guard isRealTask;
    isRealTask.requireWithin(task, taskCount);
    const Index position = llvm::map_to_vector<4>(
        delinearize(writer.name("task", minimum(task, taskCount - 1)), toShape(tileCounts)),
        [&](const Expr &along) { return writer.name("tile", along); });

    Extents extents = select(schedule.tile, schedule.order);
    extents.push_back(context.lane || schedule.vectorAxis < 0 ? 1 : schedule.vectorWidth);
    forEachIndex(extents, [&](llvm::ArrayRef<int64_t> offset) {
      Result &point =
          points.emplace_back(Result{.index = Index(outer.size()), .isOwner = isRealTask});
      for (auto [i, axis] : llvm::enumerate(schedule.order)) {
        const Expr unit = position[i] * schedule.tile[axis] + offset[i];
        point.isOwner.requireWithin(unit, unitCount(axis));
        Expr &along = point.index[axis] = minimum(unit, unitCount(axis) - 1);
        if (axis == schedule.vectorAxis) {
          along = along * schedule.vectorWidth + context.lane.value_or(offset.back());
          point.site.liveLanes.requireWithin(along, outer[axis]);
        }
      }
    });
  }

  /// Loops over the inner axes, and gives `body` the steps of one iteration at a time.
  void forEachIteration(llvm::function_ref<void(llvm::ArrayRef<Step>)> body) {
    const bool lanesShare = context.lane && schedule.split > 1;
    const int64_t width = lanesShare ? schedule.split : 1, unroll = schedule.unroll.back();
    const int64_t wholeBlocks = inner.back() / (width * unroll);
    auto loopOver = [&](int64_t firstUnit, int64_t blockCount, int64_t blockLength) {
      Extents counts, lengths = schedule.unroll;
      for (auto [extent, length] : llvm::zip_equal(inner, lengths))
        counts.push_back(extent / length);
      counts.back() = blockCount;
      lengths.back() = blockLength;
      const bool takesTurns = !context.lane;
      writer.loop(takesTurns ? share : 0, product(counts), takesTurns ? schedule.split : 1,
                  [&](const Expr &iteration) {
                    Index block = delinearize(iteration, toShape(counts));
                    for (Expr &along : block)
                      along = writer.name("block", along);
                    body(stepsOf(block, lengths, firstUnit, width));
                  });
    };
    if (wholeBlocks > 0)
      loopOver(0, wholeBlocks, unroll);
    if (const int64_t rest = inner.back() - wholeBlocks * width * unroll; rest > 0)
      loopOver(wholeBlocks * unroll, 1, llvm::divideCeilSigned(rest, width));
  }

  std::vector<Step> stepsOf(const Index &block, const Extents &lengths, int64_t firstUnit,
                            int64_t width) const {
    std::vector<Step> steps;
    forEachIndex(lengths, [&](llvm::ArrayRef<int64_t> offset) {
      Step &step = steps.emplace_back();
      for (auto [along, length, within] : llvm::zip_equal(block, lengths, offset))
        step.index.push_back(along * length + within);
      step.index.back() = (step.index.back() + firstUnit) * width + (width > 1 ? share : 0);
      if (width > 1)
        step.liveLanes.requireWithin(step.index.back(), inner.back());
    });
    return steps;
  }

  static Site siteOf(const Result &point, const Step &step) {
    return {.liveLanes = point.site.liveLanes & step.liveLanes};
  }

  std::string productAt(const Result &point, const Step &step) {
    Index index = point.index;
    index.append(step.index);
    const Names factors = llvm::map_to_vector(heavy->reads, [&](const Read &read) {
      return context.elements.operand(read, index, siteOf(point, step));
    });
    return factors.size() == 1 ? factors[0] : factors[0] + " * " + factors[1];
  }

  std::string combine(Function combiner, const std::string &a, const std::string &b) const {
    return call(combiner, heavy->type, heavy->type, {a, b});
  }

  /// For each point, combines `term` over the inner axes. Every invocation gets the totals.
  Names reduce(Function combiner, llvm::function_ref<std::string(size_t, const Step &)> term) {
    const std::string identity = literal(heavy->type, identityOf(combiner, heavy->type));
    const llvm::StringRef type = glslType(heavy->type);
    Names totals;
    for (size_t point = 0; point < points.size(); ++point)
      totals.push_back(writer.declare(type, "total", identity));
    forEachIteration([&](llvm::ArrayRef<Step> steps) {
      // A plain sum adds up each iteration first, which keeps long sums accurate.
      const bool sumsApart = heavy->reads.size() == 1 && combiner == Function::Add;
      Names partials = totals;
      if (sumsApart)
        for (std::string &partial : partials)
          partial = writer.declare(type, "partial", identity);
      for (const Step &step : steps) {
        for (auto [point, partial] : llvm::enumerate(partials)) {
          std::string value = term(point, step);
          if (!step.liveLanes.isAlwaysTrue())
            value = text("mix({0}, {1}, {2})", identity, value, writer.condition(step.liveLanes));
          writer.statement(text("{0} = {1};", partial, combine(combiner, partial, value)));
        }
      }
      if (sumsApart)
        for (auto [total, partial] : llvm::zip_equal(totals, partials))
          writer.statement(text("{0} += {1};", total, partial));
    });
    if (schedule.split > 1)
      context.lane ? combineLanes(combiner, totals) : combineInvocations(combiner, totals);
    return totals;
  }

  void combineLanes(Function combiner, const Names &totals) {
    for (const std::string &total : totals)
      for (int64_t distance = schedule.split / 2; distance > 0; distance /= 2)
        writer.statement(
            text("{0} = {1};", total,
                 combine(combiner, total, text("subgroupShuffleXor({0}, {1})", total, distance))));
  }

  void combineInvocations(Function combiner, const Names &totals) {
    const std::string array = text("shares{0}", sharedArrayCount++);
    context.sharedDeclarations += text("shared {0} {1}[{2}][{3}];\n", glslType(heavy->type), array,
                                       totals.size(), schedule.workgroupSize);
    auto slot = [&](size_t point, const Expr &invocation) {
      return text("{0}[{1}][{2}]", array, point, writer.integer(invocation));
    };
    for (auto [point, total] : llvm::enumerate(totals))
      writer.statement(text("{0} = {1};", slot(point, local), total));
    for (int64_t distance = schedule.split / 2; distance > 0; distance /= 2) {
      writer.statement("barrier();");
      Guard isInLowerHalf;
      isInLowerHalf.requireWithin(share, distance);
      writer.onlyIf(isInLowerHalf, [&] {
        for (size_t point = 0; point < totals.size(); ++point) {
          const std::string own = slot(point, local);
          writer.statement(
              text("{0} = {1};", own, combine(combiner, own, slot(point, local + distance))));
        }
      });
    }
    writer.statement("barrier();");
    for (auto [point, total] : llvm::enumerate(totals))
      writer.statement(text("{0} = {1};", total, slot(point, local - share)));
  }

  void writeSoftmax() {
    auto score = [&](size_t point, const Step &step) {
      return context.elements.operand(heavy->reads[0],
                                      formula.domainIndex(points[point].index, step.index),
                                      siteOf(points[point], step));
    };
    const Names peaks = reduce(Function::Max, score);
    auto weight = [&](size_t point, const Step &step) {
      return writer.define("float", text("exp({0} - {1})", score(point, step), peaks[point]));
    };
    const Names sums = reduce(Function::Add, weight);
    forEachIteration([&](llvm::ArrayRef<Step> steps) {
      std::vector<Result> results;
      auto add = [&](size_t point, const Step &step) {
        Result &result = results.emplace_back(
            formula.domainIndex(points[point].index, step.index), siteOf(points[point], step),
            writer.define("float", text("{0} / {1}", weight(point, step), sums[point])),
            points[point].isOwner);
        if (schedule.split == 1)
          result.isOwner.requireNonNegative(share * -1);
      };
      for (const Step &step : steps)
        for (size_t point = 0; point < points.size(); ++point)
          add(point, step);
      context.elements.store(results);
    });
  }

  ShaderContext &context;
  CodeWriter &writer;
  const Formula &formula;
  const RegisterTiles &schedule;
  const FormulaNode *heavy;
  Extents outer, inner;

  std::vector<Result> points;
  /// The invocation's number in its workgroup, and among those that have the same task.
  Expr local, share;
  int sharedArrayCount = 0;
};

} // namespace

void writeSkeleton(ShaderContext &context, const RegisterTiles &schedule) {
  RegisterTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
