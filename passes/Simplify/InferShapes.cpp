#include "dialects/NN/Builder.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_INFERSHAPES
#include "passes/Passes.h.inc"

namespace {

struct InferShapesPass : impl::InferShapesBase<InferShapesPass> {
  using InferShapesBase::InferShapesBase;

  void runOnOperation() override {
    if (failed(parseBindings()) || failed(inferTypes(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult parseBindings() {
    for (const StringRef binding : bindings) {
      const auto [name, size] = binding.rsplit('=');
      if (size.getAsInteger(10, sizes[name]))
        return getOperation().emitError("expected NAME=SIZE, not ") << binding;
    }
    return success();
  }

  LogicalResult inferTypes(func::FuncOp function) {
    Block &block = function.front();
    for (BlockArgument argument : block.getArguments())
      bindType(argument);
    if (failed(checkSizes(function, block.getArguments())))
      return failure();
    for (auto op : block.getOps<nn::Primitive>()) {
      for (const NamedAttribute attr : op->getAttrDictionary()) {
        if (auto exprs = dyn_cast<nn::ExprsAttr>(attr.getValue()))
          op->setAttr(attr.getName(), nn::ExprsAttr::get(&getContext(), bind(exprs.getValue())));
        else if (auto expr = dyn_cast<nn::ExprAttr>(attr.getValue()))
          op->setAttr(attr.getName(), nn::ExprAttr::get(&getContext(), bind({expr.getValue()})[0]));
      }
      bindType(op->getResult(0));
      llvm::Expected<nn::TensorType> type = op.inferType();
      if (!type)
        return op.emitError(llvm::toString(type.takeError()));
      op->getResult(0).setType(*type);
      if (failed(checkSizes(op, op->getResults())))
        return failure();
    }
    function.setType(FunctionType::get(&getContext(), block.getArgumentTypes(),
                                       block.getTerminator()->getOperandTypes()));
    return success();
  }

  LogicalResult checkSizes(Operation *op, ValueRange values) const {
    if (outOfRange)
      return op->emitError("the size bound to ") << *outOfRange << " is outside its range";
    for (const Value value : values)
      if (!nn::hasValidSizes(nn::shapeOf(value)))
        return op->emitError("shape ") << toString(nn::shapeOf(value)) << " is not possible";
    return success();
  }

  void bindType(Value value) {
    value.setType(nn::typeOf(value).withShape(bind(nn::shapeOf(value))));
  }

  Shape bind(Shape exprs) {
    if (sizes.empty())
      return exprs;
    for (Expr &expr : exprs)
      expr = expr.substitute([&](const Atom &leaf) -> std::optional<Expr> {
        const auto found = sizes.find(leaf.name);
        if (leaf.kind != Atom::Kind::Symbol || found == sizes.end())
          return std::nullopt;
        if (found->second < leaf.range.low || found->second > leaf.range.high)
          outOfRange = leaf.name;
        return found->second;
      });
    return exprs;
  }

  llvm::StringMap<int64_t> sizes;
  std::optional<std::string> outOfRange;
};

} // namespace
} // namespace vkmlc
