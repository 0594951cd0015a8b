#include "dialects/NN/Locations.h"
#include "passes/Passes.h"
#include "passes/Refusals.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_CHECKFUNCTIONS
#include "passes/Passes.h.inc"

namespace {

/// It runs after folding, since the evaluator has every function for every type.
struct CheckFunctionsPass : impl::CheckFunctionsBase<CheckFunctionsPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    llvm::StringSet<> refusedNodes;
    for (auto op : getOperation().getOps<nn::ElementwiseOp>()) {
      const ElementType type = nn::elementTypeOf(op.getInputs().back());
      if (runsOnDevice(op.getFunction(), type))
        continue;
      signalPassFailure();
      if (const std::string node = describeFirstNode(op.getLoc()); refusedNodes.insert(node).second)
        emitRefusal(op.getLoc(),
                    node + ": " + info(op.getFunction()).name + " of " + info(type).name +
                        " is not supported on the device",
                    "cast its operand to float32 in the model");
    }
  }
};

} // namespace
} // namespace vkmlc
