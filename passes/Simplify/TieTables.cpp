// A language model's table of embeddings is often the weights of its last matmul too, but exporters
// and folding leave two copies, one of them transposed. A gather reads few rows, so it can take
// them from the matmul's weights in whatever layout those get.

#include "dialects/NN/Decoding.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_TIETABLES
#include "passes/Passes.h.inc"

namespace {

/// `axes` are those of `weights` along which the table's rows and columns run.
bool holdsTable(const nn::HostTensor &weights, const nn::HostTensor &table, const Extents &axes) {
  if (weights.getType() != table.getType() ||
      select(weights.getExtents(), axes) != table.getExtents())
    return false;
  const Extents strides = select(Extents{weights.getExtents()[1], 1}, axes);
  const int64_t columnCount = table.getExtents()[1];
  for (int64_t row = 0; row < table.getExtents()[0]; ++row)
    for (int64_t column = 0; column < columnCount; ++column)
      if (std::memcmp(table.element(row * columnCount + column),
                      weights.element(row * strides[0] + column * strides[1]),
                      table.getElementBytes()) != 0)
        return false;
  return true;
}

void tie(nn::ConstantOp table, ArrayRef<nn::ConstantOp> candidates) {
  const nn::HostTensor rows = *nn::HostTensor::of(table);
  for (nn::ConstantOp weights : candidates) {
    for (const Extents &axes : {Extents{0, 1}, Extents{1, 0}}) {
      if (!holdsTable(*nn::HostTensor::of(weights), rows, axes))
        continue;
      if (table->isBeforeInBlock(weights))
        weights->moveBefore(table);
      OpBuilder ops(table);
      table->replaceAllUsesWith(
          ValueRange(nn::Builder(ops, table.getLoc()).transpose(weights, axes)));
      return;
    }
  }
}

struct TieTablesPass : impl::TieTablesBase<TieTablesPass> {
  void runOnOperation() override {
    llvm::SmallSetVector<nn::ConstantOp, 4> tables, weights;
    auto note = [](auto &list, Value value) {
      if (const nn::ConstantOp stored = nn::findStoredWeights(value);
          stored && nn::rankOf(value) == 2 && !nn::isSplatConstant(stored->getResult(0)))
        list.insert(stored);
    };
    for (auto matmul : getOperation().getOps<nn::ContractOp>())
      note(weights, matmul.getRhs());
    for (auto gather : getOperation().getOps<nn::GatherOp>())
      note(tables, gather.getSource());
    for (const nn::ConstantOp table : tables)
      if (!weights.contains(table))
        tie(table, weights.getArrayRef());
    eraseUnusedOps(getOperation());
  }
};

} // namespace
} // namespace vkmlc
