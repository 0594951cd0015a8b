#include "compiler/Tuning/Fingerprint.h"

#include "compiler/Support/Text.h"
#include "dialects/Expr/Print.h"

#include <xxhash.h>

namespace vkmlc {
namespace {

using codegen::Formula;
using codegen::FormulaNode;

std::string digest(const Formula &formula, const std::string &description) {
  return text("{0}-{1:x-16}", formula.name, XXH3_64bits(description.data(), description.size()));
}

/// A map is known by where it takes a few elements, which does not depend on how it is simplified
/// or printed.
std::string probe(const Index &map, const Extents &space, const SampleSizes &sizes) {
  std::string values;
  for (const int64_t sevenths : {0, 2, 5, 7})
    for (const Expr &position : map) {
      auto valueOfLeaf = [&](const Atom &leaf) -> int64_t {
        if (leaf.kind != Atom::Kind::Coordinate)
          return sizes(leaf.toExpr());
        if (leaf.position >= std::ssize(space))
          return 0;
        // Axes of equal length must not move alike, or a transpose would not show.
        const int64_t last = std::max<int64_t>(space[leaf.position] - 1, 0);
        return last * ((sevenths + leaf.position) % 8) / 7;
      };
      values += text("{0},", valueOf(position, valueOfLeaf));
    }
  return values;
}

} // namespace

std::string fingerprintOf(const ScheduleChoice &choice) {
  const Formula &formula = choice.dispatch->formula;
  std::string all;
  for (const FormulaNode &node : formula.nodes) {
    // The order in which a row is walked follows its layout.
    const bool walksRow =
        formula.form == Formula::Form::Rows && node.kind == FormulaNode::Kind::Reduce;
    Extents space = choice.sizes(node.extents);
    space.append(choice.sizes(walksRow ? Shape{product(node.inner)} : node.inner));
    all += text("{0} {1} {2} {3}", info(node.function).name, info(node.type).name,
                node.storage.isFp16, node.extents.size());
    for (const int64_t extent : space)
      all += text(" {0}", extent);
    for (const codegen::Read &read : node.reads)
      all += text(" {0}:{1}", read.node, walksRow ? "" : probe(read.map, space, choice.sizes));
    all += ';';
  }
  for (const Formula::Output &output : formula.outputs)
    all += text("{0} {1};", output.node, output.storage.isFp16);
  return digest(formula, all);
}

std::string laidOutFingerprintOf(const ScheduleChoice &choice) {
  const Formula &formula = choice.dispatch->formula;
  auto describe = [](const codegen::Storage &storage) {
    return text("{0} bytes at {1};", storage.bytesPerElement, stableText(storage.layout));
  };
  std::string all = formula.name;
  for (const FormulaNode &node : formula.nodes) {
    all += text(" {0} {1}{2}{3};", info(node.function).name, info(node.type).name,
                stableText(toShape(choice.sizes(node.extents))),
                stableText(toShape(choice.sizes(node.inner))));
    for (const codegen::Read &read : node.reads)
      all += text("{0}{1}", read.node, stableText(read.map));
    if (node.kind == FormulaNode::Kind::Load)
      all += describe(node.storage);
  }
  for (const Formula::Output &output : formula.outputs)
    all += describe(output.storage);
  return digest(formula, all);
}

} // namespace vkmlc
