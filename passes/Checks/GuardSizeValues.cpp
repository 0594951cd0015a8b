#include "passes/Checks/Guards.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_GUARDSIZEVALUES
#include "passes/Passes.h.inc"

namespace {

struct GuardSizeValuesPass : impl::GuardSizeValuesBase<GuardSizeValuesPass> {
  void runOnOperation() override {
    Guards guards;
    for (auto op : getOperation().getOps<nn::SizesOp>())
      for (const Expr &size : op.getValues())
        for (const int sign : {1, -1})
          if (!size.isConstant())
            guards.require(op, kMaxExtent - size * sign,
                           "its value " + size.plain() + ", made from sizes, must fit 32 bits");
    if (guards.hasRefused())
      return signalPassFailure();
    guards.addTo(getOperation());
  }
};

} // namespace
} // namespace vkmlc
