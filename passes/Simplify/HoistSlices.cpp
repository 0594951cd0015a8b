// A projection that is only sliced, as a decoder's logits are for their last position, is computed
// for the slice alone.

#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_HOISTSLICES
#include "passes/Passes.h.inc"

namespace {

/// A bias, a scale, a cap and their casts.
constexpr int kMaxEpilogueOps = 8;

struct Slice {
  int64_t axis;
  Expr start, count;
};

/// Whether `value` is a matmul with weights, or its epilogue, that has no other reader and whose
/// rows lie along `axis`.
bool isProjection(Value value, int64_t axis, int depth = 0) {
  if (!value.hasOneUse() || depth > kMaxEpilogueOps)
    return false;
  if (auto matmul = value.getDefiningOp<nn::ContractOp>()) {
    const nn::ContractOp::Labels labels = matmul.getLabels();
    return nn::findStoredWeights(matmul.getRhs()) && llvm::count(labels[0], labels[2][axis]) == 1 &&
           !llvm::is_contained(labels[1], labels[2][axis]);
  }
  auto op = value.getDefiningOp<nn::ElementwiseOp>();
  return op && !op->hasAttr(nn::kFailureAttr) && llvm::any_of(op.getInputs(), [&](Value input) {
           return nn::shapeOf(input) == nn::shapeOf(value) && isProjection(input, axis, depth + 1);
         });
}

/// Computes a projection from the rows that `take` gives of each operand.
Value computeRows(const nn::Builder &around, Value value, int64_t axis,
                  llvm::function_ref<Value(nn::Builder &, Value, int64_t)> take) {
  nn::Builder builder = around.at(value.getLoc());
  if (auto matmul = value.getDefiningOp<nn::ContractOp>()) {
    const nn::ContractOp::Labels labels = matmul.getLabels();
    const auto rows = static_cast<int64_t>(labels[0].find(labels[2][axis]));
    return builder.contract(labels, take(builder, matmul.getLhs(), rows), matmul.getRhs());
  }
  auto op = value.getDefiningOp<nn::ElementwiseOp>();
  return builder.redo(op, llvm::map_to_vector(op.getInputs(), [&](Value input) {
                        return isProjection(input, axis) && nn::shapeOf(input) == nn::shapeOf(value)
                                   ? computeRows(builder, input, axis, take)
                                   : take(builder, input, axis);
                      }));
}

/// Whether each operand behind a projection of shape [batch, row, column] has all its rows, or one.
bool hasWholeRows(Value value, const Shape &rows) {
  const Shape own(ArrayRef(nn::shapeOf(value)).drop_back());
  if (own != rows || !isProjection(value, 1))
    return own == rows || product(own) == 1;
  if (auto matmul = value.getDefiningOp<nn::ContractOp>())
    return matmul.getLabels()[0].size() == 3 &&
           matmul.getLabels()[0].substr(0, 2) == matmul.getLabels()[2].substr(0, 2) &&
           matmul.getLabels()[1].size() == 2;
  return llvm::all_of(value.getDefiningOp()->getOperands(),
                      [&](Value input) { return hasWholeRows(input, rows); });
}

/// Rows that data picks, one for each sequence.
Value hoist(nn::Builder &builder, nn::GatherOp gather) {
  auto flat = gather.getSource().getDefiningOp<nn::ReshapeOp>();
  if (!flat || !flat->hasOneUse() || gather.getAxis() != 0 || flat.getType().getRank() != 2 ||
      nn::rankOf(flat.getSource()) != 3)
    return {};
  const Shape &shape = nn::shapeOf(flat.getSource());
  const Shape rows = {shape[0], shape[1]};
  if (flat.getType().getShape()[1] != shape[2] ||
      product(nn::shapeOf(gather.getIndices())) != shape[0] || !isProjection(flat.getSource(), 1) ||
      !hasWholeRows(flat.getSource(), rows))
    return {};
  const Value picked =
      computeRows(builder, flat.getSource(), 1, [&](nn::Builder &at, Value input, int64_t) {
        const Shape &own = nn::shapeOf(input);
        if (own[0] * own[1] != product(rows))
          return input;
        const auto failure = gather->getAttrOfType<StringAttr>(nn::kFailureAttr);
        const Value taken =
            builder.gather(at.reshape(input, {product(rows), own[2]}), gather.getIndices(), 0,
                           failure ? failure.getValue() : "", !gather->hasAttr(nn::kFromStartAttr));
        return at.reshape(taken, {shape[0], 1, own[2]});
      });
  return builder.reshape(picked, gather.getType().getShape());
}

/// The run of its source's `axis` that a view reads, if that is one position or consecutive ones.
std::optional<Slice> findSlice(nn::ViewOp view, int64_t axis) {
  const Shape &shape = view.getType().getShape();
  const Expr position = view.getMap()[axis], start = position.at(Index(shape.size(), 0));
  if (position == start)
    return Slice{axis, start, 1};
  for (auto [coordinate, count] : llvm::zip_equal(coordinates(std::ssize(shape)), shape))
    if (position == coordinate + start)
      return Slice{axis, start, count};
  return std::nullopt;
}

Value hoist(nn::Builder &builder, Operation *op) {
  if (auto gather = dyn_cast<nn::GatherOp>(op))
    return hoist(builder, gather);
  auto view = dyn_cast<nn::ViewOp>(op);
  if (!view || !nn::isPlainView(op) || view.getType().isEmpty())
    return {};
  for (auto [axis, length] : llvm::enumerate(nn::shapeOf(view.getSource()))) {
    const std::optional<Slice> slice = findSlice(view, static_cast<int64_t>(axis));
    if (!slice || slice->count == length || !isProjection(view.getSource(), slice->axis))
      continue;
    // At sizes where the view is empty, its slice may lie anywhere.
    const Expr count = minimum(slice->count, length);
    auto take = [&](nn::Builder &at, Value input, int64_t rows) {
      return nn::shapeOf(input)[rows] == length
                 ? at.slice(input, rows, clamp(slice->start, 0, length - count), count)
                 : input;
    };
    Index map = view.getMap();
    map[axis] = map[axis] - slice->start;
    return builder.view(computeRows(builder, view.getSource(), slice->axis, take),
                        view.getType().getShape(), map);
  }
  return {};
}

struct HoistSlicesPass : impl::HoistSlicesBase<HoistSlicesPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(),
                   [](nn::Builder &builder, Operation *op) { return hoist(builder, op); });
  }
};

} // namespace
} // namespace vkmlc
