#include "compiler/Import/Operators/Caches.h"

using namespace mlir;

namespace vkmlc {

bool isState(Value value) {
  if (auto cast = value.getDefiningOp<nn::ElementwiseOp>();
      cast && cast.getFunction() == Function::Cast)
    value = cast.getInputs()[0];
  const auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument ? dyn_cast_if_present<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  return function && function.getArgAttr(argument.getArgNumber(), nn::kStateAttr);
}

Value appendToCache(Node &node, Value past, Value fresh, Value starts, int64_t axis,
                    const Expr &length) {
  if (isState(past) && !nn::typeOf(past).isEmpty() && !nn::typeOf(fresh).isEmpty())
    return node.append(past, fresh, starts, axis, length);
  return node.appendToCopy(past, fresh, starts, axis, length);
}

} // namespace vkmlc
