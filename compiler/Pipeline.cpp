#include "compiler/Pipeline.h"

#include "compiler/DeviceSupport.h"
#include "passes/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace vkmlc {

template <typename... Passes>
static void run(func::FuncOp function, Passes... passes) {
  std::string log;
  const ScopedDiagnosticHandler handler(function.getContext(), [&](Diagnostic &diagnostic) {
    llvm::raw_string_ostream(log) << diagnostic.getLocation() << ": " << diagnostic << '\n';
  });
  auto manager = PassManager::on<func::FuncOp>(function.getContext());
  (manager.addPass(std::move(passes)), ...);
  if (failed(manager.run(function)))
    throw InternalError("a pass or a verifier failed: " + log);
}

void runPipeline(func::FuncOp function, Stage stage) {
  if (stage < Stage::Simplify)
    return;
  // Broadcasts and transposes go first, or folding would store them.
  run(function, createInferShapes(), createSimplifyViews(), createEliminateBroadcasts(),
      createFoldTransposes(), createFoldConstants(), createSimplifyViews(), createFoldBatchNorm(),
      createSimplifyAttention(), createMergeProducts(), createSinkRearrangements());
  if (stage < Stage::Fuse)
    return;
  run(function, createPackOutputs(), createInsertCopies());
  checkDeviceSupport(function);
  run(function, createChooseLayouts(), createFuse());
  checkIndexRanges(function);
  if (stage < Stage::Plan)
    return;
  run(function, createBuildPlan(), createPlanArena(), createPlaceWeights(), createPlaceBarriers(),
      createVerifyPlan());
}

} // namespace vkmlc
