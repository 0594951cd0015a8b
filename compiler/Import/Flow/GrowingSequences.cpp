#include "compiler/Import/Flow/GrowingSequences.h"

#include "compiler/Import/Flow/Flow.h"

using namespace mlir;

namespace vkmlc {
namespace {

bool isEmptyList(const Item &item) {
  return item.kind == Item::Kind::Sequence && item.elements.empty() && !item.joined;
}

/// A sequence whose earlier tensors cannot be read.
Item unseen() { return Item(JoinedSequence()); }

Value appendedTo(const Item &item) {
  if (!item.joined || item.joined->whole || item.elements.size() != 1)
    refuse("each step must append one tensor to the sequence that it carries, unless it is known "
           "to end within {0} steps",
           kMaxUnrolled);
  return item.elements[0];
}

/// How the tensors of one sequence are kept: stacked, or joined along the axis on which they
/// differ.
struct Growth {
  size_t position;
  nn::TensorType part;
  std::optional<int64_t> axis;
};

SmallVector<Growth> findGrowths(Node &node, const Items &initial, LoopBody body) {
  const std::set<Expr> outerSymbols = node.flow().allSymbols();
  const Expr step = node.flow().newSymbol(node.getLocation(), "step");
  const Flow::Draft trial(node.flow(), step);
  Items arguments = initial;
  std::ranges::replace_if(arguments, isEmptyList, unseen());
  const Turn turn = body(step, arguments);
  SmallVector<Growth> growths;
  for (auto [position, first, next] : llvm::enumerate(initial, turn.carried)) {
    if (!isEmptyList(first))
      continue;
    Growth &growth = growths.emplace_back(Growth{position, nn::typeOf(appendedTo(next))});
    for (auto [axis, size] : llvm::enumerate(growth.part.getShape()))
      if (!growth.axis && !std::ranges::includes(outerSymbols, symbolsIn(size)))
        growth.axis = axis;
    if (!growth.axis)
      continue;
    // Sizes that only the run knows are taken to be the same in each step, but for the first.
    Shape shape = growth.part.getShape();
    for (Expr &size : shape)
      size = std::ranges::includes(outerSymbols, symbolsIn(size)) ? size : 0;
    growth.part = growth.part.withShape(shape);
  }
  return growths;
}

/// `earlier` is empty in the first step, and then has none of the other sizes.
Value append(Node &node, Value earlier, Value part, int64_t axis) {
  Shape shape = nn::shapeOf(part);
  const Expr length = shape[axis] = nn::shapeOf(earlier)[axis];
  for (auto [own, wanted] : llvm::zip_equal(nn::shapeOf(earlier), shape))
    node.requireNonNegative(minimum(length, magnitude(own - wanted)) * -1,
                            "the tensors of its sequence may differ only in one size");
  if (length == 0)
    return part;
  return node.concat(
      {node.view(earlier, shape, coordinates(std::ssize(shape)), node.scalar(part, 0)), part},
      axis);
}

} // namespace

Items iterateAppending(Node &node, const Expr &limit, Value starts, const Items &initial,
                       LoopBody body) {
  if (llvm::none_of(initial, isEmptyList))
    return iterate(node, limit, starts, initial, body);
  if (limit.isConstant()) {
    try {
      return iterate(node, limit, starts, initial, body);
    } catch (const Refusal &) { // NOLINT(bugprone-empty-catch): it is not unrolled, then.
    }
  }
  const SmallVector<Growth> growths = findGrowths(node, initial, body);
  Items first = initial;
  for (const Growth &growth : growths)
    first[growth.position] = node.splat(growth.part.getElementType(),
                                        growth.axis ? growth.part.getShape() : Shape(), {});
  Items results = iterate(node, limit, starts, first, [&](const Expr &step, const Items &carried) {
    Items arguments = carried;
    for (const Growth &growth : growths)
      arguments[growth.position] = unseen();
    Turn turn = body(step, arguments);
    for (const Growth &growth : growths) {
      const Value part = appendedTo(turn.carried[growth.position]),
                  earlier = carried[growth.position].tensor;
      turn.carried[growth.position] =
          growth.axis ? append(node, earlier, part, *growth.axis) : earlier;
      if (!growth.axis)
        turn.stacked.push_back(part);
    }
    return turn;
  });
  for (const Growth &growth : llvm::reverse(growths)) {
    JoinedSequence joined{.whole = results[growth.position].tensor,
                          .axis = growth.axis.value_or(0)};
    if (!growth.axis) {
      joined = JoinedSequence::ofSlices(results.back().tensor, 0, /*dropsAxis=*/true);
      results.pop_back();
    }
    results[growth.position] = Item(joined);
  }
  return results;
}

} // namespace vkmlc
