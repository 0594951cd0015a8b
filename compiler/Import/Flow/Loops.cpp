#include "compiler/Import/Flow/Loops.h"

#include "compiler/Import/Flow/Branches.h"
#include "compiler/Import/Flow/Flow.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

/// Unrolled steps fuse and copy nothing, but each has kernels of its own.
constexpr int64_t kFewSteps = 16;

struct Loop {
  Node &node;
  Expr limit;
  Value starts;
  const Items &initial;
  LoopBody body;

  std::optional<bool> isKnownTo(Value goOn) const {
    return goOn ? knownCondition(node, goOn) : true;
  }

  /// Empty unless it is known to end within `most` steps.
  std::optional<Items> unroll(int64_t most) const {
    // Exporters give a loop that its condition ends the largest trip count.
    if (!limit.isConstant() || limit.range().within(most + 1, kMaxExtent - 1))
      return std::nullopt;
    Flow::Draft draft(node.flow());
    Turn turn{initial, {}, starts};
    std::vector<SmallVector<Value>> parts;
    auto addStep = [&](int64_t step) {
      Turn next = body(step, turn.carried);
      parts.resize(next.stacked.size());
      for (auto [list, part] : llvm::zip_equal(parts, next.stacked))
        list.push_back(part);
      return next;
    };
    int64_t step = 0;
    for (; step < limit.constantPart() && isKnownTo(turn.goesOn) != false; ++step) {
      if (step == most || !isKnownTo(turn.goesOn))
        return std::nullopt;
      turn = addStep(step);
    }
    // With no steps, one still has to give the shapes.
    if (step == 0)
      addStep(0);
    for (const SmallVector<Value> &list : parts)
      turn.carried.push_back(node.slice(stack(node, list, 0), 0, 0, step));
    draft.splice();
    return turn.carried;
  }

  static Value carriedTensor(const Item &item) {
    if (!item.tensor)
      refuse("it carries a sequence or an optional, and so must be known to end within {0} steps",
             kMaxUnrolled);
    return item.tensor;
  }

  /// Makes a symbol of each carried size that `next` changes. False if there is no new one.
  bool loosen(MutableArrayRef<nn::TensorType> types, ArrayRef<Value> first,
              const Items &next) const {
    bool isLooser = false;
    for (auto [type, start, item] : llvm::zip_equal(types, first, next)) {
      const nn::TensorType given = nn::typeOf(carriedTensor(item));
      if (given.getRank() != type.getRank() || given.getElementType() != type.getElementType())
        refuse("a step changes the rank or the type of a value that it carries");
      Shape shape = type.getShape();
      for (auto [size, before, after] : llvm::zip_equal(shape, shapeOf(start), given.getShape()))
        if (size == before && size != after)
          size = node.flow().newSymbol(node.getLocation(), "size");
      isLooser |= shape != type.getShape();
      type = type.withShape(shape);
    }
    return isLooser;
  }

  /// A size that the body computes leaves it as a symbol, and must be the same in each step.
  nn::TensorType stackedType(Value part, const Expr &step, const Expr &count,
                             const std::set<Expr> &outerSymbols) const {
    Shape shape = shapeOf(part);
    for (Expr &size : shape) {
      if (std::ranges::includes(outerSymbols, symbolsIn(size)))
        continue;
      const Expr kept = node.flow().newSymbol(
          node.getLocation(), "size", {0, std::clamp<int64_t>(size.range().high, 1, kMaxExtent)});
      node.requireNonNegative(minimum(step, magnitude(kept - size)) * -1,
                              "the values that it stacks must have one shape");
      size = kept;
    }
    shape.insert(shape.begin(), count);
    return nn::typeOf(part).withShape(shape);
  }

  Items repeat() const {
    Flow &flow = node.flow();
    const Location location = node.getLocation();
    const SmallVector<Value> first = llvm::map_to_vector(initial, carriedTensor);
    SmallVector<nn::TensorType> types = llvm::map_to_vector(first, nn::typeOf);
    const std::set<Expr> outerSymbols = flow.allSymbols();
    const Expr most = clamp(limit, 0, kMaxExtent);
    const Expr step =
        flow.newSymbol(location, "step", {0, std::max<int64_t>(most.range().high, 1)});
    const Expr goesOn = flow.newSymbol(location, "goes_on", {0, 1});
    const bool mayNotStart = isKnownTo(starts) != true;
    if (mayNotStart)
      readBackCondition(node, starts, goesOn);
    while (true) {
      Flow::Draft draft(flow, step);
      Items arguments;
      for (const nn::TensorType type : types)
        arguments.emplace_back(draft.addArgument(type, location));
      const Turn turn = body(step, arguments);
      if (loosen(types, first, turn.carried))
        continue;

      const bool mayStop = isKnownTo(turn.goesOn) != true;
      if (most == kMaxExtent && !mayStop)
        refuse("it never ends");
      SmallVector<Type> results(types.begin(), types.end());
      for (const Value part : turn.stacked)
        results.push_back(
            stackedType(part, step, mayStop || mayNotStart ? step : most, outerSymbols));
      if (mayStop)
        readBackCondition(node, turn.goesOn, goesOn);
      draft.close();

      Expr holds = most - step - 1;
      if (mayStop || mayNotStart)
        holds = minimum(holds, mayNotStart ? goesOn - 1 : maximum(goesOn - 1, step * -1));
      SmallVector<Value> yielded = llvm::map_to_vector(turn.carried, carriedTensor);
      yielded.append(turn.stacked);
      auto op = flow.builder().create<nn::LoopOp>(location, results, step, holds, first);
      draft.become(op.getRegion(), yielded);
      const SmallVector<Value> values = op.getResults();
      return {values.begin(), values.end()};
    }
  }
};

} // namespace

Items iterate(Node &node, const Expr &limit, Value starts, const Items &initial, LoopBody body) {
  const Loop loop{node, limit, starts, initial, body};
  if (std::optional<Items> results = loop.unroll(kFewSteps))
    return *results;
  try {
    return loop.repeat();
  } catch (const Refusal &) {
    // A body may need its step to be known, as one does that builds a sequence.
    if (std::optional<Items> results = loop.unroll(kMaxUnrolled))
      return *results;
    throw;
  }
}

} // namespace vkmlc
