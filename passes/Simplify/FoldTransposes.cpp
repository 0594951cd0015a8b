#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_FOLDTRANSPOSES
#include "passes/Passes.h.inc"

namespace {

/// contract(transpose(a), b) reads `a` where it lies, under labels in another order.
Value foldIntoOperands(nn::Builder &builder, nn::ContractOp op) {
  nn::ContractOp::Labels labels = op.getLabels();
  std::array<Value, 2> operands = {op.getLhs(), op.getRhs()};
  for (auto [list, operand] : llvm::zip(labels, operands)) {
    while (auto transpose = operand.getDefiningOp<nn::TransposeOp>()) {
      list = select(list, invertPermutation(transpose.getPermutation()));
      operand = transpose.getSource();
    }
  }
  if (llvm::equal(operands, op.getOperands()))
    return {};
  return builder.contract(labels, operands[0], operands[1]);
}

/// transpose(contract(a, b)) lists the result's labels in the new order.
Value foldIntoResult(nn::Builder &builder, nn::TransposeOp op) {
  auto contract = op.getSource().getDefiningOp<nn::ContractOp>();
  if (!contract || !contract->hasOneUse())
    return {};
  nn::ContractOp::Labels labels = contract.getLabels();
  labels[2] = select(labels[2], op.getPermutation());
  return builder.at(FusedLoc::get(op.getContext(), {contract.getLoc(), op.getLoc()}))
      .contract(labels, contract.getLhs(), contract.getRhs());
}

struct FoldTransposesPass : impl::FoldTransposesBase<FoldTransposesPass> {
  void runOnOperation() override {
    rewriteInOrder(getOperation(), [](nn::Builder &builder, Operation *op) {
      if (auto contract = dyn_cast<nn::ContractOp>(op))
        return foldIntoOperands(builder, contract);
      auto transpose = dyn_cast<nn::TransposeOp>(op);
      return transpose ? foldIntoResult(builder, transpose) : Value();
    });
  }
};

} // namespace
} // namespace vkmlc
