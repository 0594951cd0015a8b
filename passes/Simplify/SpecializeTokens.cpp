// A decoder spends most runs on one token. With that known, its matmuls are matvecs, which can take
// in the work around them, and its attention has one query. The weights have their layouts by now,
// so both segments share them.

#include "dialects/Plan/Plan.h"
#include "passes/Nesting.h"
#include "passes/Passes.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_SPECIALIZETOKENS
#include "passes/Passes.h.inc"

namespace {

Expr withOnes(Expr expr, ArrayRef<Expr> symbols) {
  for (const Expr &symbol : symbols)
    expr = expr.replace(symbol, 1);
  return expr;
}

bool decodesTokens(func::FuncOp segment, ArrayRef<Expr> symbols) {
  const auto guards = segment->getAttrOfType<ArrayAttr>(nn::kGuardsAttr);
  auto mayHold = [&](nn::GuardAttr guard) {
    return withOnes(guard.getHolds(), symbols).range().high >= 0;
  };
  auto appends = [](Operation &op) { return isa<nn::AppendOp>(op) || op.hasAttr(nn::kGrowsAttr); };
  return !symbols.empty() && nn::countsOf(segment).empty() &&
         llvm::all_of(symbols, [](const Expr &symbol) { return mayBeEqual(symbol, 1); }) &&
         (!guards || llvm::all_of(guards.getAsRange<nn::GuardAttr>(), mayHold)) &&
         llvm::any_of(segment.front(), appends) && !segment.getOps<nn::SoftmaxOp>().empty();
}

func::FuncOp cloneWithOnes(func::FuncOp segment, ArrayRef<Expr> symbols) {
  MLIRContext *context = segment.getContext();
  auto bind = [&](const Shape &exprs) {
    return llvm::map_to_vector<4>(exprs, [&](const Expr &expr) { return withOnes(expr, symbols); });
  };
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](nn::TensorType type) { return type.withShape(bind(type.getShape())); });
  replacer.addReplacement(
      [&](nn::ExprsAttr exprs) { return nn::ExprsAttr::get(context, bind(exprs.getValue())); });
  replacer.addReplacement([&](nn::ExprAttr expr) {
    return nn::ExprAttr::get(context, withOnes(expr.getValue(), symbols));
  });
  replacer.addReplacement([&](nn::GuardAttr guard) {
    return nn::GuardAttr::get(context, withOnes(guard.getHolds(), symbols), guard.getRule());
  });
  auto clone = cast<func::FuncOp>(OpBuilder(segment).clone(*segment));
  clone.setName((segment.getName() + "_token").str());
  replacer.recursivelyReplaceElementsIn(clone, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return clone;
}

plan::RunOp findRun(ModuleOp module, func::FuncOp segment) {
  auto steps = module.lookupSymbol<func::FuncOp>(plan::kStepsName);
  if (steps)
    return *llvm::find_if(steps.getOps<plan::RunOp>(),
                          [&](plan::RunOp run) { return run.getSegment() == segment.getName(); });
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  const Location location = segment.getLoc();
  steps = builder.create<func::FuncOp>(location, plan::kStepsName, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(steps.addEntryBlock());
  auto run = builder.create<plan::RunOp>(location, segment.getName());
  builder.create<func::ReturnOp>(location);
  return run;
}

void branchTo(func::FuncOp token, plan::RunOp general, ArrayRef<Expr> symbols) {
  int64_t otherwise = 0;
  for (plan::LabelOp label : general->getBlock()->getOps<plan::LabelOp>())
    otherwise = std::max(otherwise, static_cast<int64_t>(label.getNumber()) + 1);
  const int64_t end = otherwise + 1;
  Expr areAllOne;
  for (const Expr &symbol : symbols)
    areAllOne += magnitude(symbol - 1) * -1;
  OpBuilder builder(general);
  const Location location = general.getLoc();
  builder.create<plan::JumpOp>(location, otherwise, areAllOne);
  builder.create<plan::RunOp>(location, token.getName());
  builder.create<plan::JumpOp>(location, end, Expr(-1));
  builder.create<plan::LabelOp>(location, otherwise);
  builder.setInsertionPointAfter(general);
  builder.create<plan::LabelOp>(location, end);
}

struct SpecializeTokensPass : impl::SpecializeTokensBase<SpecializeTokensPass> {
  void runOnOperation() override {
    for (func::FuncOp segment : segmentsOf(getOperation()))
      if (const auto sizes = segment->getAttrOfType<nn::ExprsAttr>(nn::kStepSizesAttr);
          sizes && decodesTokens(segment, sizes.getValue()))
        branchTo(cloneWithOnes(segment, sizes.getValue()), findRun(getOperation(), segment),
                 sizes.getValue());
  }
};

} // namespace
} // namespace vkmlc
