#include "compiler/Codegen/Schedule/Strides.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <set>

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;

/// How much `expr` has changed some steps into an aligned run along `symbol`, and those steps.
std::pair<Expr, Expr> changeAlong(const Expr &expr, const Expr &symbol, int64_t width) {
  const int64_t extent = symbol.range().high + 1;
  const Expr start = Expr::variable("run", {0, (extent - 1) / width}) * width;
  const Expr step = Expr::variable("step", {0, std::min(width, extent) - 1});
  return {expr.replace(symbol, start + step) - expr.replace(symbol, start), step};
}

} // namespace

Accesses::Accesses(const Formula &formula, const SampleSizes &sizes)
    : pairedAxis(formula.pairedAxis), sizes(sizes) {
  Index outerIndex, innerIndex;
  for (const Expr &extent : formula.outerExtents()) {
    outer.push_back(std::max<int64_t>(sizes(extent), 1));
    outerIndex.push_back(addVariable(extent));
  }
  for (const Expr &extent : formula.innerExtents()) {
    inner.push_back(std::max<int64_t>(sizes(extent), 1));
    innerIndex.push_back(addVariable(extent));
  }
  const Index point = formula.domainIndex(outerIndex, innerIndex);
  const bool storesInLoop = formula.form == Formula::Form::Rows;
  const FormulaNode *heavy = formula.findHeavy();

  const llvm::SmallVector<int> passes = formula.passes();
  productCount =
      llvm::count_if(passes, [&](int pass) { return formula.nodes[pass].reads.size() == 2; });
  std::set<std::pair<int, Index>> visited;
  auto visit = [&](auto &self, int id, Index index, int heavyRead) -> void {
    if (!visited.emplace(id, index).second)
      return;
    const FormulaNode &node = formula.nodes[id];
    // An epilogue that reads the sum elsewhere finds it in the tile.
    if (&node == heavy && !storesInLoop && index != point &&
        llvm::any_of(formula.outputs, std::mem_fn(&Formula::Output::isPart)))
      return self(self, id, point, heavyRead);
    if (node.kind == Kind::Load)
      all.push_back({node.storage.layout.at(index), &node.storage, false,
                     storesInLoop || heavyRead >= 0, heavyRead});
    const bool isPass = &node == heavy || (formula.form != Formula::Form::Attention &&
                                           llvm::is_contained(passes, id));
    if (isPass)
      index.append(innerIndex);
    else if (node.kind == Kind::Reduce)
      for (const Expr &extent : node.inner)
        index.push_back(addVariable(extent));
    if (node.kind == Kind::Gather) {
      // Data picks the position, which is taken to jump about.
      const Read &indices = node.reads[1];
      const Expr offset =
          linearize(compose(indices.map, index), formula.nodes[indices.node].extents);
      index.push_back(addVariable(node.inner[0], id, withProxies(offset) * 3));
    }
    if (node.isSearch()) {
      // Where a search looks changes with what it looks for, and with the keys.
      const Read &keys = node.reads.back();
      Index line = index;
      line.append(node.inner.size(), 0);
      const Expr offset = linearize(compose(keys.map, line), formula.nodes[keys.node].extents);
      for (const Expr &length : node.inner)
        index.push_back(addVariable(length, id, withProxies(offset + index[node.axis]) * 3));
    }
    for (auto [number, read] : llvm::enumerate(node.reads)) {
      if (&node == heavy && heavyIndices.size() == number)
        heavyIndices.push_back(compose(read.map, index));
      self(self, read.node, compose(read.map, index),
           &node == heavy || (isPass && !storesInLoop) ? int(number) : heavyRead);
    }
  };
  for (const Formula::Output &output : formula.outputs) {
    const Index index = output.map.empty() ? point : compose(output.map, point);
    Index stored = index;
    if (output.appending) {
      stored[output.appending->axis] = addVariable(output.appending->length);
      visit(visit, output.appending->starts.node, compose(output.appending->starts.map, index), -1);
    }
    all.push_back({output.storage.layout.at(stored), &output.storage, true, storesInLoop, -1});
    visit(visit, output.node, index, -1);
  }
  if (const Formula::Output &output = formula.outputs[0];
      formula.nodes[output.node].kind == Kind::Recur) {
    // A piece goes on from the states of the step before it.
    Index before = point;
    before[0] += -1;
    all.push_back({output.storage.layout.at(before), &output.storage, true, false, -1});
  }
}

Expr Accesses::addVariable(const Expr &extent, int gather, const Expr &proxy) {
  const Expr symbol =
      Expr::variable("axis" + std::to_string(variables.size()),
                     {0, std::clamp<int64_t>(extent.range().high, 1, kMaxExtent) - 1});
  variables.push_back({symbol, extent, gather, proxy});
  return symbol;
}

Expr Accesses::withProxies(Expr offset) const {
  for (const Variable &variable : variables)
    if (variable.gather >= 0)
      offset = offset.replace(variable.symbol, variable.proxy);
  return offset;
}

Stride Accesses::strideOf(const Access &access, int64_t axis, int64_t width) const {
  const auto [change, step] =
      changeAlong(withProxies(access.offset), variables[axis].symbol, width);
  return change == 0 ? Stride::Zero : change == step ? Stride::One : Stride::Other;
}

bool Accesses::isInvariant(int heavyRead, int64_t axis, int64_t width) const {
  return llvm::all_of(heavyIndices[heavyRead], [&](const Expr &position) {
    return changeAlong(position, variables[axis].symbol, width).first == 0;
  });
}

bool Accesses::isInvariant(int heavyRead, int64_t axis) const {
  return llvm::none_of(heavyIndices[heavyRead], [&](const Expr &position) {
    return position.dependsOn(variables[axis].symbol);
  });
}

const Accesses::Access *Accesses::findAlongDepth(int heavyRead) const {
  if (inner.empty() || inner.back() < 4)
    return nullptr;
  const auto found = llvm::find_if(all, [&](const Access &access) {
    return access.heavyRead == heavyRead &&
           strideOf(access, std::ssize(outer) + std::ssize(inner) - 1, 4) == Stride::One;
  });
  return found == all.end() ? nullptr : &*found;
}

int64_t Accesses::bytesBehind(int heavyRead) const {
  int64_t byteCount = 0;
  for (const Access &access : all)
    if (access.heavyRead == heavyRead)
      byteCount += sizes(access.storage->byteCount);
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
