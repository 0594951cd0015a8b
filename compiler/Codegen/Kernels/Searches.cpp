// Elements that are found by bisecting sorted keys. Each needs nothing of the others, so they fit
// the template of a map, with no atomics and one result whatever the order of the invocations.

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Codegen/Kernels/Elements.h"

namespace vkmlc::codegen {

ElementWriter::Probe ElementWriter::probe(const Read &read, Index index, const Site &site,
                                          const Probe &position, const Expr &length) {
  const Expr at = writer.variable(
      "at", text("max(min({0}, {1}), 0)", position.name, writer.integer(length - 1)),
      {0, std::max<int64_t>(length.range().high - 1, 0)});
  memory.noteDerived(at, position.inputs);
  index.push_back(at);
  const Index source = compose(read.map, index);
  Probe found{element(read.node, source, site).name, position.inputs};
  found.inputs.append(source);
  return found;
}

std::string ElementWriter::bisect(const std::string &first, const std::string &end,
                                  llvm::function_ref<std::string(const std::string &)> holdsAt) {
  const std::string low = writer.declare("int", "low", first);
  const std::string high = writer.declare("int", "high", end);
  writer.repeatWhile(text("{0} < {1}", low, high), [&] {
    const std::string middle = writer.define("int", text("{0} + (({1} - {0}) >> 1)", low, high));
    const std::string rises =
        writer.define("bool", text("{0} < {1} && {2}", low, high, holdsAt(middle)));
    writer.statement(text("{0} = {1} ? {2} + 1 : {0};", low, rises, middle));
    writer.statement(text("{0} = {1} ? {0} : {2};", high, rises, middle));
  });
  return low;
}

/// Finds how many of the elements before this one come from the left run.
Code ElementWriter::merge(const FormulaNode &node, const Index &index, const Site &site) {
  const ElementType keyType = formula.nodes[node.reads[1].node].type;
  const Expr run = writer.pushed(node.runLength), kept = writer.pushed(node.keptLength);
  auto number = [&](const Expr &value) { return writer.integer(value); };
  const Expr rank = mod(index[node.axis], kept), start = floorDiv(index[node.axis], kept) * run * 2;
  const Expr rest = writer.pushed(node.inner[0]) - start;
  const Expr leftCount = minimum(rest, run), rightCount = clamp(rest - run, 0, run);

  struct Heads {
    std::string left, right, rightIsFirst;
  };
  // What is next in each run once `taken` have come from the left, and `before` from both.
  auto headsAfter = [&](const std::string &taken, const Expr &before) {
    auto head = [&](const std::string &position) {
      Index point = index;
      const Probe order = probe(node.reads[0], point, site, {position, index}, node.inner[0]);
      point.emplace_back(0);
      return std::pair(order.name, probe(node.reads[1], point, site, order, node.inner[1]).name);
    };
    auto [left, smaller] = head(text("{0} + {1}", number(start), taken));
    auto [right, larger] = head(text("{0} - {1}", number(start + run + before), taken));
    if (!node.descends)
      std::swap(smaller, larger);
    auto test = [&](Function function, llvm::ArrayRef<std::string> operands) {
      return writer.define("bool", call(function, keyType, ElementType::Bool, operands));
    };
    std::string rightIsFirst = test(Function::Less, {smaller, larger});
    if (isFloat(keyType)) {
      const std::string smallerIsNan = test(Function::IsNan, smaller);
      rightIsFirst = writer.define("bool", text("!{0} && ({1} || {2})", smallerIsNan,
                                                test(Function::IsNan, larger), rightIsFirst));
    }
    return Heads{left, right, rightIsFirst};
  };
  const std::string first = number(maximum(rank - rightCount, 0));
  const std::string taken =
      bisect(first, number(minimum(rank, leftCount)), [&](const std::string &middle) {
        return "!" + headsAfter(middle, rank - 1).rightIsFirst;
      });
  const Heads heads = headsAfter(taken, rank);
  const std::string leftEnd = number(leftCount);
  return {writer.define("int", text("{0} >= {1} || ({0} > {2} && {3}) ? {4} : {5}", taken, leftEnd,
                                    number(rank - rightCount), heads.rightIsFirst, heads.right,
                                    heads.left))};
}

Code ElementWriter::scatter(const FormulaNode &node, const Index &index, const Site &site) {
  const Read &base = node.reads[0], &updates = node.reads[1], &targets = node.reads[2];
  const Expr &count = node.inner[0], &own = index[node.axis];
  const bool replaces = node.function == Function::Copy;
  const std::string ownName = writer.integer(own), end = writer.integer(count);
  Site filled = site;
  filled.guard.requireNonNegative(count - 1);

  // Elements of one slice share their search.
  Index inputs = index;
  inputs.emplace_back(0);
  inputs = compose(targets.map, inputs);
  inputs.push_back(own);
  auto at = [&](const Read &read, const std::string &position) {
    return probe(read, index, filled, {position, inputs}, count).name;
  };
  std::string &found =
      searches[{writer.scopeId(), int(&node - formula.nodes.data()), inputs, filled}];
  if (found.empty())
    found = bisect("0", end, [&](const std::string &middle) {
      return text("{0} {1} {2}", at(targets, middle), replaces ? "<=" : "<", ownName);
    });

  const llvm::StringRef type = glslType(node.type);
  const std::string old = element(base.node, compose(base.map, index), site).name;
  if (replaces) {
    const std::string last = found + " - 1", target = at(targets, last);
    return {writer.define(type, text("{0} > 0 && {1} == {2} ? {3} : {4}", found, target, ownName,
                                     at(updates, last), old))};
  }
  const std::string total = writer.declare(type, "total", old);
  const std::string next = writer.declare("int", "next", found);
  const std::string hits = writer.declare("bool", "hits", "true");
  writer.repeatWhile(hits, [&] {
    writer.statement(
        text("{0} = {1} < {2} && {3} == {4};", hits, next, end, at(targets, next), ownName));
    const std::string more =
        writer.define(type, call(node.function, node.type, node.type, {total, at(updates, next)}));
    writer.statement(text("{0} = {1} ? {2} : {0};", total, hits, more));
    writer.statement(text("++{0};", next));
  });
  return {total};
}

} // namespace vkmlc::codegen
