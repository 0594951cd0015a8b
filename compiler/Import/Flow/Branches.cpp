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
    for (auto [output, item] : llvm::enumerate(items))
      if (!node.needsOutput(output))
        item = {};
    listTensors();
  }

  void listTensors() {
    tensors.clear();
    for (const Item &item : items) {
      if (item.joined)
        refuse("it cannot give a sequence of unknown length");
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

/// A result that is only reshaped gets axes of length 1 at its end, up to the other branch's rank.
void evenOutRanks(ItemNode &node, Branch &first, Branch &second) {
  for (auto [output, a, b] : llvm::enumerate(first.items, second.items)) {
    if (!a.tensor || !b.tensor || node.needsRank(output))
      continue;
    const int64_t rank = std::max(nn::rankOf(a.tensor), nn::rankOf(b.tensor));
    for (Branch *branch : {&first, &second}) {
      Value &tensor = branch->items[output].tensor;
      Shape shape = shapeOf(tensor);
      shape.resize(rank, 1);
      OpBuilder ops(tensor.getContext());
      ops.setInsertionPointToEnd(&branch->draft.block());
      tensor = nn::Builder(ops, node.getLocation()).reshape(tensor, shape);
    }
  }
  first.listTensors();
  second.listTensors();
}

/// PyTorch exports a squeeze as a test of whether its axis is 1. That is expected to hold, unless
/// it would leave an input's own dimension just that value.
Items assumeOne(ItemNode &node, const Expr &isTrue) {
  const std::set<Expr> symbols = symbolsIn(isTrue);
  const Expr &symbol = *symbols.begin();
  auto isTrueIn = [&](Range values) {
    return isTrue.replace(symbol, Expr::symbol(symbol.asAtom()->name, values)).range();
  };
  Flow &flow = node.flow();
  const bool testsForOne = symbols.size() == 1 && symbol.range().high > 1 &&
                           isTrueIn({1, 1}).low == 1 &&
                           isTrueIn({2, symbol.range().high}).high == 0;
  if (testsForOne)
    return node.call(assumeIsSqueezed(node, symbol) ? "then_branch" : "else_branch", {},
                     node.outputCount());
  const Items results = node.call("then_branch", {}, node.outputCount());
  flow.assume(node, isTrue - 1, "sizes at which its condition holds",
              "for others, fix the sizes with --dim");
  return results;
}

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

/// Exporters test for no boxes, and then give an empty result. Where sizes decide, and the other
/// branch can run on nothing, its results are cropped instead, so that the host need not know.
std::optional<SmallVector<Value>> cropOne(Node &node, Value condition, const Expr &isTrue,
                                          Branch &first, Branch &second) {
  auto isEmpty = [](Value tensor) { return nn::typeOf(tensor).isEmpty(); };
  if (first.tensors.empty() || !llvm::all_of(first.tensors, isEmpty) || !first.draft.isHarmless() ||
      !second.draft.isHarmless(/*mayCount=*/true))
    return std::nullopt;
  SmallVector<Shape> shapes;
  for (auto [none, some] : llvm::zip_equal(first.tensors, second.tensors)) {
    for (auto [size, empty] : llvm::zip_equal(shapes.emplace_back(shapeOf(some)), shapeOf(none))) {
      if (size != empty && empty != 0)
        return std::nullopt;
      if (size != empty && !node.flow().counts.prove(minimum(size, isTrue) * -1))
        size = minimum(size, (1 - isTrue) * std::min(size.range().high, kMaxExtent));
    }
  }
  passUnlessTaken(second, condition, false);
  first.draft.splice();
  second.draft.splice();
  SmallVector<Value> results;
  for (auto [some, shape] : llvm::zip_equal(second.tensors, shapes))
    results.push_back(node.view(some, shape, coordinates(std::ssize(shape))));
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

bool assumeIsSqueezed(Node &node, const Expr &length) {
  Flow &flow = node.flow();
  const std::string name = length.plain();
  if (flow.squeezesSymbols)
    flow.assume(node, magnitude(length - 1) * -1, name + " = 1",
                "the model cannot be compiled for more");
  else
    flow.assume(node, magnitude(length - 1) - 1, name + " other than 1",
                "for that, compile another with the sizes fixed by --dim");
  return flow.squeezesSymbols;
}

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
  std::optional<Branch> one(std::in_place, node, condition, "then_branch");
  std::optional<Branch> other(std::in_place, node, condition, "else_branch");
  Branch &first = *one, &second = *other;
  evenOutRanks(node, first, second);
  if (const std::string mismatch = findMismatch(first, second); !mismatch.empty()) {
    if (!traced)
      throw Refusal(std::vector{undecided(condition, mismatch)});
    other.reset();
    one.reset();
    return assumeOne(node, isTrue);
  }
  SmallVector<Value> tensors;
  if (first.draft.isHarmless() && second.draft.isHarmless() &&
      ValueRange(first.tensors).getTypes() == ValueRange(second.tensors).getTypes()) {
    tensors = selectOne(node, condition, first, second);
  } else if (const auto cropped =
                 traced ? cropOne(node, condition, isTrue, first, second) : std::nullopt) {
    tensors = *cropped;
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
