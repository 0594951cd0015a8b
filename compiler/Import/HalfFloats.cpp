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
  for (Operation *user : half.getUsers())
    if (auto cast = dyn_cast<nn::ElementwiseOp>(user);
        cast && cast.getFunction() == Function::Cast &&
        cast.getType().getElementType() == ElementType::F32 &&
        cast->getBlock() == half.getParentBlock())
      return cast;
  return node.cast(half, ElementType::F32);
}

} // namespace

Results expandWidened(Node &node, const Importer &importer) {
  auto variableOf = [](const auto &parameters, size_t position) {
    return parameters[std::min(position, parameters.size() - 1)].GetTypeStr();
  };
  const onnx::OpSchema &schema = node.getSchema();
  llvm::StringMap<ElementType> halves;
  for (auto [position, input] : llvm::enumerate(node.givenInputs()))
    if (isHalf(input))
      halves[variableOf(schema.inputs(), position)] = nn::elementTypeOf(input);
  if (!halves.contains(variableOf(schema.outputs(), 0)) || onlyMoves(schema.outputs()[0]))
    return importer.expand(node);

  Node wide = node.withInputs(llvm::map_to_vector(
      node.givenInputs(), [&](Value input) { return isHalf(input) ? widen(node, input) : input; }));
  Results results = importer.expand(wide);
  for (auto [position, result] : llvm::enumerate(results)) {
    const auto half = halves.find(variableOf(schema.outputs(), position));
    if (!result || half == halves.end())
      continue;
    const bool isUnchanged =
        result == wide.optionalInput(0) && nn::elementTypeOf(node.input(0)) == half->second;
    result = isUnchanged ? node.input(0) : node.cast(result, half->second);
  }
  return results;
}

} // namespace vkmlc
