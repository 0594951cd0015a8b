// Both branches always run, but one may be valid only at some sizes. It is then built for the
// nearest size at which it is, on cropped or padded operands, so that it stays in bounds when not
// taken.

#include "compiler/Import/Branches.h"

#include "compiler/Import/SizeChains.h"
#include "compiler/Import/SizeFacts.h"

#include <cmath>
#include <set>

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

Value choose(Node &node, Value condition, Value ifTrue, Value ifFalse) {
  if (ifTrue == ifFalse)
    return ifTrue;
  const ElementType type = nn::elementTypeOf(ifTrue);
  if (type != nn::elementTypeOf(ifFalse))
    refuse("it gives either {0} or {1}", info(type).name, info(nn::elementTypeOf(ifFalse)).name);
  if (shapeOf(ifTrue) != shapeOf(ifFalse))
    refuseUndecided(condition,
                    llvm::formatv("it gives either shape {0} or {1}", toString(shapeOf(ifTrue)),
                                  toString(shapeOf(ifFalse))));
  return recoverSizes(node, node.elementwise(Function::Select, {condition, ifTrue, ifFalse}));
}

/// Crops, or pads with zeros.
Value resize(Node &node, Value value, const Shape &shape) {
  const bool onlyCrops = llvm::all_of_zip(
      shapeOf(value), shape, [](auto &own, auto &wanted) { return isNonNegative(own - wanted); });
  return node.view(value, shape, coordinates(std::ssize(shape)),
                   onlyCrops ? Value() : node.scalar(value, 0));
}

struct Branch {
  Items results;
  /// The symbols that it needs in narrower ranges than their own.
  std::map<Expr, Range> ranges;

  /// What the branch has in place of `size`, which is the same wherever the branch is valid.
  Expr inside(Expr size) const {
    for (const auto &[symbol, range] : ranges)
      size = size.replace(symbol, clamp(symbol, range.low, range.high));
    return size;
  }

  /// 0 where the branch is valid, and negative elsewhere.
  Expr slack() const {
    Expr least = 0;
    for (const auto &[symbol, range] : ranges)
      least = minimum(least, minimum(symbol - range.low, range.high - symbol));
    return least;
  }

  Value adapt(Node &node, Value outer) const {
    auto allInside = [&](const Shape &sizes) {
      return llvm::map_to_vector<4>(sizes, [&](const Expr &size) { return inside(size); });
    };
    if (auto sizes = outer.getDefiningOp<nn::SizesOp>())
      return node.sizes(allInside(sizes.getValues()), shapeOf(outer), nn::elementTypeOf(outer));
    return resize(node, outer, allInside(shapeOf(outer)));
  }

  /// True if the rules narrow a range. Limits on sizes that are huge, or below `leastOwn`, are left
  /// to hold for the whole model.
  bool learn(ArrayRef<nn::SizeRule> rules, int64_t leastOwn) {
    constexpr int64_t kHuge = 1 << 20;
    SizeFacts facts;
    if (!facts.learn(rules, {}))
      return false;
    std::set<Expr> symbols;
    for (const nn::SizeRule &rule : rules)
      rule.holds.anyLeaf([&](const Atom &leaf) {
        symbols.insert(leaf.toExpr());
        return false;
      });
    bool isNarrower = false;
    for (const Expr &symbol : symbols) {
      const Range needed = facts.apply(symbol).range(), before = inside(symbol).range();
      const Range range{needed.low > leastOwn ? std::max(needed.low, before.low) : before.low,
                        needed.high < kHuge ? std::min(needed.high, before.high) : before.high};
      if (range != before && range.low <= range.high) {
        ranges[symbol] = range;
        isNarrower = true;
      }
    }
    return isNarrower;
  }
};

Branch importNarrowed(ItemNode &node, Value condition, StringRef attribute, Branch branch,
                      int64_t leastOwn) {
  // What is not learnt by then holds for the whole model.
  constexpr int kMaxRounds = 4;
  for (int round = 1;; ++round) {
    const Nesting::Mark mark = node.nesting.mark();
    auto learnsMore = [&] {
      return round < kMaxRounds && branch.learn(node.nesting.rulesSince(mark), leastOwn);
    };
    try {
      branch.results = callSpeculatively(node, condition, attribute, {}, node.outputCount(),
                                         [&](Value outer) { return branch.adapt(node, outer); });
    } catch (const Refusal &) {
      if (!learnsMore())
        throw;
      node.nesting.rewind(mark);
      continue;
    }
    if (!learnsMore())
      return branch;
    node.nesting.rewind(mark);
  }
}

/// The shape that each branch's output has wherever that branch is valid.
std::optional<Shape> commonShape(const std::array<Branch, 2> &branches, size_t output) {
  const Value first = branches[0].results[output].tensor,
              second = branches[1].results[output].tensor;
  if (!first || !second || nn::rankOf(first) != nn::rankOf(second))
    return std::nullopt;
  Shape shape;
  for (auto [a, b] : llvm::zip_equal(shapeOf(first), shapeOf(second))) {
    Shape candidates;
    for (const Branch &branch : branches)
      llvm::append_range(candidates, llvm::make_first_range(branch.ranges));
    candidates.insert(a == b && a.isConstant() ? candidates.begin() : candidates.end(), {a, b});
    const Expr *found = llvm::find_if(candidates, [&](const Expr &size) {
      return branches[0].inside(size) == a && branches[1].inside(size) == b;
    });
    if (found == candidates.end())
      return std::nullopt;
    shape.push_back(*found);
  }
  return shape;
}

