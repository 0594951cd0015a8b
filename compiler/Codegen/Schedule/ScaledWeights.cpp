#include "compiler/Codegen/Schedule/ScaledWeights.h"

namespace vkmlc::codegen {

bool mayQuantise(const Formula &formula) {
  return llvm::any_of(formula.nodes, [](const FormulaNode &node) {
    return node.kind == FormulaNode::Kind::Function && node.operandType == ElementType::I8;
  });
}

std::optional<ScaledWeights> findScaledWeights(const Formula &formula, const Read &operand) {
  auto applies = [&](const Read &read, Function function) {
    const FormulaNode &node = formula.nodes[read.node];
    return node.kind == FormulaNode::Kind::Function && node.function == function;
  };
  auto inputOf = [&](const Read &read, int number) {
    const Read &input = formula.nodes[read.node].reads[number];
    return Read{input.node, compose(input.map, read.map)};
  };
  auto pastViews = [&](Read read) {
    while (applies(read, Function::Copy))
      read = inputOf(read, 0);
    return read;
  };
  const Read scaled = pastViews(operand);
  if (!operand.paddedAxes.empty() || !applies(scaled, Function::Mul))
    return std::nullopt;
  const Read centred = pastViews(inputOf(scaled, 0));
  if (!applies(centred, Function::Sub) || !applies(inputOf(centred, 0), Function::Cast))
    return std::nullopt;
  const Read codes = inputOf(inputOf(centred, 0), 0);
  if (formula.nodes[codes.node].kind != FormulaNode::Kind::Load)
    return std::nullopt;
  return ScaledWeights{codes, inputOf(centred, 1), inputOf(scaled, 1)};
}

} // namespace vkmlc::codegen
