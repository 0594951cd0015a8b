// Sequences and optionals, as lists of tensors. A sequence of symbolic length is one tensor.

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"
#include "compiler/Import/Operators/Scans.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"

#include <numeric>

using namespace mlir;

namespace vkmlc {
namespace {

Item makeSequence(std::vector<Value> elements) {
  stepCount(std::ssize(elements));
  if (!llvm::all_equal(llvm::map_range(elements, nn::elementTypeOf)))
    refuse("the tensors of a sequence must have one element type");
  return elements;
}

/// Input `input`, counted from the front of `length` tensors. It must be at most `last`.
int64_t knownPosition(Node &node, size_t input, int64_t length, int64_t last) {
  const Extents given = node.knownIntegers("position", input);
  if (given.size() != 1)
    refuse("its position must be one number");
  if (given[0] < -length || given[0] > last)
    refuse("position {0} is out of range for a sequence of {1}", given[0], length);
  return given[0] < 0 ? given[0] + length : given[0];
}

/// Null unless input 0 is one tensor whose parts can be told apart.
const JoinedSequence *findParted(const ItemNode &node) {
  const Item &item = node.allItems()[0];
  return item.joined && item.joined->count && item.elements.empty() ? &*item.joined : nullptr;
}

Value partOf(Node &node, const JoinedSequence &joined) {
  const Expr count = joined.count.value_or(0), length = nn::shapeOf(joined.whole)[joined.axis];
  const Shape given = sizeOperand(node, "position", 1, kAnySize);
  if (given.size() != 1)
    refuse("its position must be one number");
  const Expr position = given[0] + count * clamp(given[0] * -1, 0, 1);
  node.requireNonNegative(minimum(position, count - 1 - position),
                          "its position must lie in its sequence");
  if (joined.dropsAxis)
    return sliceAt(node, joined.whole, joined.axis, position);
  Shape span = {position * joined.partLength, joined.partLength};
  if (joined.lengths) {
    const Value starts =
        runningTotals(node, Function::Add, joined.lengths, 0, /*isExclusive=*/true);
    span = readBack(Tensor(node, stack(node, {starts, joined.lengths}, 1)).slice(0, position, 1),
                    "part", upTo(length));
    node.requireNonNegative(length - span[0] - span[1],
                            "the parts of its sequence must fit their tensor");
  } else if (count * joined.partLength != length) {
    span[1] = minimum(span[1], length - span[0]);
  }
  return node.slice(joined.whole, joined.axis, span[0], span[1]);
}

/// Empty if the parts can be listed.
std::optional<JoinedSequence> splitSymbolically(Node &node, Value source, int64_t axis) {
  const Expr length = nn::shapeOf(source)[axis];
  const Value split = node.optionalInput(1);
  if (!split)
    return length.isConstant()
               ? std::nullopt
               : std::optional(JoinedSequence::ofSlices(source, axis, !node.flag("keepdims")));
  if (nn::rankOf(split) == 0) {
    const Expr part = sizeOperand(node, "split", 1, {1, kMaxExtent})[0];
    node.requireNonNegative(part - 1, "its split must be positive");
    const Expr count = ceilDiv(length, part);
    return count.isConstant() && !isData(node, 1)
               ? std::nullopt
               : std::optional(JoinedSequence{source, axis, count, part});
  }
  const Expr count = nn::shapeOf(split)[0];
  if (count.isConstant())
    return std::nullopt;
  if (const Value each = nn::traceViews(split).source; nn::isSplatConstant(each)) {
    const Expr part = std::clamp<int64_t>(nn::HostTensor::of(each)->get(0).integer, -1, kMaxExtent);
    node.requireEqual(count * part, length);
    return JoinedSequence{source, axis, count, part};
  }
  return JoinedSequence{source, axis, count, 0, node.cast(split, ElementType::I64)};
}

Items importSequenceEmpty(ItemNode &) { return {Item::Kind::Sequence}; }

Items importSequenceConstruct(ItemNode &node) {
  const SmallVector<Value> inputs = node.allInputs();
  return {makeSequence({inputs.begin(), inputs.end()})};
}

Items importSequenceLength(ItemNode &node) {
  const JoinedSequence *joined = findParted(node);
  return {node.sizes({joined ? joined->count.value_or(0) : std::ssize(node.sequence(0))}, {})};
}

Items importSequenceAt(ItemNode &node) {
  if (const JoinedSequence *joined = findParted(node))
    return {partOf(node, *joined)};
  const std::vector<Value> &elements = node.sequence(0);
  const int64_t length = std::ssize(elements);
  const std::optional<Shape> position = nn::knownIntegers(node.input(1));
  if ((!position || !isStatic(*position)) && length > 0 &&
      llvm::all_equal(llvm::map_range(elements, nn::typeOf)))
    return {gatherChecked(node, stack(node, elements, 0), node.reshape(node.input(1), {}), 0)};
  return {elements[knownPosition(node, 1, length, length - 1)]};
}

Items importSequenceInsert(ItemNode &node) {
  if (Item longer = node.allItems()[0]; longer.joined && !node.optionalInput(2)) {
    longer.elements.push_back(node.input(1));
    return {longer};
  }
  std::vector<Value> elements = node.sequence(0);
  const int64_t length = std::ssize(elements);
  const int64_t position = node.optionalInput(2) ? knownPosition(node, 2, length, length) : length;
  elements.insert(elements.begin() + position, node.input(1));
  return {makeSequence(std::move(elements))};
}

Items importSequenceErase(ItemNode &node) {
  std::vector<Value> elements = node.sequence(0);
  const int64_t last = std::ssize(elements) - 1;
  if (elements.empty())
    refuse("its sequence is empty");
  elements.erase(elements.begin() +
                 (node.optionalInput(1) ? knownPosition(node, 1, last + 1, last) : last));
  return {std::move(elements)};
}

Shape splitLengths(Node &node, const Expr &length) {
  Shape lengths = sizeOperand(node, "split", 1);
  if (nn::rankOf(node.input(1)) > 0)
    return lengths;
  const Expr part = lengths[0];
  node.requireNonNegative(part - 1, "its split must be positive");
  lengths.assign(stepCount(ceilDiv(length, part)), part);
  if (!lengths.empty())
    lengths.back() = length - part * (std::ssize(lengths) - 1);
  return lengths;
}

Items importSplitToSequence(ItemNode &node) {
  const Value source = node.input(0);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), nn::rankOf(source));
  const Expr &length = nn::shapeOf(source)[axis];
  if (const std::optional<JoinedSequence> joined = splitSymbolically(node, source, axis))
    return {Item(*joined)};
  std::vector<Value> parts;
  if (!node.optionalInput(1)) {
    for (const int64_t position : llvm::seq(stepCount(length)))
      parts.push_back(node.flag("keepdims") ? node.slice(source, axis, position, 1)
                                            : sliceAt(node, source, axis, position));
    return {std::move(parts)};
  }
  const Shape lengths = splitLengths(node, length);
  node.requireEqual(std::accumulate(lengths.begin(), lengths.end(), Expr()), length);
  for (const Expr &part : lengths)
    node.requireNonNegative(part, "its split must not be negative");
  Expr start = 0;
  for (const Expr &part : lengths) {
    parts.push_back(node.slice(source, axis, start, part));
    start += part;
  }
  return {std::move(parts)};
}

