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

/// As `bisect` from 0, with no loop.
static Value bisectKnown(Builder &builder, int64_t count,
                         llvm::function_ref<Value(const Value &)> holdsAt) {
  Value low = 0;
  for (; count > 0; count /= 2) {
    const int64_t half = (count + 1) / 2;
    low = builder.let(choose(holdsAt(low + (half - 1)), low + half, low));
  }
  return low;
}

void ElementWriter::search(const FormulaNode &node, llvm::MutableArrayRef<Result> results) {
  accumulators.clear();
  if (node.kind == FormulaNode::Kind::Merge)
    return merge(node, results);
  const bool scatters = node.kind == FormulaNode::Kind::Scatter;
  // By what decides where they look, which leaves out a scatter's slice and a bin's channels.
  std::map<Index, llvm::SmallVector<Result *>> groups;
  for (Result &result : results) {
    Index inputs = result.index;
    inputs.append(node.inner.size(), 0);
    inputs = compose(node.reads.back().map, inputs);
    inputs.append(scatters ? Index{result.index[node.axis]} : select(result.index, {2, 3}));
    groups[inputs].push_back(&result);
  }
  for (const auto &[inputs, group] : groups) {
    const Values found = scatters ? scatter(node, group, inputs) : align(node, group, inputs);
    for (auto [result, value] : llvm::zip_equal(group, found))
      result->accumulators[formula.numberOf(node)] = value;
  }
}

/// An element bisects for how many of those before it come from the left run. The one after it then
/// needs only the next of the run that was taken from.
void ElementWriter::merge(const FormulaNode &node, llvm::MutableArrayRef<Result> results) {
  const ElementType keyType = formula.nodes[node.reads[1].node].type;
  const Expr run = builder.pushed(node.runLength), kept = builder.pushed(node.keptLength);
  auto number = [&](const Expr &value) { return builder.integer(value); };
  struct Head {
    Value order, key;
  };
  auto precedes = [&](const Head &a, const Head &b) {
    const Value smaller = node.descends ? b.key : a.key, larger = node.descends ? a.key : b.key;
    auto test = [&](Function function, llvm::ArrayRef<Value> operands) {
      return builder.let(applyInOrder(function, keyType, ElementType::Bool, operands));
    };
    Value isLess = test(Function::Less, {smaller, larger});
    if (!isFloat(keyType))
      return isLess;
    const Value smallerIsNan = test(Function::IsNan, smaller);
    return builder.let(!smallerIsNan && (test(Function::IsNan, larger) || isLess));
  };

  Index following;
  Value taken, takesRight;
  Head left, right;
  for (Result &result : results) {
    const Index &index = result.index;
    const Expr rank = mod(index[node.axis], kept);
    const Expr start = floorDiv(index[node.axis], kept) * run * 2;
    const Expr rest = builder.pushed(node.inner[0]) - start;
    const Expr leftCount = minimum(rest, run), rightCount = clamp(rest - run, 0, run);
    auto headAt = [&](const Value &position) {
      Index point = index;
      const Probe order =
          probe(node.reads[0], point, result.site, {position, index}, node.inner[0]);
      point.emplace_back(0);
      return Head{order.value,
                  probe(node.reads[1], point, result.site, order, node.inner[1]).value};
    };
    const Value leftStart = number(start), rightEnd = number(start + run + rank);

    const bool goesOn = index == following;
    if (rank == 0) {
      taken = 0;
    } else if (goesOn) {
      taken = builder.let(choose(takesRight, taken, taken + 1));
      if (rank.range().low == 0)
        taken = builder.let(choose(equal(number(rank), 0), 0, taken));
    } else {
      const Value first = number(maximum(rank - rightCount, 0));
      taken = bisect(first, number(minimum(rank, leftCount)), [&](const Value &middle) {
        const Head own = headAt(leftStart + middle);
        return !precedes(headAt(rightEnd - middle - 1), own);
      });
    }
    if (goesOn && rank.range().low > 0) {
      const Head next = headAt(choose(takesRight, rightEnd - taken, leftStart + taken));
      for (const auto part : {&Head::order, &Head::key}) {
        left.*part = builder.let(choose(takesRight, left.*part, next.*part));
        right.*part = builder.let(choose(takesRight, next.*part, right.*part));
      }
    } else {
      left = headAt(leftStart + taken);
      right = headAt(rightEnd - taken);
    }
    const Value rightWins = precedes(right, left);
    takesRight =
        builder.let(taken >= number(leftCount) || (taken > number(rank - rightCount) && rightWins));
    result.accumulators[formula.numberOf(node)] =
        builder.let(choose(takesRight, right.order, left.order));
    following = index;
    following[node.axis] += 1;
  }
}

Values ElementWriter::scatter(const FormulaNode &node, llvm::ArrayRef<Result *> results,
                              const Index &inputs) {
  const Read &base = node.reads[0], &updates = node.reads[1], &targets = node.reads[2];
  const Expr &count = node.inner[0];
  const bool replaces = node.function == Function::Copy;
  const Value own = builder.integer(inputs.back()), end = builder.integer(count);
  auto at = [&](const Read &read, const Result &result, const Value &position) {
    Site filled = result.site;
    filled.guard.requireNonNegative(count - 1);
    return probe(read, result.index, filled, {position, inputs}, count).value;
  };
  // The first has a live lane wherever any has.
  auto targetAt = [&](const Value &position) { return at(targets, *results[0], position); };
  auto isBefore = [&](const Value &middle) {
    return Value::apply(replaces ? Op::LessEqual : Op::Less, targetAt(middle), own);
  };
  const Value found = count.isConstant() ? bisectKnown(builder, count.constantPart(), isBefore)
                                         : bisect(0, end, isBefore);

  Values values;
  for (const Result *result : results)
    values.push_back(element(base.node, compose(base.map, result->index), result->site).value);
  if (replaces) {
    const Value last = found - 1, target = targetAt(last);
    for (auto [value, result] : llvm::zip_equal(values, results))
      value =
          builder.let(ifElse(found > 0 && equal(target, own), at(updates, *result, last), value));
    return values;
  }
  for (Value &value : values)
    value = builder.declare("acc", value);
  const Value next = builder.declare("next", found);
  const Value hits = builder.declare("hits", boolLiteral(true));
  builder.repeatWhile(hits, [&] {
    builder.assign(hits, next < end && equal(targetAt(next), own));
    for (auto [accumulator, result] : llvm::zip_equal(values, results)) {
      const Value more = builder.let(
          accumulate(node.function, node.type, accumulator, at(updates, *result, next)));
      builder.assign(accumulator, ifElse(hits, more, accumulator));
    }
    builder.assign(next, next + 1);
  });
  return values;
}

} // namespace vkmlc::codegen
