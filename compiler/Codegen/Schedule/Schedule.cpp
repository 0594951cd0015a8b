#include "compiler/Codegen/Schedule/Schedule.h"

#include "compiler/Support/Text.h"

#include "llvm/ADT/StringSet.h"

namespace vkmlc::codegen {
namespace {

std::string list(const Extents &numbers) { return text("{0:$[,]}", llvm::iterator_range(numbers)); }

std::string describeKind(const RegisterTiles &tiles) {
  return text("registers vector={0}:{1} tile={2} order={3} unroll={4} split={5} group={6}",
              tiles.vectorAxis, tiles.vectorWidth, list(tiles.tile), list(tiles.order),
              list(tiles.unroll), tiles.split, tiles.workgroupSize);
}

std::string describeTile(const MatmulTile &tile) {
  return text("tile={0}x{1}x{2}{3}", tile.rows, tile.columns, tile.depth,
              tile.prefetches ? " prefetch" : "");
}

std::string describeKind(const SharedTiles &tiles) {
  return text("shared {0} each={1}x{2} split={3}{4}", describeTile(tiles), tiles.rowsPerInvocation,
              4 * tiles.vectorsPerInvocation, tiles.split, tiles.packsInt8 ? " int8" : "");
}

std::string describeKind(const MatrixTiles &tiles) { return "matrices " + describeTile(tiles); }
std::string describeKind(const MatrixAttention &) { return "matrices attention"; }
std::string describeKind(const Suppression &) { return "suppression"; }

} // namespace

std::string describe(const Schedule &schedule) {
  return std::visit([](const auto &kind) { return describeKind(kind); }, schedule);
}

Schedules listSchedules(const Formula &formula, const Accesses &accesses, const Target &target) {
  if (!formula.findAll(FormulaNode::Kind::Suppress).empty())
    return {Suppression{target.family == ScheduleFamily::Cpu ? target.subgroupSize : 128}};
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
