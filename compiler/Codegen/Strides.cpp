#include "compiler/Codegen/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;

/// How much `expr` has changed some steps into an aligned run along `symbol`, and those steps.
std::pair<Expr, Expr> changeAlong(const Expr &expr, const Expr &symbol, int64_t width) {
  const int64_t extent = symbol.range().high + 1;
  const Expr start = Expr::symbol("run", {0, (extent - 1) / width}) * width;
  const Expr step = Expr::symbol("step", {0, std::min(width, extent) - 1});
  return {expr.replace(symbol, start + step) - expr.replace(symbol, start), step};
}

} // namespace

Accesses::Accesses(const Formula &formula)
    : outer(formula.outerExtents()), inner(formula.innerExtents()) {
  symbols = anyIndex(llvm::to_vector(llvm::concat<int64_t>(outer, inner)));
  const Index point = formula.domainIndex(Index(llvm::ArrayRef(symbols).drop_back(inner.size())),
                                          Index(llvm::ArrayRef(symbols).take_back(inner.size())));
  const bool storesInLoop = point.size() > outer.size();

  std::set<std::pair<int, Index>> visited;
  auto visit = [&](auto &self, int id, Index index, int heavyRead) -> void {
    if (!visited.emplace(id, index).second)
      return;
    const FormulaNode &node = formula.nodes[id];
    if (node.kind == Kind::Load)
      all.push_back({node.storage.layout.at(index), node.storage.byteCount, false,
                     storesInLoop || heavyRead >= 0, heavyRead});
    if (node.kind == Kind::Reduce)
      index = symbols;
    if (node.kind == Kind::Gather) // Data picks the position, which is taken to jump about.
      index.push_back(linearize(compose(node.reads[1].map, index),
                                toShape(formula.nodes[node.reads[1].node].extents)) *
                      3);
    const bool isHeavy = &node == formula.findHeavy();
    for (auto [number, read] : llvm::enumerate(node.reads)) {
      if (isHeavy)
        heavyIndices.push_back(compose(read.map, index));
      self(self, read.node, compose(read.map, index), isHeavy ? int(number) : heavyRead);
    }
  };
  for (const Formula::Output &output : formula.outputs) {
    all.push_back(
        {output.storage.layout.at(point), output.storage.byteCount, true, storesInLoop, -1});
    visit(visit, output.node, point, -1);
  }
}

Stride Accesses::strideOf(const Access &access, int64_t axis, int64_t width) const {
  const auto [change, step] = changeAlong(access.offset, symbols[axis], width);
  return change == 0 ? Stride::Zero : change == step ? Stride::One : Stride::Other;
}

bool Accesses::isInvariant(int heavyRead, int64_t axis, int64_t width) const {
  return llvm::all_of(heavyIndices[heavyRead], [&](const Expr &position) {
    return changeAlong(position, symbols[axis], width).first == 0;
  });
}

int64_t Accesses::bytesBehind(int heavyRead) const {
  int64_t byteCount = 0;
  for (const Access &access : all)
    if (access.heavyRead == heavyRead)
      byteCount += access.byteCount;
  return byteCount;
}

int64_t largestDivisor(int64_t extent, int64_t limit) {
  int64_t divisor = std::clamp<int64_t>(limit, 1, extent);
  while (extent % divisor != 0)
    --divisor;
  return divisor;
}

double fillOf(int64_t extent, int64_t tile) {
  return static_cast<double>(extent) / static_cast<double>(llvm::alignTo(extent, tile));
}

Extents chooseUnroll(const Extents &inner, int64_t budget) {
  Extents unroll(inner.size(), 1);
  for (size_t axis = inner.size(); axis-- > 0;) {
    unroll[axis] = largestDivisor(inner[axis], budget);
    // Only the last axis may leave a remainder, which gets a loop of its own.
    if (axis + 1 == inner.size() && 2 * unroll[axis] < budget && inner[axis] > budget)
      unroll[axis] = budget;
    if (unroll[axis] != inner[axis])
      break;
    budget /= unroll[axis];
  }
  return unroll;
}

} // namespace vkmlc::codegen
