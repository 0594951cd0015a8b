#include "compiler/Codegen/Elements.h"

#include "compiler/Codegen/ScalarCode.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

std::string ElementWriter::operand(const Read &read, const Index &point, Site site) {
  const std::string zero = literal(formula.nodes[read.node].type, {});
  return readOrElse(read, point, std::move(site), zero).name;
}

Code ElementWriter::readOrElse(const Read &read, const Index &index, Site site,
                               const std::string &otherwise) {
  const FormulaNode &source = formula.nodes[read.node];
  const Index position = compose(read.map, index);
  for (const int64_t axis : read.paddedAxes)
    site.guard.requireWithin(position[axis], source.extents[axis]);
  const bool fillsWithZero = otherwise == literal(source.type, {});
  if (site.guard.isAlwaysFalse())
    return {otherwise, fillsWithZero};
  Code inside = element(read.node, position, site);
  if (site.guard.isAlwaysTrue() || (inside.isZeroOutside && fillsWithZero))
    return inside;
  const std::string choice =
      text("{0} ? {1} : {2}", writer.condition(site.guard), inside.name, otherwise);
  return {writer.define(glslType(source.type), choice), fillsWithZero};
}

Code ElementWriter::element(int node, const Index &index, const Site &site) {
  auto key = std::tuple(writer.scopeId(), node, index, site);
  if (const auto found = known.find(key); found != known.end())
    return found->second;
  Code code = compute(formula.nodes[node], index, site);
  known.emplace(std::move(key), code);
  return code;
}

Code ElementWriter::compute(const FormulaNode &node, const Index &index, const Site &site) {
  auto follow = [&](const Read &read) {
    return element(read.node, compose(read.map, index), site);
  };
  switch (node.kind) {
  case Kind::Load:
    return memory.load(node.storage, node.storage.layout.at(index), site);
  case Kind::Literal: {
    std::string value = literal(node.type, node.value);
    return {value, value == literal(node.type, {})};
  }
  case Kind::Fill:
    return readOrElse(node.reads[0], index, site, follow(node.reads[1]).name);
  case Kind::Gather:
    return gather(node, index, site);
  case Kind::Reduce:
  case Kind::Softmax:
    return {heavyValue};
  case Kind::Function:
    break;
  }
  if (node.function == Function::Copy)
    return follow(node.reads[0]);
  const auto operands =
      llvm::map_to_vector(node.reads, [&](const Read &read) { return follow(read).name; });
  const ElementType operandType = formula.nodes[node.reads.back().node].type;
  return {
      writer.define(glslType(node.type), call(node.function, operandType, node.type, operands))};
}

Code ElementWriter::gather(const FormulaNode &node, Index index, const Site &site) {
  const Read &source = node.reads[0], &indices = node.reads[1];
  const Index at = compose(indices.map, index);
  const std::string picked = writer.define(
      "int", toIndex(formula.nodes[indices.node].type, element(indices.node, at, site).name));
  const int64_t length = node.inner[0];
  index.push_back(writer.variable(
      "picked", text("clamp({0} + ({0} < 0 ? {1} : 0), 0, {2})", picked, length, length - 1),
      {0, length - 1}));
  memory.noteDerived(index.back(), at);
  return element(source.node, compose(source.map, index), site);
}

void ElementWriter::store(llvm::ArrayRef<Result> results) {
  std::vector<Store> stores;
  for (const Formula::Output &output : formula.outputs) {
    for (const Result &result : results) {
      heavyValue = result.heavyValue;
      stores.push_back({&output.storage,
                        output.storage.layout.at(result.index),
                        {result.site.guard & result.isOwner, result.site.liveLanes},
                        element(output.node, result.index, result.site).name});
    }
  }
  memory.store(stores);
}

} // namespace vkmlc::codegen
