#include "passes/Rewrite.h"

#include "dialects/Support/Cancellation.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace vkmlc {

void rewriteInOrder(func::FuncOp function, Rewrite rewrite) {
  eraseUnusedOps(function);
  for (Operation &op : llvm::make_early_inc_range(function.front().without_terminator())) {
    throwIfCancelled();
    OpBuilder ops(&op);
    nn::Builder builder(ops, op.getLoc());
    const Value replacement = rewrite(builder, &op);
    if (!replacement)
      continue;
    op.getResult(0).replaceAllUsesWith(replacement);
    llvm::SetVector<Operation *> unused;
    for (unused.insert(&op); !unused.empty();) {
      Operation *next = unused.pop_back_val();
      const SmallVector<Value> operands(next->getOperands());
      next->erase();
      for (const Value operand : operands)
        if (Operation *producer = operand.getDefiningOp(); producer && producer->use_empty())
          unused.insert(producer);
    }
  }
  eraseUnusedOps(function);
}

/// A branch or a loop whose results nobody reads may still set a symbol, and so stays.
static void eraseUnusedOpsIn(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isa<nn::IfOp, nn::LoopOp>(op))
      for (Region &region : op.getRegions())
        eraseUnusedOpsIn(region.front());
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

void eraseUnusedOps(func::FuncOp function) { eraseUnusedOpsIn(function.front()); }

int64_t countAtoms(ArrayRef<Expr> index) {
  int64_t count = 0;
  for (const Expr &position : index)
    for (const Term &term : position.getTerms())
      for (const auto &atom : term.factors)
        count += 1 + countAtoms(atom->lhs) + countAtoms(atom->rhs);
  return count;
}

std::optional<WithConstant> matchWithConstant(Value result, Function function) {
  auto op = result.getDefiningOp<nn::ElementwiseOp>();
  if (!op || op.getFunction() != function || !isFloat(nn::elementTypeOf(result)))
    return std::nullopt;
  for (const int side : {0, 1}) {
    const Value value = op.getInputs()[side], constant = op.getInputs()[1 - side];
    if (constant.getDefiningOp<nn::ConstantOp>() && value.getType() == result.getType())
      return WithConstant{value, constant};
  }
  return std::nullopt;
}

} // namespace vkmlc
