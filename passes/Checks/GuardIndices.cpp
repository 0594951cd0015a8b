#include "dialects/NN/Access.h"
#include "passes/Checks/Guards.h"
#include "passes/Passes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_GUARDINDICES
#include "passes/Passes.h.inc"

namespace {

/// The source's axes but for those at either end that the result has too.
Shape findRegroupedAxes(nn::ReshapeOp op) {
  ArrayRef<Expr> from = nn::shapeOf(op.getSource()), to = op.getType().getShape();
  for (; !from.empty() && !to.empty() && from.front() == to.front(); to = to.drop_front())
    from = from.drop_front();
  for (; !from.empty() && !to.empty() && from.back() == to.back(); to = to.drop_back())
    from = from.drop_back();
  return Shape(from);
}

void guardIndices(Operation *op, Guards &guards) {
  auto require = [&](const Shape &shape, int64_t wordsPerElement) {
    guards.require(op, kMaxExtent - product(shape) * wordsPerElement,
                   "its " + toString(shape) + " elements are more than a kernel can index");
  };
  if (const std::optional<nn::Reduction> reduction = nn::reductionOf(op))
    require(reduction->extents, 1);
  // Scores of attention are never stored, and no single index runs through them.
  if (isa<nn::FusedOp, nn::ConcatOp>(op))
    for (const Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      require(nn::shapeOf(value), info(nn::elementTypeOf(value)).byteCount > 4 ? 2 : 1);
  else if (auto reshape = dyn_cast<nn::ReshapeOp>(op))
    require(findRegroupedAxes(reshape), 1);
}

/// A pack has one set of guards for its inputs, so a segment gets those of its copies in all plans.
struct GuardIndicesPass : impl::GuardIndicesBase<GuardIndicesPass> {
  void runOnOperation() override {
    llvm::MapVector<StringRef, SmallVector<func::FuncOp>> copiesByName;
    getOperation().walk(
        [&](func::FuncOp function) { copiesByName[function.getName()].push_back(function); });
    for (const auto &copies : llvm::make_second_range(copiesByName)) {
      Guards guards;
      for (func::FuncOp copy : copies)
        copy.walk([&](Operation *op) { guardIndices(op, guards); });
      if (guards.hasRefused())
        return signalPassFailure();
      for (const func::FuncOp copy : copies)
        guards.addTo(copy);
    }
  }
};

} // namespace
} // namespace vkmlc
