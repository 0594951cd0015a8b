#include "dialects/NN/Fp16Nodes.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace vkmlc::nn {

Location inFp16(Location node) {
  MLIRContext *context = node.getContext();
  return FusedLoc::get(context, {node}, TypeAttr::get(Float16Type::get(context)));
}

bool isInFp16(Location location) {
  const auto fused = dyn_cast<FusedLoc>(location);
  return fused && (fused.getMetadata() || llvm::all_of(fused.getLocations(), isInFp16));
}

bool hasFp16Nodes(Operation *root) {
  auto find = [](Operation *op) {
    return isInFp16(op->getLoc()) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk(find).wasInterrupted();
}

} // namespace vkmlc::nn
