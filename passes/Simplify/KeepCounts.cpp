// A count that the host never sees lets an app record the whole run. The host then plans for the
// most that each size can be, and kernels work out the actual sizes themselves.

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/Plan/Plan.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_KEEPCOUNTS
#include "passes/Passes.h.inc"

namespace {

/// The pack's buffer for them has 256 bytes.
constexpr size_t kMaxCounts = 64;

/// The host cannot cut work whose size it does not know, so each tensor must fit one binding.
bool alwaysFits(Value value) {
  while (nn::isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  const int64_t elementBytes =
      plan::packingOf(plan::Space::Arena, nn::elementTypeOf(value), false).bytesPerElement;
  return findBound(product(nn::shapeOf(value)) * elementBytes).value_or(INT64_MAX) <=
         plan::kMaxBindingBytes - plan::kBufferAlignment;
}

bool canRunWithout(Operation &op, ArrayRef<Expr> counts) {
  if (auto check = dyn_cast<nn::CheckOp>(op))
    return llvm::none_of(check.getGuards().getAsRange<nn::GuardAttr>(), [&](nn::GuardAttr guard) {
      return dependsOnAny(guard.getHolds(), counts);
    });
  return llvm::all_of(op.getOperands(), alwaysFits) && llvm::all_of(op.getResults(), alwaysFits) &&
         llvm::all_of(op.getResults(),
                      [](Value view) { return findBound(product(nn::shapeOf(view))).has_value(); });
}

struct KeepCountsPass : impl::KeepCountsBase<KeepCountsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.getOps<nn::ReadbackOp>().empty() ||
        llvm::any_of(function.front(), llvm::IsaPred<nn::IfOp, nn::LoopOp>))
      return;
    eraseUnusedOps(function);
    Shape counts;
    for (Operation &op : function.front()) {
      if (auto readback = dyn_cast<nn::ReadbackOp>(op)) {
        if (!readback.getIsCount())
          return;
        counts.append(readback.getSymbols());
      }
      if (!counts.empty() && !canRunWithout(op, counts))
        return;
    }
    for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
      if (function.getResultAttr(number, nn::kFeedsAttr) &&
          dependsOnAny(product(cast<nn::TensorType>(type).getShape()), counts))
        return;
    if (counts.size() <= kMaxCounts)
      function->setAttr(nn::kCountsAttr, nn::ExprsAttr::get(&getContext(), counts));
  }
};

} // namespace
} // namespace vkmlc
