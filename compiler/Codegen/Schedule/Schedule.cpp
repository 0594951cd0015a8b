#include "compiler/Codegen/Schedule/Schedule.h"

#include "compiler/Support/Text.h"

#include "llvm/ADT/StringSet.h"

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;

std::string list(const Extents &numbers) { return text("{0:$[,]}", llvm::iterator_range(numbers)); }

std::string describeKind(const RegisterTiles &tiles) {
  return text("registers vector={0}:{1} tile={2} order={3} unroll={4} split={5} group={6}",
              tiles.vectorAxis, tiles.vectorWidth, list(tiles.tile), list(tiles.order),
              list(tiles.unroll), tiles.split, tiles.workgroupSize);
}

std::string describeKind(const SharedTiles &tiles) {
  constexpr std::array kSuffixes = {"", " fp16", " dot2", " int8", " scaled", "", " int8"};
  const TileProduct &product = tiles.product;
  const char *suffix = kSuffixes[size_t(product.arithmetic)];
  const std::string tile = text("tile={0}x{1}x{2}{3}", product.rows, product.columns, product.depth,
                                tiles.prefetches ? " prefetch" : "");
  if (!usesMatrices(product.arithmetic))
    return text("shared {0} each={1}x{2} split={3}{4}", tile, product.rowsPerInvocation,
                product.columnsPerInvocation, product.split, suffix);
  const int64_t size = product.workgroupSize();
  return text("matrices {0}{1}{2}", tile, size == 128 ? "" : text(" group={0}", size), suffix);
}

std::string describeKind(const SharedAttention &attention) {
  const TileProduct &scores = attention.scores;
  return text("{0} attention tile={1}x{2}x{3} values={4} group={5}{6}",
              usesMatrices(scores.arithmetic) ? "matrices" : "shared", scores.rows, scores.columns,
              scores.depth, attention.mix.columns, scores.workgroupSize(),
              attention.holdsQueries ? " hold" : "");
}

std::string describeKind(const BlockOfKeys &) { return "block of keys"; }

std::string describeKind(const InPlace &search) {
  return search.kind == Kind::Invert  ? "inversion"
         : search.kind == Kind::Recur ? "recurrence"
                                      : "suppression";
}

} // namespace

std::string describe(const Schedule &schedule) {
  return std::visit([](const auto &kind) { return describeKind(kind); }, schedule);
}

Arithmetic arithmeticOf(const Schedule &schedule) {
  if (const auto *tiles = std::get_if<SharedTiles>(&schedule))
    return tiles->product.arithmetic;
  const auto *attention = std::get_if<SharedAttention>(&schedule);
  return attention ? attention->scores.arithmetic : Arithmetic::Plain;
}

Schedules listSchedules(const Formula &formula, const Accesses &accesses, const Target &target) {
  if (const FormulaNode *search = formula.findSearch();
      search && llvm::is_contained({Kind::Invert, Kind::Recur, Kind::Suppress}, search->kind)) {
    const int64_t size = search->kind == Kind::Recur ? 256 : 128;
    return {InPlace{search->kind, target.family == ScheduleFamily::Cpu
                                      ? target.subgroupSize
                                      : std::min(size, target.maxInvocations)}};
  }
  if (formula.isBlockOfKeys())
    return {BlockOfKeys{target.family == ScheduleFamily::Cpu ? kLaneCount : accesses.inner[0]}};
  Schedules all = formula.form == Formula::Form::Attention
                      ? listForAttention(formula, accesses, target)
                  : target.family == ScheduleFamily::Gpu ? listForGpu(formula, accesses, target)
                                                         : listForCpu(formula, accesses);
  llvm::StringSet<> seen;
  std::erase_if(all, [&](const Schedule &one) { return !seen.insert(describe(one)).second; });
  return all;
}

Schedules Ranking::take(size_t count) && {
  llvm::stable_sort(entries, llvm::less_first());
  entries.resize(std::min(count, entries.size()));
  const auto schedules = llvm::make_second_range(entries);
  return {schedules.begin(), schedules.end()};
}

} // namespace vkmlc::codegen
