#include "dialects/NN/Access.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_BUILDPLAN
#include "passes/Passes.h.inc"

namespace {

/// Where a tensor lies: in `buffer`, with the element at d0, d1, ... at `layout`.
struct Place {
  Value buffer;
  Expr layout;
};

/// The layout chosen for the op that computes `value`.
Expr chosenLayout(Value value) {
  Value computed = value;
  if (auto fused = value.getDefiningOp<nn::FusedOp>())
    computed = fused.getBody()->back().getOperand(cast<OpResult>(value).getResultNumber());
  Operation *op = computed.getDefiningOp();
  auto layout = op ? op->getAttrOfType<nn::ExprsAttr>(nn::kLayoutAttr) : nullptr;
  return layout ? layout.getValue()[0] : rowMajor(nn::shapeOf(value));
}

int64_t bytesToHold(const Expr &layout, Value tensor, int64_t bytesPerElement) {
  const Index anywhere = anyIndex(nn::typeOf(tensor).getExtents());
  return (layout.at(anywhere).range().high + 1) * bytesPerElement;
}

class PlanBuilder {
public:
  PlanBuilder(func::FuncOp function, Block &plan) : function(function), builder(function) {
    builder.setInsertionPointToEnd(&plan);
  }

  LogicalResult build() {
    Block &block = function.front();
    for (const BlockArgument input : block.getArguments()) {
      const unsigned index = input.getArgNumber();
      places[input] = makePort<plan::InputOp>(
          input, index, function.getArgAttrOfType<StringAttr>(index, nn::kNameAttr));
    }
    for (auto [index, output] : llvm::enumerate(block.getTerminator()->getOperands()))
      if (failed(place(output, makePort<plan::OutputOp>(output, index,
                                                        function.getResultAttrOfType<StringAttr>(
                                                            index, nn::kNameAttr)))))
        return failure();
    // Outer concats first, so that each knows its own place before it shares it out.
    for (Operation &op : llvm::reverse(block))
      if (auto concat = dyn_cast<nn::ConcatOp>(op); concat && failed(placeParts(concat)))
        return failure();

    for (nn::FusedOp fused : block.getOps<nn::FusedOp>())
      makeDispatch(fused);
    builder.create<func::ReturnOp>(function.getLoc());
    return success();
  }

private:
  template <typename Port>
  Place makePort(Value tensor, size_t index, StringAttr name) {
    return {builder.create<Port>(tensor.getLoc(), index, name ? name.getValue() : "",
                                 nn::typeOf(tensor)),
            rowMajor(nn::shapeOf(tensor))};
  }

  /// Has `value` computed at `target`, through the reshapes and transposes that it comes from.
  LogicalResult place(Value value, Place target) {
    if (nn::typeOf(value).isEmpty())
      return success();
    for (Operation *op = value.getDefiningOp(); nn::isRearrangement(op);
         op = value.getDefiningOp()) {
      target.layout = target.layout.at(nn::inverseMap(op));
      value = op->getOperand(0);
    }
    if (!isa_and_present<nn::FusedOp, nn::ConcatOp>(value.getDefiningOp()) ||
        !places.try_emplace(value, target).second)
      return emitError(value.getLoc(), "cannot be computed in place; run insert-copies and fuse");
    return success();
  }

  LogicalResult placeParts(nn::ConcatOp concat) {
    const Place whole = placeOf(concat);
    Index index = coordinates(concat.getType().getRank());
    for (const Value part : concat.getParts()) {
      if (failed(place(part, {whole.buffer, whole.layout.at(index)})))
        return failure();
      index[concat.getAxis()] += nn::shapeOf(part)[concat.getAxis()];
    }
    return success();
  }

  /// A tensor that has no place yet gets a buffer of its own.
  Place placeOf(Value value) {
    if (const auto found = places.find(value); found != places.end())
      return found->second;
    const Expr layout = chosenLayout(value);
    const ElementType type = nn::elementTypeOf(value);
    auto constant = value.getDefiningOp<nn::ConstantOp>();
    const plan::Space space = constant ? plan::Space::Weights : plan::Space::Arena;
    const int64_t byteCount =
        llvm::alignTo(bytesToHold(layout, value, plan::bytesPerElement(space, type)), 4) +
        plan::kSlackBytes;
    Value buffer;
    if (constant)
      buffer = builder.create<plan::WeightOp>(value.getLoc(), constant.getValue(), Shape{layout},
                                              byteCount, nullptr);
    else
      buffer = builder.create<plan::AllocOp>(value.getLoc(), byteCount, nullptr);
    return places[value] = {buffer, layout};
  }

  void makeDispatch(nn::FusedOp fused) {
    Shape layouts;
    auto bufferOf = [&](Value tensor) {
      const Place found = placeOf(tensor);
      layouts.push_back(found.layout);
      return found.buffer;
    };
    const SmallVector<Value> reads = llvm::map_to_vector(fused.getInputs(), bufferOf);
    const SmallVector<Value> writes = llvm::map_to_vector(fused.getResults(), bufferOf);
    auto dispatch = builder.create<plan::DispatchOp>(fused.getLoc(), reads, writes, layouts);
    dispatch.getRegion().takeBody(fused.getRegion());
    for (Operation &op : *dispatch.getBody())
      op.removeAttr(nn::kLayoutAttr);
  }

  func::FuncOp function;
  OpBuilder builder;
  DenseMap<Value, Place> places;
};

struct BuildPlanPass : impl::BuildPlanBase<BuildPlanPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    const WalkResult symbolic = function.walk([](Block *block) {
      auto isStatic = [](Type type) { return cast<nn::TensorType>(type).isStatic(); };
      const bool allStatic =
          llvm::all_of(block->getArgumentTypes(), isStatic) && llvm::all_of(*block, [&](auto &op) {
            return llvm::all_of(op.getResultTypes(), isStatic);
          });
      return allStatic ? WalkResult::advance() : WalkResult::interrupt();
    });
    if (symbolic.wasInterrupted()) {
      function.emitError("a plan needs static shapes");
      return signalPassFailure();
    }

    Region plan;
    if (failed(PlanBuilder(function, plan.emplaceBlock()).build()))
      return signalPassFailure();
    function.getBody().takeBody(plan);
    function.removeArgAttrsAttr();
    function.removeResAttrsAttr();
    function.setFunctionType(FunctionType::get(&getContext(), {}, {}));
  }
};

} // namespace
} // namespace vkmlc
