#include "compiler/Import/Onnx/NarrowFloats.h"

#include "dialects/NN/Fold.h"
#include "dialects/NN/Fp16Nodes.h"

#include "onnx/defs/schema.h"

using namespace mlir;

namespace vkmlc {
namespace {

bool isFp16(Value value) {
  return value && isFloat(nn::elementTypeOf(value)) &&
         info(nn::elementTypeOf(value)).byteCount == 2;
}

/// ONNX allows any type where an operator only moves elements. Casts would keep such an operator
/// from being a view.
bool onlyMoves(const onnx::OpSchema::FormalParameter &output) {
  return llvm::any_of(output.GetTypes(), [](auto type) { return *type == "tensor(string)"; });
}

bool givesNoFloat(const onnx::OpSchema::FormalParameter &output) {
  return llvm::none_of(output.GetTypes(),
                       [](auto type) { return StringRef(*type).contains("float"); });
}

/// Readers share one cast, so that its result is stored once.
Value widen(Node &node, Value half) {
  if (const Value wide = unrounded(half); wide != half)
    return wide;
  for (Operation *user : half.getUsers())
    if (auto cast = dyn_cast<nn::ElementwiseOp>(user);
        cast && cast.getFunction() == Function::Cast &&
        cast.getType().getElementType() == ElementType::F32 &&
        cast->getBlock() == half.getParentBlock())
      return cast;
  return node.cast(half, ElementType::F32);
}

/// Whether its fp16 inputs, short constants aside, were all computed in fp32.
bool isWideAlready(const Node &node) {
  bool isAnyWide = false;
  for (const Value input : llvm::make_filter_range(node.givenInputs(), isFp16)) {
    const std::optional<nn::HostTensor> constant = nn::HostTensor::of(input);
    if (unrounded(input) != input)
      isAnyWide = true;
    else if (!constant ||
             (!constant->isSplat() && constant->getElementCount() >= nn::kMaxListLength))
      return false;
  }
  return isAnyWide;
}

/// For each output, the type to round it to. Empty if the node is better left as it is.
SmallVector<std::optional<ElementType>> findRoundedTypes(Node &node, const Importer &importer) {
  // The schemas of other domains say nothing of types, so a trial tells them.
  if (importer.schema)
    return llvm::map_to_vector(importer.expand(node), [](Value result) {
      return isFp16(result) ? std::optional(nn::elementTypeOf(result)) : std::nullopt;
    });
  auto variableOf = [](const auto &parameters, size_t position) {
    return parameters[std::min(position, parameters.size() - 1)].GetTypeStr();
  };
  const onnx::OpSchema &schema = node.getSchema();
  llvm::StringMap<std::optional<ElementType>> fp16Types;
  for (auto [position, input] : llvm::enumerate(node.givenInputs()))
    if (isFp16(input))
      fp16Types[variableOf(schema.inputs(), position)] = nn::elementTypeOf(input);
  const onnx::OpSchema::FormalParameter &first = schema.outputs()[0];
  const bool givesFp16 = fp16Types.contains(first.GetTypeStr());
  if (!(givesFp16 && !onlyMoves(first)) &&
      !((givesFp16 || givesNoFloat(first)) && isWideAlready(node)))
    return {};
  return llvm::map_to_vector(llvm::seq(node.outputCount()), [&](int64_t position) {
    return fp16Types.lookup(variableOf(schema.outputs(), position));
  });
}

Results expandInFloat32(Node &node, const Importer &importer) {
  if (llvm::none_of(node.givenInputs(), isFp16))
    return importer.expand(node);
  const auto types = findRoundedTypes(node, importer);
  if (types.empty())
    return importer.expand(node);
  Node wide = node.withInputs(llvm::map_to_vector(
      node.givenInputs(), [&](Value input) { return isFp16(input) ? widen(node, input) : input; }));
  Results results = importer.expand(wide);
  for (auto [result, type] : llvm::zip(results, types)) {
    if (!result || !type)
      continue;
    const bool isUnchanged =
        result == wide.optionalInput(0) && nn::elementTypeOf(node.input(0)) == type;
    const Value computed = result;
    result = isUnchanged ? node.input(0) : node.cast(computed, *type);
    if (auto rounding = result.getDefiningOp<nn::ElementwiseOp>();
        rounding && !isUnchanged && result != computed)
      rounding->setAttr(nn::kImpliedAttr, UnitAttr::get(rounding.getContext()));
  }
  return results;
}

/// Tells `choose-precision` of the node's ops behind its float16 results.
void noteFp16Results(const Node &node, const Results &results) {
  SmallVector<Value> open;
  for (const Value result : results)
    if (result && nn::elementTypeOf(result) == ElementType::F16)
      open.push_back(result);
  const SmallPtrSet<Value, 4> inputs(llvm::from_range, node.givenInputs());
  while (!open.empty()) {
    const Value value = open.pop_back_val();
    if (Operation *op = value.getDefiningOp();
        op && op->getLoc() == node.getLocation() && !inputs.contains(value)) {
      op->setLoc(nn::inFp16(op->getLoc()));
      llvm::append_range(open, op->getOperands());
    }
  }
}

} // namespace

Value unrounded(Value value) {
  auto rounding = value.getDefiningOp<nn::ElementwiseOp>();
  if (!rounding || rounding.getFunction() != Function::Cast || !isFp16(value))
    return value;
  // Attention in one kernel never has a softmax's result, and so cannot round it.
  const Value source = rounding.getInputs()[0];
  const bool isSkipped =
      rounding->hasAttr(nn::kImpliedAttr) || source.getDefiningOp<nn::SoftmaxOp>();
  return isSkipped && nn::elementTypeOf(source) == ElementType::F32 ? source : value;
}

Results expandWidened(Node &node, const Importer &importer) {
  Results results = expandInFloat32(node, importer);
  noteFp16Results(node, results);
  return results;
}

} // namespace vkmlc