/// Brings the results of narrowed branches back to the true sizes; false if that cannot be done.
/// `taken` is the condition, if sizes decide it. If data does, no guard can tell that an invalid
/// branch is taken, so that branch gives NaN.
bool widen(ItemNode &node, std::array<Branch, 2> &branches, const std::optional<Shape> &taken) {
  for (const size_t output : llvm::seq<size_t>(node.outputCount())) {
    if (!node.needsOutput(output))
      continue;
    const std::optional<Shape> shape = commonShape(branches, output);
    if (!shape)
      return false;
    for (Branch &branch : branches) {
      Value &result = branch.results[output].tensor;
      result = resize(node, result, *shape);
      if (taken || branch.ranges.empty())
        continue;
      if (!llvm::is_contained(
              {ElementType::F16, ElementType::BF16, ElementType::F32, ElementType::F64},
              nn::elementTypeOf(result)))
        return false;
      const Value isValid = node.sizeAsScalar(maximum(branch.slack() + 1, 0), ElementType::Bool);
      result = node.elementwise(Function::Select, {isValid, result, node.scalar(result, NAN)});
    }
  }
  const Expr ifTrue = branches[0].slack(), ifFalse = branches[1].slack();
  if (taken)
    node.requireNonNegative(
        minimum(maximum(ifTrue, taken->front() * -1), maximum(ifFalse, taken->front() - 1)),
        "the branch that it takes must be valid at these sizes");
  else
    node.requireNonNegative(maximum(ifTrue, ifFalse), "a branch must be valid at these sizes");
  return true;
}

} // namespace

Value asCondition(Node &node, const Item &item) {
  const Value condition = item.asTensor("condition");
  if (nn::elementTypeOf(condition) != ElementType::Bool ||
      !mayBeEqual(product(shapeOf(condition)), 1))
    refuse("its condition must be one bool");
  return node.reshape(condition, {});
}

std::optional<bool> knownCondition(Node &node, Value condition) {
  const std::optional<Shape> traced = traceSizes(node, condition);
  if (!traced || (mayBeEqual(traced->front(), 0) && traced->front() != 0))
    return std::nullopt;
  return traced->front() != 0;
}

void refuseUndecided(Value condition, const std::string &why) {
  Problem problem = Node::whyUnknown("condition", condition);
  throw Refusal(why + ", so " + problem.cause, std::move(problem.wayOut));
}

Item chooseItem(Node &node, Value condition, Item ifTrue, const Item &ifFalse) {
  if (ifTrue.kind != ifFalse.kind || ifTrue.elements.size() != ifFalse.elements.size())
    refuseUndecided(condition, "the length of a sequence or an optional depends on the path taken");
  if (ifTrue.tensor)
    return choose(node, condition, ifTrue.tensor, ifFalse.tensor);
  for (auto [element, other] : llvm::zip_equal(ifTrue.elements, ifFalse.elements))
    element = choose(node, condition, element, other);
  return ifTrue;
}

Items callSpeculatively(ItemNode &node, Value condition, StringRef attribute,
                        const Items &arguments, int64_t resultCount, Adapter adapt) {
  try {
    return node.call(attribute, arguments, resultCount, adapt);
  } catch (Refusal &refusal) {
    const Problem unknown = Node::whyUnknown("condition", condition);
    refusal.problems.push_back(
        {"its " + attribute.str() + " cannot be compiled, so " + unknown.cause, unknown.wayOut});
    throw;
  }
}

Items importBothBranches(ItemNode &node, Value condition) {
  constexpr std::array<StringLiteral, 2> kAttributes = {"then_branch", "else_branch"};
  const std::optional<Shape> taken = traceSizes(node, condition);
  const Nesting::Mark mark = node.nesting.mark();
  std::array<Branch, 2> branches;
  auto importAndWiden = [&](bool assumesCondition) {
    node.nesting.rewind(mark);
    for (auto [isElse, branch, attribute] : llvm::enumerate(branches, kAttributes)) {
      Branch start;
      if (assumesCondition)
        start.learn({{isElse ? taken->front() * -1 : taken->front() - 1, false,
                      "its " + attribute.str() + " must be reachable"}},
                    0);
      // Only a condition on sizes is likely to be there for the sake of empty tensors.
      branch = importNarrowed(node, condition, attribute, start, /*leastOwn=*/taken ? 0 : 1);
    }
    return widen(node, branches, taken);
  };
  // Shapes may agree only given the condition, as when one branch pads and the other crops.
  const bool isDone = importAndWiden(false) || (taken && importAndWiden(true));
  if (!isDone && !(branches[0].ranges.empty() && branches[1].ranges.empty())) {
    node.nesting.rewind(mark);
    for (auto [branch, attribute] : llvm::zip_equal(branches, kAttributes))
      branch.results = callSpeculatively(node, condition, attribute, {}, node.outputCount());
  }
  Items results(node.outputCount());
  for (auto [output, result] : llvm::enumerate(results))
    if (node.needsOutput(output))
      result =
          chooseItem(node, condition, branches[0].results[output], branches[1].results[output]);
  return results;
}

} // namespace vkmlc
