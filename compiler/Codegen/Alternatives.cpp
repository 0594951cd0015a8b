#include "compiler/Codegen/Alternatives.h"

#include "compiler/Codegen/Schedule/ScaledWeights.h"
#include "compiler/Codegen/Schedule/Work.h"
#include "runtime/format/Work.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Form = Formula::Form;
using Kind = FormulaNode::Kind;
using Cuts = llvm::SmallVector<Cut>;

/// Up to this many rows, a matmul is taken as that many matvecs.
constexpr int64_t kFewRowsOnCpu = 2, kFewRowsOnGpu = 8;
/// Cuts are looked for that work for tensors of up to about twice this size.
constexpr int64_t kHugeBytes = int64_t{1} << 30;
/// One workgroup might take long enough over more than these to be reset.
constexpr int64_t kLongReductionSteps = int64_t{1} << 25;

struct Strategy {
  Schedule schedule;
  Cuts cuts;
};

int64_t granuleOf(const RegisterTiles &tiles, int64_t axis) {
  return axis == tiles.vectorAxis ? tiles.tile[axis] * tiles.vectorWidth : tiles.tile[axis];
}

int64_t granuleOf(const SharedTiles &tiles, int64_t axis) {
  return axis == tiles.columnAxis ? tiles.product.columns : 1;
}

int64_t granuleOf(const SharedAttention &attention, int64_t axis) {
  return axis == attention.valueAxis ? kMaxExtent : 1;
}

int64_t granuleOf(const BlockOfKeys &, int64_t axis) { return axis < 2 ? 1 : kMaxExtent; }

int64_t granuleOf(const InPlace &search, int64_t axis) {
  const bool isWhole = search.kind == Kind::Recur ? axis == 1 || axis == 4
                                                  : search.kind == Kind::Suppress && axis == 2;
  return isWhole ? kMaxExtent : 1;
}

Alternative writeAlternative(const Formula &formula, const Accesses &accesses,
                             const Strategy &strategy, const Expr &condition, ShaderWriter &shaders,
                             bool allowsSlices) {
  Piece piece(formula, strategy.cuts);
  piece.allowsSlices = allowsSlices;
  const auto ranges = findBindingRanges(formula, accesses, piece, shaders.target);
  Formula rebased = formula;
  for (Storage *storage : rebased.storages())
    storage->firstPage = storage->firstPage - ranges[storage->parameter].firstPage;
  return {condition, shaders.write(std::move(rebased), piece, strategy.schedule), piece.cutLengths,
          ranges};
}

class AlternativePlanner {
public:
  AlternativePlanner(const Formula &formula, ShaderWriter &shaders, const SampleSizes &usual,
                     ChooseSchedule choose)
      : formula(formula), shaders(shaders), target(shaders.target),
        isGpu(target.family == ScheduleFamily::Gpu), usual(usual), accesses(formula, usual),
        choose(choose) {}

  std::vector<Alternative> plan() {
    const Expr rows = countSymbolicRows();
    const int64_t fewRows = isGpu ? kFewRowsOnGpu : kFewRowsOnCpu;
    std::vector<Alternative> alternatives;
    if (rows.range().low <= fewRows && rows.range().high > fewRows &&
        !dependsOnAny(rows, formula.counts)) {
      SampleSizes few = usual;
      few.set(rows, 1);
      alternatives.push_back(write(cutOuterAxes({scheduleFor(few)}, few), fewRows - rows));
    }
    SampleSizes many = usual;
    if ((!rows.isConstant() && usual(rows) <= fewRows) ||
        double(product(accesses.outer)) * double(product(accesses.inner)) < 64)
      many = {};
    Strategy strategy{scheduleFor(many)};
    if (mayOverfill())
      strategy.cuts = llvm::filter_to_vector(outerCuts(strategy.schedule), [&](const Cut &cut) {
        return !accesses.variables[cut.axis].extent.isConstant();
      });
    strategy = cutOuterAxes(strategy, many);
    alternatives.push_back(write(strategy, 0));
    std::optional<Strategy> finer = mayOverfill() ? cutForHugeSizes(strategy) : std::nullopt;
    if (const std::optional<Strategy> shorter = cutLongReduction(finer.value_or(strategy)))
      finer = shorter;
    if (finer)
      alternatives.push_back(write(*finer, 0));
    return alternatives;
  }

private:
  /// The product of the symbolic axes along which one operand of a matmul is used again.
  Expr countSymbolicRows() const {
    Expr rows = 1;
    // A convolution's pixels are rows enough.
    if (formula.isMatmul || formula.form == Form::Attention)
      for (auto [axis, extent] : llvm::enumerate(formula.outerExtents()))
        if (!extent.isConstant() &&
            (accesses.isInvariant(0, axis) || accesses.isInvariant(1, axis)))
          rows *= extent;
    return rows;
  }

