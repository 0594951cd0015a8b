// A plan is a straight line, so branches are chosen or both computed, and loops are unrolled.

#include "compiler/Import/Branches.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::rankOf;
using nn::shapeOf;

Items importIf(ItemNode &node) {
  const Value condition = asCondition(node, node.input(0));
  if (const std::optional<bool> known = knownCondition(node, condition))
    return node.call(*known ? "then_branch" : "else_branch", {}, node.outputCount());
  return importBothBranches(node, condition);
}

/// What the steps of a loop give for its scan outputs.
class ScanOutputs {
public:
  explicit ScanOutputs(int64_t count) : parts(count) {}

  /// `results` ends with a part of each.
  void append(ArrayRef<Item> results) {
    for (auto [list, result] : llvm::zip_equal(parts, results.take_back(parts.size())))
      list.push_back(result.asTensor("scan output"));
  }
  /// With no steps, one must still have been appended, to give the shape.
  Value join(Node &node, size_t output, int64_t steps, int64_t axis = 0, bool backward = false) {
    if (backward)
      std::ranges::reverse(parts[output]);
    const Value joined = stack(node, parts[output], axis);
    return node.slice(joined, Node::resolveAxis(axis, rankOf(joined)), 0, steps);
  }

private:
  std::vector<std::vector<Value>> parts;
};

int64_t tripLimit(Node &node) {
  const Value given = node.optionalInput(0);
  if (!given)
    return INT64_MAX;
  const Extents limit = node.knownIntegers("trip count", 0);
  if (limit.size() != 1)
    refuse("its trip count must be one number");
  return limit[0];
}

/// Once the condition is data, every remaining step runs, and those past the end change nothing.
Items importLoop(ItemNode &node) {
  Items carried = node.allItems().drop_front(std::min<size_t>(2, node.allItems().size()));
  const int64_t carriedCount = std::ssize(carried), scanCount = node.outputCount() - carriedCount;
  if (scanCount < 0)
    refuse("it needs an output for each of its {0} carried values", carriedCount);
  const bool needsScans = llvm::any_of(llvm::seq(carriedCount, node.outputCount()),
                                       [&](int64_t output) { return node.needsOutput(output); });
  const int64_t limit = tripLimit(node), resultCount = node.outputCount() + 1;
  const Value yes = node.splat(ElementType::Bool, {}, {.integer = 1});
  const bool hasCondition = bool(node.optionalInput(1));
  auto argumentsOf = [&](int64_t step) {
    const Value condition = hasCondition ? node.broadcast(yes, shapeOf(node.input(1))) : yes;
    Items arguments = {node.sizes({step}, {}), condition};
    llvm::append_range(arguments, carried);
    return arguments;
  };

  Value goesOn = hasCondition ? asCondition(node, node.input(1)) : yes;
  ScanOutputs scans(scanCount);
  int64_t step = 0;
  for (; step < limit; ++step) {
    const std::optional<bool> known = knownCondition(node, goesOn);
    if (!hasCondition && known != true)
      throw Refusal("it has no condition, but its body may give false, which ONNX's text ignores "
                    "and ONNX Runtime obeys",
                    "give the node a condition input of true");
    if (known == false)
      break;
    if (!known && needsScans)
      refuseUndecided(goesOn, "the length of its scan outputs depends on when it stops");
    if (!known && limit > kMaxUnrolled)
      refuseUndecided(goesOn, llvm::formatv("it has no trip count of at most {0}", kMaxUnrolled));
    if (step == kMaxUnrolled)
      refuse("it does not end within {0} steps, the most that are unrolled", kMaxUnrolled);

    const Items results =
        known ? node.call("body", argumentsOf(step), resultCount)
              : callSpeculatively(node, goesOn, "body", argumentsOf(step), resultCount);
    for (auto [item, next] : llvm::zip(carried, llvm::drop_begin(results)))
      item = known ? next : chooseItem(node, goesOn, next, item);
    scans.append(results);
    const Value next = asCondition(node, results[0]);
    goesOn = known ? next : node.apply(Function::And, goesOn, next);
  }
  if (step == 0 && needsScans)
    scans.append(node.call("body", argumentsOf(0), resultCount));
  for (const int64_t output : llvm::seq(scanCount))
    carried.push_back(node.needsOutput(carriedCount + output) ? scans.join(node, output, step)
                                                              : Value());
  return carried;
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
  Items states(inputs.begin(), scanned.begin());
  const int64_t scanCount = node.outputCount() - std::ssize(states);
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

  const int64_t steps = stepCount(length);
  ScanOutputs scans(scanCount);
  for (const int64_t step : llvm::seq(std::max<int64_t>(steps, 1))) {
    Items arguments = states;
    for (auto [input, axis, isBackward] : llvm::zip_equal(scanned, axes, directions)) {
      const Shape slice = select(shapeOf(input), otherAxes(rankOf(input), axis));
      arguments.push_back(steps == 0
                              ? node.splat(nn::elementTypeOf(input), slice, {})
                              : sliceAt(node, input, axis, isBackward ? steps - 1 - step : step));
    }
    const Items results = node.call("body", arguments, node.outputCount());
    scans.append(results);
    if (steps > 0)
      std::copy_n(results.begin(), states.size(), states.begin());
  }
  const Extents outputAxes = listFor(node, "scan_output_axes", scanCount);
  const Extents outputDirections = listFor(node, "scan_output_directions", scanCount);
  for (auto [output, axis, isBackward] : llvm::enumerate(outputAxes, outputDirections))
    states.push_back(scans.join(node, output, steps, axis, isBackward != 0));
  return states;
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
  const int64_t batch = stepCount(shapeOf(node.input(1))[0]);
  if (batch == 0)
    refuse("its batch is empty");
  ScanOutputs outputs(node.outputCount());
  for (const int64_t row : llvm::seq(batch)) {
    auto inRow = [&](Value input) { return sliceAt(node, input, 0, row); };
    outputs.append(scan(node, llvm::map_to_vector(inputs, inRow), "directions"));
  }
  Items results;
  for (const int64_t output : llvm::seq(node.outputCount()))
    results.push_back(outputs.join(node, output, batch));
  return results;
}

constexpr ItemImporter kImporters[] = {
    {"If", importIf},
    {"Loop", importLoop},
    {"Scan", importScan},
};

} // namespace

ArrayRef<ItemImporter> controlFlowImporters() { return kImporters; }

} // namespace vkmlc
