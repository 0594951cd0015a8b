// Operators that keep some elements, so that the data decides the size of their results.

#include "compiler/Import/Operators/Compactions.h"

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Flow/Loops.h"
#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Scans.h"
#include "compiler/Import/Operators/Sorting.h"
#include "dialects/NN/Access.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

Tensor flatten(const Tensor &x) { return x.reshape({product(x.shape())}); }

Tensor positionsOn(Node &node, const Expr &length) {
  return Tensor::iota(node, Expr::coordinate(0), {length});
}

/// Old exporters spell `arange(n)` as the NonZero of n ones.
std::optional<Tensor> findKnownNonZero(const Tensor &x) {
  Node &node = x.node();
  const Value source = nn::traceViews(x).source;
  const std::optional<nn::HostTensor> known = nn::HostTensor::of(source);
  if (!known || (source != x && known->getElementCount() != 1))
    return std::nullopt;
  std::vector<int64_t> offsets;
  for (const int64_t offset : llvm::seq(known->getElementCount()))
    if (known->get(offset).toDouble(known->getType()) != 0)
      offsets.push_back(offset);
  if (std::ssize(offsets) == known->getElementCount())
    return positionsOn(node, product(x.shape()));
  return Tensor::list(node, offsets, I32);
}

Value listNonZero(const Tensor &x) {
  Node &node = x.node();
  const Tensor flags = x.cast(Bool).cast(I32);
  const Expr &length = flags.shape()[0];
  const Shape count = {node.flow().newSymbol(node.getLocation(), "count", upTo(length))};
  node.flow().counts.add(count[0], length);
  node.flow().readBack(node.getLocation(), flags.reduce(Add, 0).reshape({1}), count,
                       /*isCount=*/true);
  // Of the elements that have k others kept before them, the last is the next that is kept.
  const Value keptBefore = runningTotals(node, Add, flags, 0, /*isExclusive=*/true);
  return node.scatter(Copy, node.splat(I32, count, {}), positionsOn(node, length), keptBefore, 0);
}

Results importNonZero(Node &node) {
  const Tensor x = Tensor::input(node, 0), offsets = findNonZero(x);
  SmallVector<Value> rows;
  for (const Tensor &row : unravel(offsets, x.shape()))
    rows.push_back(row.cast(I64));
  return rows.empty() ? node.splat(I64, {0, offsets.shape()[0]}, {}) : stack(node, rows, 0);
}

/// The input, flat if the node has no axis, and that axis.
std::pair<Tensor, int64_t> inputAndAxis(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (!node.has("axis"))
    return {flatten(x), 0};
  return {x, Node::resolveAxis(node.integer("axis"), x.rank())};
}

Results importCompress(Node &node) {
  const auto [x, axis] = inputAndAxis(node);
  const Tensor condition = Tensor::input(node, 1);
  if (condition.rank() != 1)
    refuse("its condition must have rank 1");
  const Expr length = minimum(condition.shape()[0], x.shape()[axis]);
  return {x.gather(findNonZero(condition.slice(0, 0, length)), axis)};
}

Tensor sortAll(const Tensor &keys) {
  return {keys.node(), sortedOrder(keys.node(), keys, 0, keys.shape()[0])};
}

/// Stable sorts by each column, from the last to the first, put rows in lexicographic order.
Tensor sortRows(const Tensor &rows) {
  Node &node = rows.node();
  const Expr &width = rows.shape()[1];
  if (width == 1)
    return sortAll(flatten(rows));
  const Value start = positionsOn(node, rows.shape()[0]);
  if (width == 0)
    return {node, start};
  auto byColumn = [&](const Expr &step, const Items &carried) {
    const Tensor order(node, carried[0].tensor),
        column(node, sliceAt(node, rows, 1, width - 1 - step));
    return Turn{{Value(order.gather(sortAll(column.gather(order))))}};
  };
  return {node, iterate(node, width, {}, {start}, byColumn)[0].tensor};
}

Results importUnique(Node &node) {
  const auto [x, axis] = inputAndAxis(node);
  const Expr length = x.shape()[axis];
  if (length == 0) {
    const Value none = node.splat(I64, {0}, {});
    return {x, none, none, none};
  }
  Extents axes = otherAxes(x.rank(), axis);
  const Expr width = product(select(x.shape(), axes));
  axes.insert(axes.begin(), axis);
  Tensor rows = x.transpose(axes).reshape({length, width});
  if (info(x.type()).byteCount < 4)
    rows = rows.cast(isFloat(x.type()) ? F32 : I32);

  const Tensor order = sortRows(rows), sorted = rows.gather(order);
  const Tensor before(node, node.view(sorted, sorted.shape(),
                                      {maximum(Expr::coordinate(0) - 1, 0), Expr::coordinate(1)}));
  const Tensor isFirst =
      isEqual(sorted, before).apply(Not).reduce(Max, 1) | isEqual(positionsOn(node, length), 0);
  const Tensor starts = findNonZero(isFirst);
  const Tensor ends(
      node, node.view(starts, starts.shape(), {Expr::coordinate(0) + 1}, starts.size(length)));
  const Tensor groups = Tensor(node, runningTotals(node, Add, isFirst.cast(I32), 0)) - 1;
  // Sorting a permutation inverts it.
  Tensor firsts = order.gather(starts), counts = ends - starts,
         inverse = groups.gather(sortAll(order));
  if (!node.flag("sorted")) {
    const Tensor byAppearance = sortAll(firsts);
    firsts = firsts.gather(byAppearance);
    counts = counts.gather(byAppearance);
    inverse = sortAll(byAppearance).gather(inverse);
  }
  return {x.gather(firsts, axis), firsts.cast(I64), inverse.cast(I64), counts.cast(I64)};
}

constexpr Importer kImporters[] = {{"Compress", importCompress},
                                   {"NonZero", importNonZero},
                                   {"Unique", importUnique, "Each NaN is distinct"}};

} // namespace

Tensor findNonZero(const Tensor &x) {
  Node &node = x.node();
  if (nn::typeOf(x).isEmpty())
    return positionsOn(node, 0);
  if (const std::optional<Tensor> known = findKnownNonZero(x))
    return *known;
  Value source = x;
  if (auto reshape = source.getDefiningOp<nn::ReshapeOp>())
    source = reshape.getSource();
  return {node, node.flow().findOnce(source, [&] { return listNonZero(flatten(x)); })};
}

SmallVector<Tensor> unravel(Tensor offsets, const Shape &shape) {
  SmallVector<Tensor> lists;
  for (const Expr &size : llvm::reverse(shape)) {
    const bool isFirst = lists.size() + 1 == shape.size();
    lists.insert(lists.begin(), isFirst ? offsets : binary(Remainder, offsets, offsets.size(size)));
    offsets = offsets / offsets.size(size);
  }
  return lists;
}

ArrayRef<Importer> compactionImporters() { return kImporters; }

} // namespace vkmlc