  Schedule scheduleFor(const SampleSizes &sizes) const {
    const Schedules candidates = listSchedules(formula, Accesses(formula, sizes), target);
    return candidates[choose(sizes, candidates)];
  }

  bool hasParts() const {
    return llvm::any_of(formula.outputs, std::mem_fn(&Formula::Output::isPart));
  }

  bool mayOverfill() const {
    const auto ranges = findBindingRanges(formula, accesses, Piece(formula, {}), target);
    return llvm::any_of(llvm::seq(int(ranges.size())), [&](int parameter) {
      return isStorageBuffer(formula, parameter, target.family) &&
             ranges[parameter].byteCount.range().high > target.maxBindingBytes;
    });
  }

  Cuts outerCuts(const Schedule &schedule) const {
    Cuts cuts;
    for (auto [axis, extent] : llvm::enumerate(formula.outerExtents())) {
      const int64_t granule =
          std::visit([&](auto &tiles) { return granuleOf(tiles, axis); }, schedule);
      if (extent.range().high > granule)
        cuts.push_back({Cut::Kind::Outer, int64_t(axis), granule});
    }
    return cuts;
  }

  /// Only what is read has such axes, and the cpu family reads by address.
  Cuts deepCuts() const {
    Cuts cuts;
    const Storage &first = formula.outputs[0].storage;
    const int64_t granule = mayQuantise(formula) ? TileProduct::kBlockSteps : 1;
    if (isGpu && formula.form == Form::Reduction && formula.passes().size() == 1 && !hasParts() &&
        first.type == formula.findHeavy()->type && !first.isFp16 && !first.isImage())
      for (auto [axis, extent] : llvm::enumerate(formula.innerExtents()))
        if (extent != 1)
          cuts.push_back({Cut::Kind::Inner, int64_t(axis), granule});
    if (!isGpu || formula.form != Form::Map || hasParts() || !formula.findAll(Kind::Fill).empty())
      return cuts;
    for (const int gather : formula.findAll(Kind::Gather)) {
      const auto pickCount =
          llvm::count_if(accesses.variables, [&](auto &one) { return one.gather == gather; });
      if (pickCount == 1 && llvm::all_of(formula.outputs, [&](const Formula::Output &output) {
            return formula.trace(output.node, coordinates(std::ssize(formula.domain())), gather)
                .has_value();
          }))
        cuts.push_back({Cut::Kind::Picked, gather});
    }
    return cuts;
  }

  /// Adds the most helpful of `candidates` until the pieces fit. Empty if they never do.
  std::optional<Strategy> cutToFit(Strategy strategy, const Cuts &candidates,
                                   const SampleSizes &sizes) const {
    for (int64_t excess = findExcess(formula, accesses, strategy.cuts, target, sizes);
         excess > 0;) {
      Cuts best;
      for (const Cut &candidate : candidates) {
        Cuts cuts = strategy.cuts;
        if (llvm::any_of(cuts, [&](const Cut &cut) {
              return cut.kind == candidate.kind && cut.axis == candidate.axis;
            }))
          continue;
        cuts.push_back(candidate);
        if (const int64_t left = findExcess(formula, accesses, cuts, target, sizes);
            left < excess) {
          excess = left;
          best = cuts;
        }
      }
      if (best.empty())
        return std::nullopt;
      strategy.cuts = best;
    }
    return strategy;
  }

  Strategy cutOuterAxes(const Strategy &strategy, const SampleSizes &sizes) const {
    return mayOverfill()
               ? cutToFit(strategy, outerCuts(strategy.schedule), sizes).value_or(strategy)
               : strategy;
  }

