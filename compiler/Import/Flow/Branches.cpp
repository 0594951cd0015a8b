// Branches that can do no harm both run, and one is selected, which needs no readback and cuts no
// segment. Of any others, only the one that is taken runs.

#include "compiler/Import/Flow/Branches.h"

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Flow/SizeChains.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

Problem undecided(Value condition, const std::string &why) {
  Problem problem = Node::whyUnknown("condition", condition);
  return {why + ", so " + problem.cause, std::move(problem.wayOut)};
}

struct Branch {
  Branch(ItemNode &node, Value condition, StringRef attribute) : draft(node.flow()) {
    try {
      items = node.call(attribute, {}, node.outputCount());
    } catch (Refusal &refusal) {
      refusal.problems.push_back(
          undecided(condition, "its " + attribute.str() + " cannot be compiled"));
      throw;
    }
    draft.close();
    for (auto [output, item] : llvm::enumerate(items)) {
      if (!node.needsOutput(output))
        item = {};
      if (item.tensor)
        tensors.push_back(item.tensor);
      llvm::append_range(tensors, item.elements);
    }
  }

  Flow::Draft draft;
  Items items;
  /// Those of all the items.
  SmallVector<Value> tensors;
};

/// What keeps one graph from following either branch. Empty if nothing does.
std::string findMismatch(const Branch &first, const Branch &second) {
  for (auto [a, b] : llvm::zip_equal(first.items, second.items))
    if (a.kind != b.kind || a.elements.size() != b.elements.size())
      return "the length of a sequence or an optional depends on the path taken";
  for (auto [a, b] : llvm::zip_equal(first.tensors, second.tensors)) {
    if (nn::elementTypeOf(a) != nn::elementTypeOf(b))
      refuse("it gives either {0} or {1}", info(nn::elementTypeOf(a)).name,
             info(nn::elementTypeOf(b)).name);
    if (nn::rankOf(a) != nn::rankOf(b))
      return llvm::formatv("it gives either shape {0} or {1}, of another rank",
                           toString(shapeOf(a)), toString(shapeOf(b)));
  }
  return "";
}

/// Makes the branch's checks of its data pass wherever `condition` is not `isTakenIf`.
void passUnlessTaken(Branch &branch, Value condition, bool isTakenIf) {
  for (Operation &op : branch.draft.block()) {
    if (!op.hasAttr(nn::kFailureAttr))
      continue;
    OpBuilder ops(&op);
    nn::Builder builder(ops, op.getLoc());
    const bool isGather = isa<nn::GatherOp>(op);
    OpOperand &checked = op.getOpOperand(isGather ? 1 : 0);
    std::array<Value, 2> sides = {checked.get(), builder.scalar(checked.get(), isGather ? 0 : 1)};
    checked.set(
        builder.elementwise(Function::Select, {condition, sides[!isTakenIf], sides[isTakenIf]}));
  }
}

SmallVector<Value> selectOne(Node &node, Value condition, Branch &first, Branch &second) {
  passUnlessTaken(first, condition, true);
  passUnlessTaken(second, condition, false);
  first.draft.splice();
  second.draft.splice();
  SmallVector<Value> results;
  for (auto [a, b] : llvm::zip_equal(first.tensors, second.tensors))
    results.push_back(
        a == b ? a : recoverSizes(node, node.elementwise(Function::Select, {condition, a, b})));
  return results;
}

SmallVector<Value> runOne(Node &node, const Expr &holds, Branch &first, Branch &second) {
  // Sizes that are equal in both branches stay equal.
  std::map<std::pair<Expr, Expr>, Expr> symbols;
  SmallVector<Type> types;
  for (auto [a, b] : llvm::zip_equal(first.tensors, second.tensors)) {
    Shape shape = shapeOf(a);
    for (auto [size, other] : llvm::zip_equal(shape, shapeOf(b))) {
      if (size == other)
        continue;
      const Range range{std::max<int64_t>(std::min(size.range().low, other.range().low), 0),
                        std::min(std::max(size.range().high, other.range().high), kMaxExtent)};
      const auto [entry, isNew] = symbols.try_emplace({size, other});
      if (isNew)
        entry->second = node.flow().newSymbol(node.getLocation(), "size", range);
      size = entry->second;
    }
    types.push_back(nn::typeOf(a).withShape(shape));
  }
  auto op = node.flow().builder().create<nn::IfOp>(node.getLocation(), types, holds);
  first.draft.become(op.getThenRegion(), first.tensors);
  second.draft.become(op.getElseRegion(), second.tensors);
  return op.getResults();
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

void readBackCondition(Node &node, Value condition, const Expr &symbol) {
  node.flow().readBack(node.getLocation(),
                       node.reshape(node.cast(condition, ElementType::I32), {1}), {symbol});
}

Items importIf(ItemNode &node) {
  const Value condition = asCondition(node, node.input(0));
  if (const std::optional<bool> known = knownCondition(node, condition))
    return node.call(*known ? "then_branch" : "else_branch", {}, node.outputCount());

  const std::optional<Shape> traced = traceSizes(node, condition);
  const Expr isTrue =
      traced ? traced->front() : node.flow().newSymbol(node.getLocation(), "condition", {0, 1});
  Branch first(node, condition, "then_branch");
  std::optional<Branch> other(std::in_place, node, condition, "else_branch");
  if (const std::string mismatch = findMismatch(first, *other); !mismatch.empty()) {
    if (!traced)
      throw Refusal(std::vector{undecided(condition, mismatch)});
    // This is how PyTorch exports the squeeze of an axis that it expects to be 1.
    other.reset();
    first.draft.splice();
    node.requireNonNegative(isTrue - 1, mismatch + ", so its condition must be true, or be decided "
                                                   "by compiling with --dim");
    return first.items;
  }
  Branch &second = *other;
  SmallVector<Value> tensors;
  if (first.draft.isHarmless() && second.draft.isHarmless() &&
      ValueRange(first.tensors).getTypes() == ValueRange(second.tensors).getTypes()) {
    tensors = selectOne(node, condition, first, second);
  } else {
    if (!traced)
      readBackCondition(node, condition, isTrue);
    tensors = runOne(node, isTrue - 1, first, second);
  }

  const Value *next = tensors.begin();
  for (Item &item : first.items) {
    if (item.tensor)
      item.tensor = *next++;
    for (Value &element : item.elements)
      element = *next++;
  }
  return first.items;
}

} // namespace vkmlc
