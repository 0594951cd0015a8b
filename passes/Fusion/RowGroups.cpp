// Norms and softmaxes, however they are spelt: reductions whose results return to their own rows.

#include "dialects/NN/Access.h"
#include "dialects/Plan/Plan.h"
#include "passes/Fusion/FusionGroups.h"

#include <set>

using namespace mlir;

namespace vkmlc {
namespace {

/// Each pass over a row computes again all that the passes before it did.
constexpr int64_t kMaxReductions = 4;

class RowGroupFinder {
public:
  RowGroupFinder(Operation *anchor, llvm::function_ref<bool(Value)> isReady)
      : shape(nn::shapeOf(anchor->getOperand(0))), axes(nn::rowAxesOf(anchor)), isReady(isReady) {
    const Index all = coordinates(std::ssize(shape));
    ownRow = nn::composeOver(select(all, otherAxes(std::ssize(shape), axes)), all, shape);
    candidates.insert(anchor);
    while (!candidates.empty() && group.ops.size() < FusionGroup::kMaxOps)
      tryToAdd(candidates.extract(candidates.begin()).value());
  }

  /// Accumulators are not stored, so nothing outside may read them.
  FusionGroup trim(int maxBuffers) {
    auto isWhole = [&](Value output) { return nn::shapeOf(output) == shape; };
    while (!group.ops.empty() &&
           !(llvm::all_of(group.findOutputs(), isWhole) && group.fitsBindings(maxBuffers)))
      group.ops.pop_back();
    return group;
  }

private:
  struct InBlockOrder {
    bool operator()(Operation *a, Operation *b) const { return a != b && a->isBeforeInBlock(b); }
  };

  void tryToAdd(Operation *op) {
    const bool reduces = nn::isHeavy(op);
    const Shape &domain = nn::shapeOf(reduces ? op->getOperand(0) : op->getResult(0));
    if (reduces &&
        (domain != shape || nn::rowAxesOf(op) != axes || reductionCount == kMaxReductions))
      return;
    std::optional<Index> row = domain == shape ? std::optional(ownRow) : std::nullopt;
    if (!row && product(domain) != product(select(shape, otherAxes(std::ssize(shape), axes))))
      return;
    int viewDepth = 0;
    for (OpOperand &operand : op->getOpOperands()) {
      if (isReady(operand.get()))
        continue;
      const nn::Viewed viewed = nn::traceViews(operand.get());
      const auto source = rows.find(viewed.source);
      viewDepth = std::max(viewDepth, viewDepths.lookup(operand.get()));
      if (source == rows.end() || viewDepth > nn::kMaxViewDepth)
        return;
      const Index read = nn::composeOver(
          compose(source->second, viewed.map),
          reduces ? coordinates(std::ssize(domain)) : nn::operandMap(operand), domain);
      if (row && *row != read)
        return;
      row = read;
    }
    const Value result = op->getResult(0);
    rows[result] = isa<nn::ReduceOp>(op) ? coordinates(nn::rankOf(result)) : *row;
    reductionCount += reduces;
    group.ops.insert(op);
    addReaders(result, viewDepth);
  }

  void addReaders(Value value, int viewDepth) {
    viewDepths[value] = viewDepth;
    for (Operation *user : value.getUsers()) {
      if (nn::isPlainView(user))
        addReaders(user->getResult(0), viewDepth + 1);
      else if (isa<nn::ElementwiseOp, nn::ReduceOp, nn::SoftmaxOp>(user))
        candidates.insert(user);
    }
  }

  Shape shape;
  Extents axes;
  llvm::function_ref<bool(Value)> isReady;
  /// The row of the element at d0, d1, ... of a tensor of `shape`.
  Index ownRow;

  FusionGroup group;
  /// For each value of the group, the row whose reductions its element at d0, d1, ... needs.
  DenseMap<Value, Index> rows;
  /// The most views on any path from the anchor to a value.
  DenseMap<Value, int> viewDepths;
  std::set<Operation *, InBlockOrder> candidates;
  int64_t reductionCount = 0;
};

/// A kernel of rows cannot be cut within a row, and a picture's statistics are over rows that span
/// all of it. Apart, the sums can be cut, and the map has a workgroup for more than each row.
bool mayOverfillBinding(Operation *anchor) {
  constexpr int64_t kLongRow = 1 << 16;
  const Shape &shape = nn::shapeOf(anchor->getOperand(0));
  const Extents axes = nn::rowAxesOf(anchor);
  Operation *source = nn::traceViews(anchor->getOperand(0)).source.getDefiningOp();
  return isa<nn::ReduceOp>(anchor) && product(select(shape, axes)).range().high > kLongRow &&
         (axes.size() > 1 || (source && source->hasAttr(nn::kLayoutAttr))) &&
         product(ArrayRef(shape).drop_front(axes[0] == 0 ? 0 : 1)).range().high >
             plan::kMaxBindingBytes / 4;
}

} // namespace

FusionGroup findRowGroup(Operation *anchor, llvm::function_ref<bool(Value)> isReady,
                         int maxBuffers) {
  if (mayOverfillBinding(anchor))
    return {};
  return RowGroupFinder(anchor, isReady).trim(maxBuffers);
}

} // namespace vkmlc
