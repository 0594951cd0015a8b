#include "compiler/Import/Operators/Table.h"

#include "compiler/Import/Operators/Families.h"

#include <map>

using namespace llvm;

namespace vkmlc {
namespace {

template <typename Row>
StringMap<const Row *> byType(ArrayRef<ArrayRef<Row>> families) {
  StringMap<const Row *> rows;
  for (const ArrayRef<Row> family : families)
    for (const Row &row : family)
      rows[row.opType] = &row;
  return rows;
}

const StringMap<const Importer *> &importers() {
  // clang-format off
  static const auto rows = byType<Importer>({
      activationImporters(), attentionImporters(), bitImporters(), castImporters(),
      compactionImporters(), constantImporters(), contribAttentionImporters(),
      contribLayerImporters(), contribQuantizationImporters(), determinantImporters(),
      einsumImporters(), elementwiseImporters(), featureImporters(), gatherImporters(),
      mathsImporters(), movementImporters(), normalizationImporters(), positionImporters(),
      predictorImporters(), matMulImporters(), quantizationImporters(), randomImporters(),
      recurrentImporters(), reductionImporters(), regionImporters(), resizeImporters(),
      samplingImporters(), scanImporters(), scatterImporters(), signalImporters(),
      sortingImporters(), suppressionImporters(), trainingImporters(), convTransposeImporters(),
      treeImporters(), convAndPoolImporters(), contribBlockWeightImporters(),
      contribFusedImporters(), forerunnerImporters()});
  // clang-format on
  return rows;
}

const StringMap<const ItemImporter *> &itemImporters() {
  static const auto rows = byType<ItemImporter>({controlFlowImporters(), sequenceImporters()});
  return rows;
}

} // namespace

const Importer *findImporter(StringRef opType) { return importers().lookup(opType); }

const ItemImporter *findItemImporter(StringRef opType) { return itemImporters().lookup(opType); }

std::string listOperators() {
  std::map<StringRef, std::map<StringRef, StringRef>> limitsByDomain;
  auto addAll = [&](const auto &rows) {
    for (const auto &[opType, row] : rows) {
      const auto [domain, name] =
          opType.contains('.') ? opType.rsplit('.') : std::pair(StringRef("ai.onnx"), opType);
      limitsByDomain[domain][name] = row->limits;
    }
  };
  addAll(importers());
  addAll(itemImporters());
  std::string page =
      "# Operators\n\n"
      "This page is what `vkmlc --operators` prints. Each operator is imported in every opset from "
      "1 to 27\n"
      "that has it, with all its attributes, unless a limit says otherwise. The\n"
      "[rules](operator-rules.md) cover element types, *known* operands, sizes and numerics.\n";
  for (const auto &[domain, operators] : limitsByDomain) {
    page += formatv("\n## {0}\n\n| Operator | Limits |\n| --- | --- |\n", domain);
    for (const auto &[name, limits] : operators)
      page += formatv("| `{0}` | {1}{2}|\n", name, limits, limits.empty() ? "" : " ");
  }
  return page;
}

} // namespace vkmlc