  /// The usual sizes, and those at which all symbols or just one have grown until a tensor is huge.
  std::vector<SampleSizes> findHugeSizes() const {
    SampleSizes all;
    for (const Accesses::Access &access : accesses.all)
      all.set(access.storage->byteCount, 0);
    std::vector<SampleSizes> samples = {usual};
    auto grow = [&](llvm::function_ref<bool(const std::string &)> grows) {
      SampleSizes &sizes = samples.emplace_back(usual);
      auto isHuge = [&](const Accesses::Access &access) {
        return sizes(access.storage->byteCount) >= kHugeBytes;
      };
      for (int64_t value = 255; value < kMaxExtent / 2 && llvm::none_of(accesses.all, isHuge);
           value += value / 3)
        for (const std::string &name : llvm::make_first_range(all.values))
          if (grows(name))
            sizes.values[name] = value;
    };
    // Symbols that are usually 1 are batches, and one sample alone may be what is huge.
    grow([&](const std::string &name) { return !usual.values.contains(name); });
    for (const std::string &one : llvm::make_first_range(all.values))
      grow([&](const std::string &name) { return name == one; });
    return samples;
  }

  /// Empty if `strategy` will do, or if nothing would.
  std::optional<Strategy> cutForHugeSizes(const Strategy &strategy) const {
    std::optional<Strategy> finer;
    for (const SampleSizes &sizes : findHugeSizes()) {
      Strategy present = finer.value_or(strategy);
      if (findExcess(formula, accesses, present.cuts, target, sizes) == 0)
        continue;
      Cuts candidates = outerCuts(present.schedule);
      candidates.append(deepCuts());
      std::optional<Strategy> found = cutToFit(present, candidates, sizes);
      if (!found && formula.form != Form::Attention && formula.pairedAxis < 0 &&
          !std::holds_alternative<InPlace>(present.schedule)) {
        // Even a tile may span too much, as one of channels does in a large planar image.
        if (isGpu)
          present.schedule = scheduleForGpuByElement(accesses, target);
        candidates = deepCuts();
        for (auto [axis, extent] : llvm::enumerate(formula.outerExtents()))
          if (extent != 1)
            candidates.push_back({Cut::Kind::Outer, int64_t(axis)});
        for (Cut &cut : present.cuts)
          cut.granule = 1;
        found = cutToFit(present, candidates, sizes);
      }
      if (found)
        finer = found;
    }
    return finer;
  }

  /// Slices cannot shorten one workgroup's loop. Empty if that is short, or can be cut already.
  std::optional<Strategy> cutLongReduction(Strategy strategy) const {
    if (!formula.findAll(Kind::Recur).empty())
      return cutSteps(std::move(strategy));
    const Expr steps = product(formula.innerExtents());
    if (steps.range().high <= kLongReductionSteps || dependsOnAny(steps, formula.counts) ||
        llvm::is_contained(llvm::map_range(strategy.cuts, std::mem_fn(&Cut::kind)),
                           Cut::Kind::Inner))
      return std::nullopt;
    const Cuts inner = deepCuts();
    strategy.cuts.append(inner);
    return inner.empty() ? std::nullopt : std::optional(strategy);
  }

  std::optional<Strategy> cutSteps(Strategy strategy) const {
    if (!mayTakeLong() || dependsOnAny(formula.domain()[0], formula.counts) ||
        llvm::any_of(strategy.cuts, [](const Cut &cut) { return cut.axis == 0; }))
      return std::nullopt;
    strategy.cuts.push_back({Cut::Kind::Outer, 0});
    return strategy;
  }

  bool mayTakeLong() const {
    return estimateWork(formula).range().high > vkpack::format::kSmallWork;
  }

  Alternative write(const Strategy &strategy, const Expr &condition) const {
    return writeAlternative(formula, accesses, strategy, condition, shaders, mayTakeLong());
  }

  const Formula &formula;
  ShaderWriter &shaders;
  const Target &target;
  bool isGpu;
  const SampleSizes &usual;
  Accesses accesses;
  ChooseSchedule choose;
};

} // namespace

std::vector<Alternative> writeAlternatives(const Formula &formula, ShaderWriter &shaders,
                                           const SampleSizes &usual, ChooseSchedule choose) {
  return AlternativePlanner(formula, shaders, usual, choose).plan();
}

Alternative writeWholeAlternative(const Formula &formula, const Schedule &schedule,
                                  const Target &target) {
  ShaderWriter shaders(target);
  return writeAlternative(formula, Accesses(formula, {}), {schedule}, 0, shaders,
                          /*allowsSlices=*/false);
}

} // namespace vkmlc::codegen
