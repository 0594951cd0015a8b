#include "compiler/Lower/Formula.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {

using Kind = FormulaNode::Kind;

llvm::SmallVector<int> Formula::findAll(Kind kind) const {
  llvm::SmallVector<int> numbers;
  for (auto [number, node] : llvm::enumerate(nodes))
    if (node.kind == kind)
      numbers.push_back(static_cast<int>(number));
  return numbers;
}

const FormulaNode *Formula::findHeavy() const {
  return form == Form::Map ? nullptr : &nodes[findAll(Kind::Reduce).back()];
}

llvm::SmallVector<int> Formula::passes() const {
  return llvm::filter_to_vector(findAll(Kind::Reduce), [&](int number) {
    return isMatmul || nodes[number].reads.size() == 1 || &nodes[number] == findHeavy();
  });
}

const FormulaNode *Formula::findSearch() const {
  const auto found = llvm::find_if(nodes, std::mem_fn(&FormulaNode::isSearch));
  return found == nodes.end() ? nullptr : &*found;
}

std::optional<Index> Formula::trace(int from, const Index &index, int target) const {
  std::vector<std::optional<Index>> indices(from + 1);
  indices[from] = index;
  for (int number = from; number > target; --number) {
    const FormulaNode &node = nodes[number];
    const std::optional<Index> &own = indices[number];
    if (!own || node.kind == Kind::Reduce || node.isSearch())
      continue;
    for (const Read &read : llvm::drop_begin(node.reads, node.kind == Kind::Gather ? 1 : 0))
      if (read.node >= target && !indices[read.node])
        indices[read.node] = compose(read.map, *own);
  }
  return target <= from ? indices[target] : std::nullopt;
}

Shape Formula::outerExtents() const {
  return select(domain(), otherAxes(std::ssize(domain()), rowAxes));
}

Shape Formula::innerExtents() const { return form == Form::Map ? Shape() : findHeavy()->inner; }

Index Formula::domainIndex(const Index &outer, const Index &inner) const {
  Extents order = otherAxes(std::ssize(domain()), rowAxes);
  order.append(rowAxes);
  Index index = outer;
  index.append(inner);
  return select(index, invertPermutation(order));
}

llvm::SmallVector<Storage *> Formula::storages() {
  llvm::SmallVector<Storage *> all;
  for (const int load : findAll(Kind::Load))
    all.push_back(&nodes[load].storage);
  for (Output &output : outputs)
    all.push_back(&output.storage);
  return all;
}

llvm::SmallVector<Expr *> Formula::offsets() {
  llvm::SmallVector<Expr *> all;
  for (FormulaNode &node : nodes) {
    all.push_back(&node.position);
    for (Read &read : node.reads)
      llvm::append_range(all, llvm::make_pointer_range(read.map));
  }
  for (Storage *storage : storages())
    all.push_back(&storage->layout);
  return all;
}

bool Formula::isImage(int parameter) const {
  auto isIt = [&](const auto &one) {
    return one.storage.isImage() && one.storage.parameter == parameter;
  };
  return llvm::any_of(nodes, isIt) || llvm::any_of(outputs, isIt);
}

Expr Formula::countFlops() const {
  Expr flops;
  for (const FormulaNode &node : nodes) {
    if (node.kind == Kind::Reduce)
      flops += product(node.extents) * product(node.inner) * std::ssize(node.reads);
    else if (node.kind == Kind::Recur)
      flops += product(select(node.extents, {0, 2, 3})) * product(node.inner) * 2;
    else if (node.kind == Kind::Transform)
      flops += product(node.extents) * std::ssize(node.reads);
    else if (node.kind == Kind::Softmax)
      flops += product(node.extents) * 5;
    else if (node.kind == Kind::Function && node.function != Function::Copy)
      flops += product(node.extents);
  }
  return flops;
}

llvm::hash_code hash_value(const Formula &formula) {
  llvm::hash_code hash = 0;
  for (const FormulaNode &node : formula.nodes)
    hash = llvm::hash_combine(hash, node.function, node.storage.layout, node.storage.firstPage,
                              llvm::hash_combine_range(node.extents));
  for (const Formula::Output &output : formula.outputs)
    hash = llvm::hash_combine(hash, output.storage.layout);
  return hash;
}

} // namespace vkmlc::codegen
