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

Value computeSlice(const nn::Builder &around, Value value, const Slice &slice) {
  nn::Builder builder = around.at(value.getLoc());
  if (auto matmul = value.getDefiningOp<nn::ContractOp>()) {
    const nn::ContractOp::Labels labels = matmul.getLabels();
    const auto rows = static_cast<int64_t>(labels[0].find(labels[2][slice.axis]));
    return builder.contract(labels, builder.slice(matmul.getLhs(), rows, slice.start, slice.count),
                            matmul.getRhs());
  }
  auto op = value.getDefiningOp<nn::ElementwiseOp>();
  return builder.redo(op, llvm::map_to_vector(op.getInputs(), [&](Value input) {
                        if (nn::shapeOf(input)[slice.axis] == 1)
                          return input;
                        return isProjection(input, slice.axis)
                                   ? computeSlice(builder, input, slice)
                                   : builder.slice(input, slice.axis, slice.start, slice.count);
                      }));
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
  auto view = dyn_cast<nn::ViewOp>(op);
  if (!view || !nn::isPlainView(op) || view.getType().isEmpty())
    return {};
  for (auto [axis, length] : llvm::enumerate(nn::shapeOf(view.getSource()))) {
    const std::optional<Slice> slice = findSlice(view, static_cast<int64_t>(axis));
    if (!slice || slice->count == length || !isProjection(view.getSource(), slice->axis))
      continue;
    // At sizes where the view is empty, its slice may lie anywhere.
    const Expr count = minimum(slice->count, length);
    const Slice inside{slice->axis, clamp(slice->start, 0, length - count), count};
    Index map = view.getMap();
    map[axis] = map[axis] - slice->start;
    return builder.view(computeSlice(builder, view.getSource(), inside), view.getType().getShape(),
                        map);
  }
  return {};
}

struct HoistSlicesPass : impl::HoistSlicesBase<HoistSlicesPass> {
  void runOnOperation() override { rewriteInOrder(getOperation(), hoist); }
};

} // namespace
} // namespace vkmlc
