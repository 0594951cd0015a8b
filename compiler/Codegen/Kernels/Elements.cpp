#include "compiler/Codegen/Kernels/Elements.h"

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Support/Errors.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

std::string ElementWriter::operand(const Read &read, const Index &point, Site site, Totals given) {
  totals = std::move(given);
  const std::string zero = literal(formula.nodes[read.node].type, {});
  return readOrElse(read, point, std::move(site), zero).name;
}

std::string ElementWriter::packHalves(const std::string &low, const std::string &high) {
  for (const std::string &operand : {low, high})
    failIfOverflows(operand, {}, formula.findHeavy()->failure);
  return memory.packHalves(low, high);
}

void ElementWriter::failIf(const std::string &test, const Site &site, int failure) {
  const Guard isUsed = site.all() & isStored;
  if (failure == 0 || isUsed.isAlwaysFalse())
    return;
  std::string fails = writer.define("bool", test);
  if (!isUsed.isAlwaysTrue())
    fails += " && " + writer.condition(isUsed);
  writer.statement(text("failure = mix(failure, {0}, {1});", failure, fails));
  setsFailure = true;
}

void ElementWriter::failIfOverflows(const std::string &value, const Site &site, int failure) {
  if (!memory.wasHalf(value))
    failIf(text("overflowsHalf({0})", value), site, failure);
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
    if (node.storage.isImage())
      return memory.loadPixel(node.storage, index);
    return memory.load(node.storage, node.storage.layout.at(index), site);
  case Kind::Literal: {
    std::string value = literal(node.type, node.value);
    return {value, value == literal(node.type, {})};
  }
  case Kind::Iota: {
    const std::string value = writer.define("int", writer.integer(node.position.at(index)));
    if (node.type == ElementType::I32)
      return {value};
    return {writer.define(glslType(node.type),
                          call(Function::Cast, ElementType::I32, node.type, value))};
  }
  case Kind::Fill:
    return readOrElse(node.reads[0], index, site, follow(node.reads[1]).name);
  case Kind::Gather:
    return gather(node, index, site);
  case Kind::Transform:
    return transform(node, index, site);
  case Kind::Merge:
    return merge(node, index, site);
  case Kind::Scatter:
    return scatter(node, index, site);
  case Kind::Suppress:
    throw InternalError("a suppression has no element by itself");
  case Kind::Reduce:
  case Kind::Softmax:
    return {totals.at(static_cast<int>(&node - formula.nodes.data()))};
  case Kind::Function:
    break;
  }
  if (node.function == Function::Copy)
    return follow(node.reads[0]);
  if (node.function == Function::Require) {
    failIf("!" + follow(node.reads[0]).name, site, node.failure);
    return follow(node.reads[1]);
  }
  const auto operands =
      llvm::map_to_vector(node.reads, [&](const Read &read) { return follow(read).name; });
  const ElementType operandType = formula.nodes[node.reads.back().node].type;
  return {writer.define(glslType(node.type), callInOrder(node.function, operandType, node.type,
                                                         operands, node.isExact))};
}

Code ElementWriter::transform(const FormulaNode &node, const Index &index, const Site &site) {
  const Expr row = mod(index[node.axis], node.countMatrixRows());
  if (!row.isConstant())
    throw InternalError("a schedule divides the rows of a transform");
  std::string sum;
  for (auto [tap, read] : llvm::enumerate(node.reads)) {
    const float coefficient = node.matrix[row.constantPart() * node.reads.size() + tap];
    if (coefficient == 0)
      continue;
    sum += coefficient < 0 ? " - " : sum.empty() ? "" : " + ";
    if (std::abs(coefficient) != 1)
      sum += literal(node.type, {.real = std::abs(coefficient)}) + " * ";
    sum += element(read.node, compose(read.map, index), site).name;
  }
  return {writer.define("float", sum.empty() ? "0.0" : sum)};
}

Expr ElementWriter::pick(const FormulaNode &node, const Index &index, const Site &site) {
  const Read &indices = node.reads[1];
  const Index at = compose(indices.map, index);
  const std::string given = writer.define(
      "int", toIndex(formula.nodes[indices.node].type, element(indices.node, at, site).name));
  const std::string length = writer.integer(node.inner[0]);
  const std::string wrapped =
      writer.define("int", text("{0} + ({0} < 0 ? {1} : 0)", given, length));
  failIf(text("uint({0}) >= uint({1})", node.isFromStart ? given : wrapped, length), site,
         node.failure);
  const Expr picked = writer.variable("picked", text("max(min({0}, {1} - 1), 0)", wrapped, length),
                                      {0, node.inner[0].range().high - 1});
  memory.noteDerived(picked, at);
  return picked;
}

Code ElementWriter::gather(const FormulaNode &node, Index index, const Site &site) {
  Expr picked = pick(node, index, site);
  if (const auto cut = piece.picked.find(int(&node - formula.nodes.data()));
      cut != piece.picked.end())
    picked = writer.name("picked", clamp(picked, cut->second.start, cut->second.end() - 1),
                         node.inner[0]);
  index.push_back(picked);
  return element(node.reads[0].node, compose(node.reads[0].map, index), site);
}

Guard ElementWriter::picksFromPiece(const Result &result) {
  Guard guard;
  for (const auto &[node, span] : piece.picked)
    for (const Formula::Output &output : formula.outputs)
      if (const std::optional<Index> index = formula.trace(output.node, result.index, node))
        guard.requireWithin(pick(formula.nodes[node], *index, result.site) - span.start,
                            span.length);
  return guard;
}

Guard ElementWriter::isLastPiece() const {
  Expr after;
  for (auto [span, extent] : llvm::zip_equal(piece.inner, formula.innerExtents()))
    after += extent - span.end();
  Guard isLast;
  isLast.requireNonNegative(after * -1);
  return isLast;
}

void ElementWriter::handOn(const Result &result, Store &store) {
  const FormulaNode &heavy = *formula.findHeavy();
  Expr before;
  for (const Span &span : piece.inner)
    before += span.start;
  Guard continues;
  continues.requireNonNegative(before - 1);
  const llvm::StringRef type = glslType(heavy.type);
  std::string &total = totals.begin()->second;
  const Code earlier = memory.load(*store.storage, store.offset, {continues & result.isOwner});
  total = writer.define(
      type, text("{0} ? {1} : {2}", writer.condition(continues),
                 call(heavy.function, heavy.type, heavy.type, {earlier.name, total}), total));
  const std::string finished = element(formula.outputs[0].node, result.index, result.site).name;
  store.value = writer.define(
      type, text("{0} ? {1} : {2}", writer.condition(isLastPiece()), finished, total));
}

void ElementWriter::store(llvm::ArrayRef<Result> results) {
  const bool handsOn = lengthsOf(piece.inner) != formula.innerExtents();
  std::vector<std::vector<Store>> storesByOutput(formula.outputs.size());
  for (const Result &result : results) {
    totals = result.totals;
    isStored = result.isOwner & isLastPiece();
    const Site site{result.site.guard & result.isOwner & picksFromPiece(result),
                    result.site.liveLanes};
    for (auto [number, output, stores] : llvm::enumerate(formula.outputs, storesByOutput)) {
      Store &store =
          stores.emplace_back(&output.storage, output.storage.layout.at(result.index), site);
      if (handsOn && number == 0)
        handOn(result, store);
      else
        store.value = element(output.node, result.index, result.site).name;
      failIfOverflows(store.value, site, output.failure);
    }
  }
  isStored = {};
  for (const std::vector<Store> &stores : storesByOutput)
    memory.store(stores);
}

} // namespace vkmlc::codegen
