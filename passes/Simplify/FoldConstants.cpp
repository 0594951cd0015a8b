#include "dialects/NN/Fold.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_FOLDCONSTANTS
#include "passes/Passes.h.inc"

namespace {

struct FoldConstantsPass : impl::FoldConstantsBase<FoldConstantsPass> {
  void runOnOperation() override { rewriteInOrder(getOperation(), nn::foldToKnownValue); }
};

} // namespace
} // namespace vkmlc
