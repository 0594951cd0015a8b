#include "passes/Nesting.h"

#include "dialects/Plan/Plan.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace vkmlc {
namespace {

using Names = SmallVector<StringRef>;

Names targetsOf(ModuleOp plan) {
  const auto names = plan->getAttrOfType<ArrayAttr>(nn::kTargetsAttr);
  return names ? Names(names.getAsValueRange<StringAttr>()) : Names();
}

void setTargets(ModuleOp plan, Names names) {
  llvm::sort(names);
  plan->setAttr(nn::kTargetsAttr, Builder(plan).getStrArrayAttr(names));
}

SmallVector<ModuleOp> plansIn(ModuleOp all) {
  return SmallVector<ModuleOp>(all.getOps<ModuleOp>());
}

void mergeEqualPlans(ModuleOp all) {
  SmallVector<ModuleOp> distinct;
  for (ModuleOp plan : plansIn(all)) {
    const auto *equal = llvm::find_if(distinct, [&](ModuleOp other) {
      return OperationEquivalence::isRegionEquivalentTo(
          &plan.getBodyRegion(), &other.getBodyRegion(), OperationEquivalence::Flags::None);
    });
    if (equal == distinct.end()) {
      distinct.push_back(plan);
      continue;
    }
    Names names = targetsOf(*equal);
    names.append(targetsOf(plan));
    setTargets(*equal, names);
    plan.erase();
  }
}

/// MLIR's own nesting would also run on the steps, and has one pipeline for all modules.
template <typename Derived>
class NestingPass : public PassWrapper<Derived, OperationPass<ModuleOp>> {
public:
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<nn::NNDialect, plan::PlanDialect>();
  }

protected:
  LogicalResult runOnSegments(OpPassManager &pipeline, ModuleOp plan) {
    return success(llvm::all_of(segmentsOf(plan), [&](func::FuncOp segment) {
      return succeeded(this->runPipeline(pipeline, segment));
    }));
  }
};

struct ForEachSegmentPass : NestingPass<ForEachSegmentPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForEachSegmentPass)
  StringRef getName() const override { return "ForEachSegment"; }
  StringRef getArgument() const override { return "for-each-segment"; }

  void runOnOperation() override {
    SmallVector<ModuleOp> plans = plansIn(getOperation());
    plans.push_back(getOperation());
    for (const ModuleOp plan : plans)
      if (failed(runOnSegments(pipeline, plan)))
        return signalPassFailure();
  }

  OpPassManager pipeline{func::FuncOp::getOperationName()};
};

struct ForEachTargetPass : NestingPass<ForEachTargetPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForEachTargetPass)
  StringRef getName() const override { return "ForEachTarget"; }
  StringRef getArgument() const override { return "for-each-target"; }

  /// The passes of some targets.
  struct Group {
    OpPassManager pipeline;
    std::string text;
    SmallVector<std::string> targets;
  };

  void add(const std::string &target, OpPassManager pipeline) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    pipeline.printAsTextualPipeline(stream);
    auto group = std::ranges::find(groups, text, &Group::text);
    if (group == groups.end())
      group = groups.insert(group, {std::move(pipeline), text});
    group->targets.push_back(target);
  }

  void runOnOperation() override {
    ModuleOp all = getOperation();
    if (plansIn(all).empty())
      nestFunctions(all);
    for (const ModuleOp shared : plansIn(all))
      for (const auto [group, plan] : split(shared))
        if (failed(runOnSegments(group->pipeline, plan)))
          return signalPassFailure();
    mergeEqualPlans(all);
  }

private:
  void nestFunctions(ModuleOp all) const {
    ModuleOp plan = ModuleOp::create(all.getLoc());
    plan.getBodyRegion().takeBody(all.getBodyRegion());
    all.getBodyRegion().emplaceBlock().push_back(plan);
    Names names;
    for (const Group &group : groups)
      llvm::append_range(names, group.targets);
    setTargets(plan, names);
  }

  /// Gives each group that has targets in `shared` a copy of its own.
  SmallVector<std::pair<Group *, ModuleOp>> split(ModuleOp shared) {
    SmallVector<std::pair<Group *, ModuleOp>> parts;
    const Names sharing = targetsOf(shared);
    for (Group &group : groups) {
      const Names own = llvm::filter_to_vector(
          sharing, [&](StringRef name) { return llvm::is_contained(group.targets, name); });
      if (own.empty())
        continue;
      const ModuleOp plan = parts.empty() ? shared : shared.clone();
      if (plan != shared)
        getOperation().push_back(plan);
      setTargets(plan, own);
      parts.emplace_back(&group, plan);
    }
    return parts;
  }

  std::vector<Group> groups;
};

} // namespace

SmallVector<func::FuncOp> segmentsOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.getName() != plan::kStepsName && !plan::isLoadPlan(function);
  });
}

ModuleOp planOf(ModuleOp all, StringRef target) {
  for (const ModuleOp plan : plansIn(all))
    if (llvm::is_contained(targetsOf(plan), target))
      return plan;
  return all;
}

std::unique_ptr<Pass> forEachSegment(function_ref<void(OpPassManager &)> add) {
  auto pass = std::make_unique<ForEachSegmentPass>();
  add(pass->pipeline);
  return pass;
}

std::unique_ptr<Pass> forEachTarget(ArrayRef<PlanOptions> targets,
                                    function_ref<void(OpPassManager &, const PlanOptions &)> add) {
  auto pass = std::make_unique<ForEachTargetPass>();
  // The most general plan comes first, so that the weights lie in its order whatever the others
  // are.
  for (const PlanOptions &target : llvm::reverse(targets)) {
    OpPassManager pipeline(func::FuncOp::getOperationName());
    add(pipeline, target);
    pass->add(target.target, std::move(pipeline));
  }
  return pass;
}

} // namespace vkmlc
