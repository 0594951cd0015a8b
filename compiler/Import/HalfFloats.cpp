#include "compiler/Import/HalfFloats.h"

#include "onnx/defs/schema.h"

using namespace mlir;

namespace vkmlc {
namespace {

bool isHalf(Value value) {
  return value && isFloat(nn::elementTypeOf(value)) &&
         info(nn::elementTypeOf(value)).byteCount == 2;
}

/// ONNX allows any type where an operator only moves elements. Casts would keep such an operator
/// from being a view.
bool onlyMoves(const onnx::OpSchema::FormalParameter &output) {
  return llvm::any_of(output.GetTypes(), [](auto type) { return *type == "tensor(string)"; });
}

/// Readers share one cast, so that its result is stored once.
Value widen(Node &node, Value half) {
  // Attention in one kernel never has a softmax's result, and so cannot round it.
  if (auto rounding = half.getDefiningOp<nn::ElementwiseOp>();
      rounding && rounding.getFunction() == Function::Cast)
    if (auto softmax = rounding.getInputs()[0].getDefiningOp<nn::SoftmaxOp>();
        softmax && softmax.getType().getElementType() == ElementType::F32)
      return softmax;
  for (Operation *user : half.getUsers())
    if (auto cast = dyn_cast<nn::ElementwiseOp>(user);
        cast && cast.getFunction() == Function::Cast &&
        cast.getType().getElementType() == ElementType::F32 &&
        cast->getBlock() == half.getParentBlock())
      return cast;
  return node.cast(half, ElementType::F32);
}

/// For each output, the type to round it to. Empty if the node is better left as it is.
SmallVector<std::optional<ElementType>> findRoundedTypes(Node &node, const Importer &importer) {
  // The schemas of other domains say nothing of types, so a trial tells them.
  if (importer.schema)
    return llvm::map_to_vector(importer.expand(node), [](Value result) {
      return isHalf(result) ? std::optional(nn::elementTypeOf(result)) : std::nullopt;
    });
  auto variableOf = [](const auto &parameters, size_t position) {
    return parameters[std::min(position, parameters.size() - 1)].GetTypeStr();
  };
  const onnx::OpSchema &schema = node.getSchema();
  llvm::StringMap<std::optional<ElementType>> halves;
  for (auto [position, input] : llvm::enumerate(node.givenInputs()))
    if (isHalf(input))
      halves[variableOf(schema.inputs(), position)] = nn::elementTypeOf(input);
  if (!halves.contains(variableOf(schema.outputs(), 0)) || onlyMoves(schema.outputs()[0]))
    return {};
  return llvm::map_to_vector(llvm::seq(node.outputCount()), [&](int64_t position) {
    return halves.lookup(variableOf(schema.outputs(), position));
  });
}

} // namespace

Results expandWidened(Node &node, const Importer &importer) {
  if (llvm::none_of(node.givenInputs(), isHalf))
    return importer.expand(node);
  const auto types = findRoundedTypes(node, importer);
  if (types.empty())
    return importer.expand(node);
  Node wide = node.withInputs(llvm::map_to_vector(
      node.givenInputs(), [&](Value input) { return isHalf(input) ? widen(node, input) : input; }));
  Results results = importer.expand(wide);
  for (auto [result, type] : llvm::zip(results, types)) {
    if (!result || !type)
      continue;
    const bool isUnchanged =
        result == wide.optionalInput(0) && nn::elementTypeOf(node.input(0)) == type;
    result = isUnchanged ? node.input(0) : node.cast(result, *type);
  }
  return results;
}

} // namespace vkmlc
