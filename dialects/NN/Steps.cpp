// The ops that give symbols their values as a model runs.

#include "dialects/NN/NN.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

bool isSymbol(const Expr &size) {
  return size.asAtom() && size.asAtom()->kind == Atom::Kind::Symbol;
}

/// `target` has `extraAxes` more at its front.
bool canTake(Value target, Value source, int64_t extraAxes = 0) {
  return elementTypeOf(target) == elementTypeOf(source) &&
         rankOf(target) == rankOf(source) + extraAxes &&
         llvm::all_of_zip(ArrayRef(shapeOf(target)).drop_front(extraAxes), shapeOf(source),
                          [](auto &own, auto &given) { return own == given || isSymbol(own); });
}

bool canTakeAll(ValueRange targets, ValueRange sources, int64_t extraAxes = 0) {
  return llvm::all_of_zip(targets, sources, [&](Value target, Value source) {
    return canTake(target, source, extraAxes);
  });
}

} // namespace

LogicalResult ReadbackOp::verify() {
  if (elementTypeOf(getSource()) != ElementType::I32 ||
      shapeOf(getSource()) != Shape{std::ssize(getSymbols())} ||
      !llvm::all_of(getSymbols(), isSymbol))
    return emitOpError("needs a symbol for each element of a list of int32");
  return success();
}

LogicalResult IfOp::verifyRegions() {
  for (Region *region : getRegions())
    if (auto yield = dyn_cast<YieldOp>(region->front().back());
        !yield || !canTakeAll(getResults(), yield.getValues()))
      return emitOpError("needs each region to yield values that its results can take");
  return success();
}

LogicalResult LoopOp::verifyRegions() {
  const ValueRange arguments = getBody()->getArguments();
  const size_t count = arguments.size();
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!isSymbol(getStep()))
    return emitOpError("needs a symbol for its step");
  if (!yield || yield.getNumOperands() != getNumResults() || getNumResults() < count)
    return emitOpError("needs a result for each value that it yields, and for each argument");
  if (!canTakeAll(arguments, getInitial()) ||
      !canTakeAll(arguments, yield.getValues().take_front(count)) ||
      !llvm::equal(arguments.getTypes(), getResults().take_front(count).getTypes()) ||
      !canTakeAll(getResults().drop_front(count), yield.getValues().drop_front(count), 1))
    return emitOpError("has an argument or a result that cannot take its value");
  return success();
}

Shape countsOf(Operation *op) {
  for (; op; op = op->getParentOp())
    if (const auto counts = op->getAttrOfType<ExprsAttr>(kCountsAttr))
      return counts.getValue();
  return {};
}

std::set<Expr> symbolsIn(Operation *op) {
  std::set<Expr> symbols;
  auto add = [&](ArrayRef<Expr> sizes) {
    for (const Expr &size : sizes)
      symbols.merge(symbolsIn(size));
  };
  AttrTypeWalker walker;
  walker.addWalk([&](TensorType type) { add(type.getShape()); });
  walker.addWalk([&](ExprsAttr attr) { add(attr.getValue()); });
  walker.addWalk([&](ExprAttr attr) { add(attr.getValue()); });
  walker.addWalk([&](GuardAttr attr) { add(attr.getHolds()); });
  op->walk([&](Operation *each) {
    walker.walk(each->getAttrDictionary());
    for (const Type type : each->getResultTypes())
      walker.walk(type);
  });
  return symbols;
}

} // namespace vkmlc::nn
