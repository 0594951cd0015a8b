#include "dialects/NN/Access.h"
#include "passes/Fusion/FusionGroups.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_FUSE
#include "passes/Passes.h.inc"

namespace {

/// Clones what computes `value` into the kernel, back to the kernel's inputs.
Value cloneInto(OpBuilder &body, IRMapping &mapping, Value value) {
  if (const Value known = mapping.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  for (const Value operand : op->getOperands())
    cloneInto(body, mapping, operand);
  return body.clone(*op, mapping)->getResult(0);
}

/// Rebuilds a block at its end, one kernel after another.
class KernelWriter {
public:
  explicit KernelWriter(Block &block) : terminator(block.getTerminator()) {}

  void write(const FusionGroup &group, bool sharesArena) {
    const SmallVector<Value> inputs = group.findInputs().takeVector();
    SmallVector<Value> outputs = group.findOutputs();
    moveProducers(inputs);
    OpBuilder builder(terminator);
    const Location location =
        builder.getFusedLoc(llvm::map_to_vector(group.ops, [](auto *op) { return op->getLoc(); }));
    auto fused = builder.create<nn::FusedOp>(location, ValueRange(outputs).getTypes(), inputs);
    if (sharesArena)
      fused->setAttr(nn::kSharesArenaAttr, builder.getUnitAttr());
    moved.insert(fused);

    Block *body = builder.createBlock(&fused.getRegion());
    IRMapping mapping;
    for (const Value input : inputs)
      mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
    builder.create<nn::YieldOp>(location, llvm::map_to_vector(outputs, [&](Value output) {
                                  return cloneInto(builder, mapping, output);
                                }));
    for (auto [output, result] : llvm::zip_equal(outputs, fused.getResults()))
      output.replaceAllUsesWith(result);
  }

  /// Moves the constants, concats and rearrangements behind `values` after the last kernel.
  void moveProducers(ValueRange values) {
    for (const Value value : values) {
      if (Operation *op = value.getDefiningOp(); op && moved.insert(op).second) {
        moveProducers(op->getOperands());
        op->moveBefore(terminator);
      }
    }
  }

private:
  Operation *terminator;
  DenseSet<Operation *> moved;
};

struct FusePass : impl::FuseBase<FusePass> {
  using FuseBase::FuseBase;

  void runOnOperation() override {
    eraseUnusedOps(getOperation());
    Block &block = getOperation().front();
    const std::vector<FusionGroup> attentions = splitKeys(formAttentionGroups(block, maxBuffers));
    eraseUnusedOps(getOperation());
    std::vector<FusionGroup> groups =
        findFusionGroups(block, attentions, maxBuffers, depthwisePixels);
    joinMatvecs(groups, maxMatvecBuffers);
    KernelWriter writer(block);
    for (const FusionGroup &group : groups)
      writer.write(group, /*sharesArena=*/group.queries && group.countBindings(false) > maxBuffers);
    writer.moveProducers(block.getTerminator()->getOperands());
    eraseUnusedOps(getOperation());
  }
};

} // namespace
} // namespace vkmlc
