#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLACEBARRIERS
#include "passes/Passes.h.inc"

namespace {

/// A dispatch counts as touching the whole of each buffer that it binds. Two that fill different
/// parts of a concat are thus kept apart, as Vulkan's synchronisation validation expects.
struct PlaceBarriersPass : impl::PlaceBarriersBase<PlaceBarriersPass> {
  void runOnOperation() override {
    SmallVector<plan::Window> beingRead, beingWritten;
    auto touches = [](ValueRange buffers, ArrayRef<plan::Window> windows) {
      return llvm::any_of(buffers, [&](Value buffer) {
        const plan::Window own = plan::windowOf(buffer);
        return llvm::any_of(windows, [&](auto &window) { return window.overlaps(own); });
      });
    };
    for (auto dispatch : getOperation().getOps<plan::DispatchOp>()) {
      if (touches(dispatch.getOperands(), beingWritten) ||
          touches(dispatch.getWrites(), beingRead)) {
        OpBuilder(dispatch).create<plan::BarrierOp>(dispatch.getLoc());
        beingRead.clear();
        beingWritten.clear();
      }
      llvm::append_range(beingRead, llvm::map_range(dispatch.getReads(), plan::windowOf));
      llvm::append_range(beingWritten, llvm::map_range(dispatch.getWrites(), plan::windowOf));
    }
  }
};

} // namespace
} // namespace vkmlc
