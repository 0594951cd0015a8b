#include "compiler/Codegen/Formula.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

static bool isSoftmax(const FormulaNode *node) { return node && node->kind == Kind::Softmax; }

const FormulaNode *Formula::findHeavy() const {
  const auto found = llvm::find_if(
      nodes, [](auto &node) { return node.kind == Kind::Reduce || node.kind == Kind::Softmax; });
  return found == nodes.end() ? nullptr : &*found;
}

Extents Formula::outerExtents() const {
  const FormulaNode *heavy = findHeavy();
  return isSoftmax(heavy) ? select(domain(), otherAxes(std::ssize(domain()), heavy->inner))
                          : domain();
}

Extents Formula::innerExtents() const {
  const FormulaNode *heavy = findHeavy();
  if (!heavy)
    return {};
  return isSoftmax(heavy) ? select(domain(), heavy->inner) : heavy->inner;
}

Index Formula::domainIndex(const Index &outer, const Index &inner) const {
  const FormulaNode *heavy = findHeavy();
  if (!isSoftmax(heavy))
    return outer;
  Extents order = otherAxes(std::ssize(domain()), heavy->inner);
  order.append(heavy->inner);
  Index index = outer;
  index.append(inner);
  return select(index, invertPermutation(order));
}

int64_t Formula::countFlops() const {
  int64_t flops = 0;
  for (const FormulaNode &node : nodes) {
    if (node.kind == Kind::Reduce)
      flops += product(node.extents) * product(node.inner) * std::ssize(node.reads);
    else if (node.kind == Kind::Softmax)
      flops += product(node.extents) * 5;
    else if (node.kind == Kind::Function && node.function != Function::Copy)
      flops += product(node.extents);
  }
  return flops;
}

} // namespace vkmlc::codegen
