// How many storage buffers a group's kernel will bind, once the plan has placed its tensors.

#include "dialects/NN/Access.h"
#include "dialects/Plan/Plan.h"
#include "passes/Fusion/FusionGroups.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace vkmlc {

static bool isComputedIntoOutput(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) || ((nn::isRearrangement(user) || isa<nn::ConcatOp>(user)) &&
                                         isComputedIntoOutput(user->getResult(0)));
  });
}

int64_t FusionGroup::countBindings(bool sharesArena) const {
  int64_t count = std::ssize(findOutputs()), sharedWeightBytes = 0;
  bool readsSharedWeights = false, readsSharedArena = false;
  for (const Value input : findInputs()) {
    const bool isWeight = input.getDefiningOp<nn::ConstantOp>() != nullptr;
    if (isWeight && !plan::needsOwnBinding(nn::typeOf(input))) {
      readsSharedWeights = true;
      sharedWeightBytes += plan::denseBytes(nn::typeOf(input)).constantPart();
    } else if (sharesArena && !isWeight && !isa<BlockArgument>(input) &&
               !isComputedIntoOutput(input)) {
      readsSharedArena = true;
    } else {
      ++count;
    }
  }
  if (sharedWeightBytes > 2 * plan::kMaxSharedWeightBytes)
    return INT64_MAX;
  return count + readsSharedWeights + readsSharedArena;
}

} // namespace vkmlc