Value concatJoined(Node &node, const JoinedSequence &joined) {
  const Tensor whole(node, joined.whole);
  const bool addsAxis = node.flag("new_axis");
  const int64_t axis =
      Node::resolveAxis(node.integer("axis"), whole.rank() - joined.dropsAxis + addsAxis);
  if (!joined.dropsAxis) {
    if (addsAxis || axis != joined.axis)
      refuse("its sequence of unknown length can be joined only along axis {0}", joined.axis);
    return whole;
  }
  Extents order = otherAxes(whole.rank(), joined.axis);
  order.insert(order.begin() + axis, joined.axis);
  Shape shape = select(whole.shape(), order);
  if (!addsAxis) {
    shape[axis + 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
  }
  return whole.transpose(order).reshape(shape);
}

Items importConcatFromSequence(ItemNode &node) {
  if (const Item &item = node.allItems()[0];
      item.joined && item.joined->whole && item.elements.empty())
    return {concatJoined(node, *item.joined)};
  const std::vector<Value> &parts = node.sequence(0);
  if (parts.empty())
    refuse("its sequence is empty");
  const int64_t axis = node.integer("axis");
  if (node.flag("new_axis"))
    return {stack(node, parts, axis)};
  return {node.concat(parts, Node::resolveAxis(axis, nn::rankOf(parts[0])))};
}

Items importSequenceMap(ItemNode &node) {
  const size_t length = node.sequence(0).size();
  auto isSequence = [](const Item &item) { return item.kind == Item::Kind::Sequence; };
  for (const Item &item : node.allItems())
    if (isSequence(item) && (item.joined || item.elements.size() != length))
      refuse("its sequences have lengths {0} and {1}", length, item.elements.size());
  Items sequences(node.outputCount(), Item::Kind::Sequence);
  for (const size_t position : llvm::seq(length)) {
    Items arguments;
    for (const Item &item : node.allItems())
      arguments.push_back(isSequence(item) ? item.elements[position] : item);
    const Items results = node.call("body", arguments, node.outputCount());
    for (auto [sequence, result] : llvm::zip_equal(sequences, results))
      sequence.elements.push_back(result.asTensor("body's output"));
  }
  return sequences;
}

bool hasElement(const ItemNode &node) {
  return !node.allItems().empty() && node.allItems()[0].kind != Item::Kind::Omitted &&
         node.allItems()[0].kind != Item::Kind::EmptyOptional;
}

Items importOptional(ItemNode &node) {
  return {hasElement(node) ? node.allItems()[0] : Item::Kind::EmptyOptional};
}

Items importOptionalHasElement(ItemNode &node) {
  return {node.splat(ElementType::Bool, {}, {.integer = hasElement(node)})};
}

Items importOptionalGetElement(ItemNode &node) {
  if (!hasElement(node))
    refuse("its optional is empty");
  return {node.allItems()[0]};
}

constexpr StringLiteral kOptionalLimits = "Whether it is empty cannot depend on data";

constexpr ItemImporter kImporters[] = {
    {"ConcatFromSequence", importConcatFromSequence},
    {"Optional", importOptional, kOptionalLimits},
    {"OptionalGetElement", importOptionalGetElement, kOptionalLimits},
    {"OptionalHasElement", importOptionalHasElement, kOptionalLimits},
    {"SequenceAt", importSequenceAt,
     "A known position, unless all tensors have one shape or their number is symbolic"},
    {"SequenceConstruct", importSequenceConstruct, "At most 1024 tensors"},
    {"SequenceEmpty", importSequenceEmpty},
    {"SequenceErase", importSequenceErase, "A known position"},
    {"SequenceInsert", importSequenceInsert, "Known positions; at most 1024 tensors"},
    {"SequenceLength", importSequenceLength},
    {"SequenceMap", importSequenceMap},
    {"SplitToSequence", importSplitToSequence},
};

} // namespace

ArrayRef<ItemImporter> sequenceImporters() { return kImporters; }

} // namespace vkmlc
