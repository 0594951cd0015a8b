#include "passes/Planning/LoadPlan.h"

using namespace mlir;

namespace vkmlc {

LoadPlan::LoadPlan(ModuleOp module)
    : module(module), function(module.lookupSymbol<func::FuncOp>(plan::kLoadName)) {
  if (!function)
    return;
  for (plan::WeightOp weight : function.getOps<plan::WeightOp>()) {
    weights.try_emplace(weight->getAttrDictionary(), weight);
    if (const std::optional<uint64_t> number = weight.getPrepared())
      preparedCount = std::max(preparedCount, *number + 1);
  }
}

OpBuilder LoadPlan::builder() {
  if (!function) {
    auto ops = OpBuilder::atBlockBegin(module.getBody());
    function =
        ops.create<func::FuncOp>(module.getLoc(), plan::kLoadName, ops.getFunctionType({}, {}));
    OpBuilder::atBlockEnd(function.addEntryBlock()).create<func::ReturnOp>(module.getLoc());
  }
  return OpBuilder::atBlockTerminator(&function.front());
}

plan::WeightOp LoadPlan::reach(plan::WeightOp weight) {
  plan::WeightOp &own = weights[weight->getAttrDictionary()];
  if (!own)
    own = cast<plan::WeightOp>(builder().clone(*weight));
  return own;
}

plan::WeightOp LoadPlan::find(plan::WeightOp weight) const {
  return weights.lookup(weight->getAttrDictionary());
}

plan::WeightOp LoadPlan::addPrepared(Location location, int64_t byteCount, bool hasOwnBinding,
                                     bool isFp16) {
  auto weight = builder().create<plan::WeightOp>(location, byteCount, isFp16);
  weight.setPrepared(preparedCount++);
  weight.setOwnBinding(hasOwnBinding);
  return weights[weight->getAttrDictionary()] = weight;
}

} // namespace vkmlc
