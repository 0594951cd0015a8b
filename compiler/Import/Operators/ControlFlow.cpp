// Loop and Scan.

#include "compiler/Import/Flow/Branches.h"
#include "compiler/Import/Flow/GrowingSequences.h"
#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::rankOf;
using nn::shapeOf;

/// `results` are the carried values, and then those to stack.
Turn turnOf(ArrayRef<Item> results, size_t carriedCount) {
  Turn turn{results.take_front(carriedCount)};
  for (const Item &result : results.drop_front(carriedCount))
    turn.stacked.push_back(result.asTensor("scan output"));
  return turn;
}

Items importLoop(ItemNode &node) {
  const Items initial = node.allItems().drop_front(std::min<size_t>(2, node.allItems().size()));
  if (node.outputCount() < std::ssize(initial))
    refuse("it needs an output for each of its {0} carried values", initial.size());
  const Shape limit =
      node.optionalInput(0) ? sizeOperand(node, "trip count", 0, kAnySize) : Shape{kMaxExtent};
  if (limit.size() != 1)
    refuse("its trip count must be one number");
  const Value given = node.optionalInput(1);
  auto body = [&](const Expr &step, const Items &carried) {
    Items arguments = {
        node.sizes({step}, {}),
        node.splat(ElementType::Bool, given ? shapeOf(given) : Shape(), {.integer = 1})};
    llvm::append_range(arguments, carried);
    const Items results = node.call("body", arguments, node.outputCount() + 1);
    Turn turn = turnOf(ArrayRef(results).drop_front(), carried.size());
    turn.goesOn = asCondition(node, results[0]);
    if (!given && knownCondition(node, turn.goesOn) != true)
      throw Refusal("it has no condition, but its body may give false, which ONNX's text ignores "
                    "and ONNX Runtime obeys",
                    "give the node a condition input of true");
    return turn;
  };
  return iterateAppending(node, limit[0], given ? asCondition(node, given) : Value(), initial,
                          body);
}

/// An attribute with a number for each of `count` tensors, or all zeros.
Extents listFor(Node &node, StringRef attribute, int64_t count) {
  const Extents list = node.has(attribute) ? node.integers(attribute) : Extents(count, 0);
  if (std::ssize(list) != count)
    refuse("its {0} must be {1} numbers", attribute, count);
  return list;
}

Items scan(ItemNode &node, ArrayRef<Value> inputs, StringRef directionsAttribute) {
  const int64_t scannedCount = node.integer("num_scan_inputs");
  if (scannedCount < 1 || scannedCount > std::ssize(inputs) ||
      std::ssize(inputs) - scannedCount > node.outputCount())
    refuse("its num_scan_inputs does not fit its inputs and outputs");
  const ArrayRef<Value> scanned = inputs.take_back(scannedCount);
  const Items initial(inputs.begin(), scanned.begin());
  const int64_t scanCount = node.outputCount() - std::ssize(initial);
  const Extents directions = listFor(node, directionsAttribute, scannedCount);
  Extents axes = listFor(node, "scan_input_axes", scannedCount);
  Expr length;
  for (auto [position, input, axis] : llvm::enumerate(scanned, axes)) {
    axis = Node::resolveAxis(axis, rankOf(input));
    const Expr &own = shapeOf(input)[axis];
    if (position > 0)
      node.requireEqual(own, length);
    if (position == 0 || own.isConstant())
      length = own;
  }

  Items results = iterate(node, length, {}, initial, [&](const Expr &step, const Items &states) {
    Items arguments = states;
    for (auto [input, axis, isBackward] : llvm::zip_equal(scanned, axes, directions)) {
      const Shape slice = select(shapeOf(input), otherAxes(rankOf(input), axis));
      arguments.push_back(length == 0
                              ? node.splat(nn::elementTypeOf(input), slice, {})
                              : sliceAt(node, input, axis, isBackward ? length - 1 - step : step));
    }
    return turnOf(node.call("body", arguments, node.outputCount()), states.size());
  });
  const Extents outputAxes = listFor(node, "scan_output_axes", scanCount);
  const Extents outputDirections = listFor(node, "scan_output_directions", scanCount);
  for (auto [result, axis, isBackward] :
       llvm::zip_equal(llvm::drop_begin(results, initial.size()), outputAxes, outputDirections)) {
    Value &stacked = result.tensor;
    if (isBackward && length != 0)
      stacked = node.slice(stacked, 0, length - 1, length, -1);
    Extents order = otherAxes(rankOf(stacked), 0);
    order.insert(order.begin() + Node::resolveAxis(axis, rankOf(stacked)), 0);
    stacked = node.transpose(stacked, order);
  }
  return results;
}

/// In opset 8, every tensor has a batch axis first, which the body does not see.
Items importScan(ItemNode &node) {
  if (node.opset() > 8)
    return scan(node, node.allInputs(), "scan_input_directions");
  if (node.optionalInput(0))
    throw Refusal("its sequence_lens is not supported", "export the model with a later opset");
  SmallVector<Value> inputs;
  for (const Item &item : node.allItems().drop_front()) {
    inputs.push_back(item.asTensor("input"));
    if (rankOf(inputs.back()) == 0)
      refuse("its inputs need a batch axis");
    node.requireEqual(shapeOf(inputs.back())[0], shapeOf(inputs[0])[0]);
  }
  const Expr &batch = shapeOf(node.input(1))[0];
  if (batch == 0)
    refuse("its batch is empty");
  return iterate(node, batch, {}, {}, [&](const Expr &row, const Items &) {
    auto inRow = [&](Value input) { return sliceAt(node, input, 0, row); };
    return turnOf(scan(node, llvm::map_to_vector(inputs, inRow), "directions"), 0);
  });
}

constexpr ItemImporter kImporters[] = {
    {"If", importIf,
     "Where data decides, branches differ in rank only if the result is reshaped at once. Where "
     "sizes "
     "do, [one is assumed](operator-rules.md#ranks-that-depend-on-sizes)"},
    {"Loop", importLoop,
     "With no condition input, the body gives true. A sequence that it carries starts empty and "
     "gains one tensor in each step, "
     "unless there are at most 1024 known steps"},
    {"Scan", importScan, "In opset 8, no `sequence_lens`"},
};

} // namespace

ArrayRef<ItemImporter> controlFlowImporters() { return kImporters; }

} // namespace vkmlc
