// Vulkan lets a quotient, a root, an exponential or a logarithm be a few units off. That is noise,
// until it is rounded or compared: 41 / 41 then floors to 0.

#include "passes/Passes.h"

#include <set>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_MARKEXACT
#include "passes/Passes.h.inc"

namespace {

using enum Function;

/// Whether the last bit of a float operand can change the result by far more.
bool decides(Operation *op) {
  auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
  if (!elementwise)
    return isa<nn::MergeOp, nn::SuppressOp>(op);
  const ElementType result = elementwise.getType().getElementType();
  if (elementwise.getFunction() == Cast)
    return !isFloat(result) || info(result).bitCount <= 8;
  return llvm::is_contained(
      {BitCast, ExactDiv, Mod, Remainder, Floor, Ceil, Round, Equal, Less, LessEqual},
      elementwise.getFunction());
}

class ExactMarker {
public:
  void run(ModuleOp module) {
    const SmallVector<func::FuncOp> functions(module.getOps<func::FuncOp>());
    for (size_t known = SIZE_MAX; std::exchange(known, decisive.size()) != decisive.size();)
      for (func::FuncOp function : llvm::reverse(functions))
        mark(function);
  }

private:
  /// How a tensor gets from one segment, or from one run, to another.
  enum class Way : uint8_t { Carried, Input };

  void mark(func::FuncOp function) {
    DenseSet<Value> reached;
    auto reach = [&](Value value) {
      if (isFloat(nn::elementTypeOf(value)))
        reached.insert(value);
    };
    for (OpOperand &result : function.front().getTerminator()->getOpOperands())
      for (const auto [way, name] :
           {std::pair(Way::Carried, nn::kCarriedAttr), std::pair(Way::Input, nn::kFeedsAttr)})
        if (auto number =
                function.getResultAttrOfType<IntegerAttr>(result.getOperandNumber(), name);
            number && decisive.contains({way, number.getInt()}))
          reach(result.get());

    for (Operation &op : llvm::reverse(function.front().without_terminator())) {
      if (auto copy = dyn_cast<plan::CopyOp>(op);
          copy && decisive.contains({Way::Carried, copy.getTarget()}))
        decisive.emplace(Way::Carried, copy.getSource());
      if (!isa<nn::Primitive>(op) || !(reached.contains(op.getResult(0)) || decides(&op)))
        continue;
      llvm::for_each(op.getOperands(), reach);
      if (auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
          elementwise && reached.contains(elementwise) &&
          llvm::is_contained({Div, Sqrt, Exp, Log}, elementwise.getFunction()))
        op.setAttr(nn::kExactAttr, UnitAttr::get(op.getContext()));
    }

    for (const BlockArgument argument : function.getArguments()) {
      const unsigned position = argument.getArgNumber();
      const auto carried = function.getArgAttrOfType<IntegerAttr>(position, nn::kCarriedAttr);
      if (reached.contains(argument))
        decisive.emplace(carried ? Way::Carried : Way::Input,
                         carried ? carried.getInt() : position);
    }
  }

  /// The buffers and inputs whose elements reach an op that decides.
  std::set<std::pair<Way, int64_t>> decisive;
};

struct MarkExactPass : impl::MarkExactBase<MarkExactPass> {
  void runOnOperation() override { ExactMarker().run(getOperation()); }
};

} // namespace
} // namespace vkmlc
