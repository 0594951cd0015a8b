#include "compiler/Pipeline.h"

#include "compiler/DeviceSupport.h"
#include "passes/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace vkmlc {

template <typename Op, typename... Passes>
static void run(Op op, Passes... passes) {
  std::string log;
  const ScopedDiagnosticHandler handler(op.getContext(), [&](Diagnostic &diagnostic) {
    llvm::raw_string_ostream(log) << diagnostic.getLocation() << ": " << diagnostic << '\n';
  });
  auto manager = PassManager::on<Op>(op.getContext());
  (manager.addPass(std::move(passes)), ...);
  if (failed(manager.run(op)))
    throw InternalError("a pass or a verifier failed: " + log);
}

static void compileSegment(func::FuncOp function, Stage stage) {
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
  run(function, createBuildPlan(), createPlanArena());
}

void runPipeline(ModuleOp module, Stage stage) {
  if (stage < Stage::Simplify)
    return;
  run(module, createSplitSegments());
  for (const func::FuncOp segment : segmentsOf(module))
    compileSegment(segment, stage);
  if (stage < Stage::Plan)
    return;
  run(module, createPlaceWeights());
  for (const func::FuncOp segment : segmentsOf(module))
    run(segment, createPlaceBarriers(), createVerifyPlan());
}

SmallVector<func::FuncOp> segmentsOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.getName() != plan::kStepsName;
  });
}

} // namespace vkmlc
