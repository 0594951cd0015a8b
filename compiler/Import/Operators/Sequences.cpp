// Sequences and optionals, as lists of tensors whose lengths the compiler knows.

#include "compiler/Import/Onnx/Items.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"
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

Items importSequenceEmpty(ItemNode &) { return {Item::Kind::Sequence}; }

Items importSequenceConstruct(ItemNode &node) {
  const SmallVector<Value> inputs = node.allInputs();
  return {makeSequence({inputs.begin(), inputs.end()})};
}

Items importSequenceLength(ItemNode &node) {
  return {node.sizes({std::ssize(node.sequence(0))}, {})};
}

Items importSequenceAt(ItemNode &node) {
  const std::vector<Value> &elements = node.sequence(0);
  const int64_t length = std::ssize(elements);
  const std::optional<Shape> position = nn::knownIntegers(node.input(1));
  if ((!position || !isStatic(*position)) && length > 0 &&
      llvm::all_equal(llvm::map_range(elements, nn::typeOf)))
    return {gatherChecked(node, stack(node, elements, 0), node.reshape(node.input(1), {}), 0)};
  return {elements[knownPosition(node, 1, length, length - 1)]};
}

Items importSequenceInsert(ItemNode &node) {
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
  Shape lengths = node.knownSizes("split", 1);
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

Items importConcatFromSequence(ItemNode &node) {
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
    if (isSequence(item) && item.elements.size() != length)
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
    {"SequenceAt", importSequenceAt, "A known position, unless all tensors have one shape"},
    {"SequenceConstruct", importSequenceConstruct, "At most 1024 tensors"},
    {"SequenceEmpty", importSequenceEmpty},
    {"SequenceErase", importSequenceErase, "A known position"},
    {"SequenceInsert", importSequenceInsert, "Known positions; at most 1024 tensors"},
    {"SequenceLength", importSequenceLength},
    {"SequenceMap", importSequenceMap},
    {"SplitToSequence", importSplitToSequence, "A known split, and a fixed number of parts"},
};

} // namespace

ArrayRef<ItemImporter> sequenceImporters() { return kImporters; }

} // namespace vkmlc
