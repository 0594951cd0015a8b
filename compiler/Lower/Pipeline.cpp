#include "compiler/Lower/Pipeline.h"

#include "compiler/Lower/DeviceSupport.h"
#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Locations.h"
#include "dialects/Support/Cancellation.h"
#include "passes/Passes.h"

#include "mlir/IR/Action.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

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
  // MLIR is built without exceptions, so one must not unwind through its pass manager.
  std::exception_ptr thrown;
  op.getContext()->registerActionHandler([&](function_ref<void()> pass, const tracing::Action &) {
    try {
      throwIfCancelled();
      if (!thrown)
        pass();
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  const LogicalResult result = manager.run(op);
  op.getContext()->registerActionHandler(nullptr);
  if (thrown)
    std::rethrow_exception(thrown);
  if (failed(result))
    throw InternalError("a pass or a verifier failed: " + log);
}

static std::vector<std::string> findNodes(ModuleOp module, ArrayRef<std::string> patterns) {
  std::set<std::string> names;
  if (!patterns.empty())
    module.walk([&](Operation *op) {
      for (const nn::NodeName &node : nn::nodesAt(op->getLoc()))
        names.insert(node.name);
    });
  std::vector<std::string> found;
  for (const std::string &pattern : patterns) {
    const auto parts = llvm::map_range(llvm::split(pattern, '*'), llvm::Regex::escape);
    const llvm::Regex regex("^" + llvm::join(llvm::to_vector(parts), ".*") + "$");
    const size_t before = found.size();
    llvm::copy_if(names, std::back_inserter(found),
                  [&](const std::string &name) { return regex.match(name); });
    if (found.size() == before)
      throw Refusal("no node that computes anything matches " + quote(pattern),
                    "`vkpack bench --profile` lists the nodes of each kernel");
  }
  return found;
}

/// What all targets have in common.
static void prepareSegment(func::FuncOp function, const CompileOptions &options,
                           ArrayRef<std::string> keptNodes) {
  // Broadcasts and transposes go first, or folding would store them.
  run(function, createInferShapes(), createSimplifyViews(), createEliminateBroadcasts(),
      createFoldTransposes(), createFoldConstants(), createSimplifyViews(), createUseInt8Matmuls(),
      createFoldBatchNorm(), createSimplifyAttention(), createMergeMatmuls(),
      createSinkRearrangements());
  if (options.stage < Stage::Fuse)
    return;
  checkSizesAsData(function);
  run(function, createPackOutputs(), createInsertCopies());
  checkDeviceSupport(function);
  if (options.precision == Precision::Float16)
    run(function, createChoosePrecision({llvm::to_vector(keptNodes)}));
  run(function, createChooseLayouts());
}

static void planSegment(func::FuncOp function, Stage stage) {
  run(function, createFuse());
  checkIndexRanges(function);
  if (stage >= Stage::Plan)
    run(function, createBuildPlan(), createOverlapDispatches(), createPlanArena());
}

/// Winograd's transforms are known to pay only on a CPU. Null if they would change nothing.
static OwningOpRef<ModuleOp> specialiseForCpu(ModuleOp general) {
  auto has = [](ModuleOp module, auto isWanted) {
    return module
        .walk([&](Operation *op) {
          return isWanted(op) ? WalkResult::interrupt() : WalkResult::advance();
        })
        .wasInterrupted();
  };
  if (!has(general, llvm::IsaPred<nn::ConvOp>))
    return nullptr;
  OwningOpRef<ModuleOp> special = general.clone();
  for (const func::FuncOp segment : segmentsOf(*special))
    run(segment, createUseWinograd());
  return has(*special, llvm::IsaPred<nn::TransformOp>) ? std::move(special) : nullptr;
}

void splitSegments(ModuleOp imported) { run(imported, createSplitSegments()); }

static Location locateLargestTensor(ModuleOp module) {
  Location found = module.getLoc();
  int64_t largest = 0;
  module.walk([&](nn::Primitive op) {
    const int64_t count = SampleSizes()(product(nn::shapeOf(op->getResult(0))));
    if (count > largest) {
      largest = count;
      found = op.getLoc();
    }
  });
  return found;
}

static void lower(Plans &plans, ModuleOp general, const CompileOptions &options) {
  const std::vector<std::string> keptNodes = findNodes(general, options.float32Nodes);
  run(segmentsOf(general)[0], createKeepCounts());
  splitSegments(general);
  for (const func::FuncOp segment : segmentsOf(general))
    prepareSegment(segment, options, keptNodes);
  if (options.stage < Stage::Fuse)
    return;
  run(general, createMarkExact());

  if (plans.byFamily.contains(ScheduleFamily::Cpu))
    if (OwningOpRef<ModuleOp> special = specialiseForCpu(general)) {
      plans.all->push_back(plans.byFamily[ScheduleFamily::Cpu] = special.release());
      if (plans.byFamily.size() == 1)
        general.erase();
    }
  SmallVector<func::FuncOp> segments;
  for (const ModuleOp module : plans.all->getOps<ModuleOp>())
    segments.append(segmentsOf(module));
  for (const func::FuncOp segment : segments)
    planSegment(segment, options.stage);
  if (options.stage < Stage::Plan)
    return;
  run(*plans.all, createPlaceWeights());
  for (const func::FuncOp segment : segments)
    run(segment, createPlaceBarriers(), createVerifyPlan());
}

Plans runPipeline(OwningOpRef<ModuleOp> imported, const CompileOptions &options,
                  ArrayRef<Target> targets) {
  Plans plans{.all = ModuleOp::create(imported->getLoc())};
  const ModuleOp general = imported.release();
  plans.all->push_back(general);
  for (const Target &target : targets)
    plans.byFamily[target.family] = general;
  try {
    if (options.stage >= Stage::Simplify)
      lower(plans, general, options);
  } catch (const std::overflow_error &error) {
    throw Refusal(describeFirstNode(locateLargestTensor(*plans.all)) + ": " + error.what(),
                  "use smaller inputs");
  }
  return plans;
}

SmallVector<func::FuncOp> segmentsOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.getName() != plan::kStepsName;
  });
}

} // namespace vkmlc
