#include "compiler/Codegen/Schedule/AttentionNodes.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

AttentionNodes::AttentionNodes(const Formula &formula)
    : formula(formula), scoresNode(formula.findAll(Kind::Reduce)[0]),
      mixNode(formula.findAll(Kind::Reduce)[1]), softmaxNode(formula.findAll(Kind::Softmax)[0]),
      depth(formula.nodes[scoresNode].inner[0].constantPart()) {
  const Read &first = formula.nodes[mixNode].reads[0];
  weightsRead = formula.trace(first.node, first.map, softmaxNode) ? 0 : 1;
}

Index AttentionNodes::softmaxIndex(const Index &point, const Expr &key) const {
  const Read &read = formula.nodes[mixNode].reads[weightsRead];
  return formula.trace(read.node, compose(read.map, append(point, key)), softmaxNode).value();
}

Index AttentionNodes::scoresIndex(const Index &point, const Expr &key) const {
  return formula.trace(softmaxNode, softmaxIndex(point, key), scoresNode).value();
}

std::optional<int> AttentionNodes::findKeysRead(int64_t queryAxis) const {
  const Index point = anyIndex(formula.domain());
  const Expr key = anyIndex(formula.nodes[mixNode].inner, "key")[0];
  auto moves = [&](int read, const Expr &along) {
    const Index &map = formula.nodes[scoresNode].reads[read].map;
    return dependsOn(compose(map, append(scoresIndex(point, key), 0)), along);
  };
  for (const int read : {1, 0})
    if (!moves(read, point[queryAxis]) && !moves(1 - read, key))
      return read;
  return std::nullopt;
}

std::optional<int> AttentionNodes::findMasked() const {
  int number = formula.nodes[softmaxNode].reads[0].node;
  bool hasMask = false;
  for (;;) {
    const FormulaNode &node = formula.nodes[number];
    const auto scored = llvm::filter_to_vector(node.reads, [&](const Read &read) {
      return formula.trace(read.node, read.map, scoresNode).has_value();
    });
    if (node.kind != Kind::Function || scored.size() != 1 ||
        !llvm::is_contained({Function::Copy, Function::Add, Function::Select}, node.function) ||
        (node.function == Function::Select && scored[0] == node.reads[0]))
      return hasMask ? std::optional(number) : std::nullopt;
    hasMask |= node.function != Function::Copy;
    number = scored[0].node;
  }
}

} // namespace vkmlc::codegen
