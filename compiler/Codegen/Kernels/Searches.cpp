// Elements that are found by bisecting sorted keys. Each needs nothing of the others, so they fit
// the template of a map, with no atomics and one result whatever the order of the invocations.

#include "compiler/Codegen/Kernels/Elements.h"
#include "compiler/Codegen/Kernels/Functions.h"

namespace vkmlc::codegen {

ElementWriter::Probe ElementWriter::probe(const Read &read, Index index, const Site &site,
                                          const Probe &position, const Expr &length) {
  const Expr at = builder.variable("at", clampToAxis(position.value, builder.integer(length - 1)),
                                   {0, std::max<int64_t>(length.range().high - 1, 0)});
  memory.noteDerived(at, position.inputs);
  index.push_back(at);
  const Index source = compose(read.map, index);
  Probe found{element(read.node, source, site).value, position.inputs};
  found.inputs.append(source);
  return found;
}

Value ElementWriter::bisect(const Value &first, const Value &end,
                            llvm::function_ref<Value(const Value &)> holdsAt) {
  Value low = builder.declare("low", first);
  const Value high = builder.declare("high", end);
  builder.repeatWhile(low < high, [&] {
    const Value middle = builder.let(low + ((high - low) >> 1));
    const Value rises = builder.let(low < high && holdsAt(middle));
    builder.assign(low, ifElse(rises, middle + 1, low));
    builder.assign(high, ifElse(rises, high, middle));
  });
  return low;
}

/// Finds how many of the elements before this one come from the left run.
Element ElementWriter::merge(const FormulaNode &node, const Index &index, const Site &site) {
  const ElementType keyType = formula.nodes[node.reads[1].node].type;
  const Expr run = builder.pushed(node.runLength), kept = builder.pushed(node.keptLength);
  auto number = [&](const Expr &value) { return builder.integer(value); };
  const Expr rank = mod(index[node.axis], kept), start = floorDiv(index[node.axis], kept) * run * 2;
  const Expr rest = builder.pushed(node.inner[0]) - start;
  const Expr leftCount = minimum(rest, run), rightCount = clamp(rest - run, 0, run);

  struct Heads {
    Value left, right, rightIsFirst;
  };
  // What is next in each run once `taken` have come from the left, and `before` from both.
  auto headsAfter = [&](const Value &taken, const Expr &before) {
    auto head = [&](const Value &position) {
      Index point = index;
      const Probe order = probe(node.reads[0], point, site, {position, index}, node.inner[0]);
      point.emplace_back(0);
      return std::pair(order.value, probe(node.reads[1], point, site, order, node.inner[1]).value);
    };
    auto [left, smaller] = head(number(start) + taken);
    auto [right, larger] = head(number(start + run + before) - taken);
    if (!node.descends)
      std::swap(smaller, larger);
    auto test = [&](Function function, llvm::ArrayRef<Value> operands) {
      return builder.let(applyInOrder(function, keyType, ElementType::Bool, operands));
    };
    Value rightIsFirst = test(Function::Less, {smaller, larger});
    if (isFloat(keyType)) {
      const Value smallerIsNan = test(Function::IsNan, smaller);
      rightIsFirst = builder.let(!smallerIsNan && (test(Function::IsNan, larger) || rightIsFirst));
    }
    return Heads{left, right, rightIsFirst};
  };
  const Value first = number(maximum(rank - rightCount, 0));
  const Value taken = bisect(first, number(minimum(rank, leftCount)), [&](const Value &middle) {
    return !headsAfter(middle, rank - 1).rightIsFirst;
  });
  const Heads heads = headsAfter(taken, rank);
  const Value leftIsEmpty = taken >= number(leftCount);
  const Value rightWins = taken > number(rank - rightCount) && heads.rightIsFirst;
  return {builder.let(ifElse(leftIsEmpty || rightWins, heads.right, heads.left))};
}

Element ElementWriter::scatter(const FormulaNode &node, const Index &index, const Site &site) {
  const Read &base = node.reads[0], &updates = node.reads[1], &targets = node.reads[2];
  const Expr &count = node.inner[0], &own = index[node.axis];
  const bool replaces = node.function == Function::Copy;
  const Value ownPosition = builder.integer(own), end = builder.integer(count);
  Site filled = site;
  filled.guard.requireNonNegative(count - 1);

  // Elements of one slice share their search.
  Index inputs = index;
  inputs.emplace_back(0);
  inputs = compose(targets.map, inputs);
  inputs.push_back(own);
  auto at = [&](const Read &read, const Value &position) {
    return probe(read, index, filled, {position, inputs}, count).value;
  };
  Value &found = searches[{builder.scopeId(), int(&node - formula.nodes.data()), inputs, filled}];
  if (found.isNull())
    found = bisect(0, end, [&](const Value &middle) {
      return Value::apply(replaces ? Op::LessEqual : Op::Less, at(targets, middle), ownPosition);
    });

  const Value old = element(base.node, compose(base.map, index), site).value;
  if (replaces) {
    const Value last = found - 1, target = at(targets, last);
    return {builder.let(ifElse(found > 0 && equal(target, ownPosition), at(updates, last), old))};
  }
  const Value accumulator = builder.declare("acc", old);
  const Value next = builder.declare("next", found);
  const Value hits = builder.declare("hits", boolLiteral(true));
  builder.repeatWhile(hits, [&] {
    builder.assign(hits, next < end && equal(at(targets, next), ownPosition));
    const Value more =
        builder.let(accumulate(node.function, node.type, accumulator, at(updates, next)));
    builder.assign(accumulator, ifElse(hits, more, accumulator));
    builder.assign(next, next + 1);
  });
  return {accumulator};
}

} // namespace vkmlc::codegen
