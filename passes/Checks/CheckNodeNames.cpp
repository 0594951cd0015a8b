#include "dialects/NN/Locations.h"
#include "dialects/NN/Names.h"
#include "passes/Passes.h"
#include "passes/Refusals.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_CHECKNODENAMES
#include "passes/Passes.h.inc"

namespace {

/// It runs before simplification, after which a node that the user may name can be gone.
struct CheckNodeNamesPass : impl::CheckNodeNamesBase<CheckNodeNamesPass> {
  using CheckNodeNamesBase::CheckNodeNamesBase;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    for (const std::string &pattern : patterns)
      if (nn::findNodes(getOperation(), pattern).empty()) {
        emitRefusal(getOperation().getLoc(),
                    "no node that computes anything matches " + quote(pattern),
                    "`vkpack bench --profile` lists the nodes of each kernel");
        return signalPassFailure();
      }
  }
};

} // namespace
} // namespace vkmlc
