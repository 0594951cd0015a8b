#include "dialects/Expr/Bounds.h"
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

/// What earlier passes have chosen for the op that computes `value`.
template <typename Choice>
Choice findChoice(Value value, StringRef name) {
  if (auto fused = value.getDefiningOp<nn::FusedOp>())
    value = fused.getBody()->back().getOperand(cast<OpResult>(value).getResultNumber());
  Operation *op = value.getDefiningOp();
  return op ? op->getAttrOfType<Choice>(name) : nullptr;
}

/// Only weights have gaps.
int64_t elementsToHold(const Expr &layout, Value weight) {
  return layout.at(anyIndex(nn::shapeOf(weight))).range().high + 1;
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
      // What an arm has written is no input of the model.
      if (function.getArgAttr(index, nn::kOutputAttr) &&
          !function.getArgAttr(index, nn::kStateAttr))
        continue;
      const auto name = function.getArgAttrOfType<StringAttr>(index, nn::kNameAttr);
      const auto carried = function.getArgAttrOfType<IntegerAttr>(index, nn::kCarriedAttr);
      places[input] = {builder.create<plan::InputOp>(
                           input.getLoc(), carried ? carried.getInt() : index,
                           name ? name.getValue() : "", nn::typeOf(input), bool(carried)),
                       rowMajor(nn::shapeOf(input))};
      if (const Attribute image = function.getArgAttr(index, nn::kImageAttr))
        places[input].buffer.getDefiningOp()->setAttr(nn::kImageAttr, image);
    }
    for (OpOperand &output : block.getTerminator()->getOpOperands())
      if (failed(placeOutput(output.get(), output.getOperandNumber())))
        return failure();
    for (const BlockArgument input : block.getArguments())
      if (function.getArgAttr(input.getArgNumber(), nn::kOutputAttr) && !input.use_empty())
        placeState(input);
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
  /// `attributes` are those of an argument or a result.
  plan::OutputOp addOutput(Location location, DictionaryAttr attributes, int64_t index,
                           nn::TensorType type) {
    const auto name = attributes.getAs<StringAttr>(nn::kNameAttr);
    const auto carried = attributes.getAs<IntegerAttr>(nn::kCarriedAttr),
               state = attributes.getAs<IntegerAttr>(nn::kOutputAttr);
    auto port = builder.create<plan::OutputOp>(location,
                                               carried ? carried.getInt()
                                               : state ? state.getInt()
                                                       : index,
                                               name ? name.getValue() : "", type, bool(carried),
                                               attributes.getAs<IntegerAttr>(nn::kFeedsAttr),
                                               attributes.getAs<IntegerAttr>(nn::kGrowthAxisAttr),
                                               attributes.contains(nn::kOverwritesAttr), nullptr);
    if (state)
      states[state] = port;
    return port;
  }

  void placeState(BlockArgument past) {
    const DictionaryAttr attributes = function.getArgAttrDict(past.getArgNumber());
    plan::OutputOp port = states.lookup(attributes.get(nn::kOutputAttr));
    if (!port)
      port = addOutput(past.getLoc(), attributes, 0, nn::typeOf(past));
    // Later arguments are what the state has become.
    port.setHolds(nn::typeOf(past));
    places[past] = {port, plan::layoutOf(port)};
  }

  LogicalResult placeOutput(Value value, unsigned index) {
    const DictionaryAttr attributes =
        NamedAttrList(function.getResultAttrDict(index)).getDictionary(builder.getContext());
    const auto packed = attributes.getAs<TypeAttr>(nn::kPacksAttr);
    auto type = cast<nn::TensorType>(packed ? packed.getValue() : value.getType());
    if (const auto whole = attributes.getAs<nn::ExprsAttr>(nn::kWholeAttr))
      type = type.withShape(whole.getValue());
    plan::OutputOp port = addOutput(value.getLoc(), attributes, index, type);
    if (port.isInPlace() && isa<BlockArgument>(value))
      return success();
    if (const Attribute image = function.getResultAttr(index, nn::kImageAttr))
      port->setAttr(nn::kImageAttr, image);
    Index position = coordinates(nn::rankOf(value));
    if (const auto offsets = function.getResultAttrOfType<nn::ExprsAttr>(index, nn::kOffsetsAttr))
      for (auto [coordinate, offset] : llvm::zip_equal(position, offsets.getValue()))
        coordinate += offset;
    return place(value, {port, plan::layoutOf(port).at(position)});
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
    for (auto [number, part] : llvm::enumerate(concat.getParts())) {
      const bool isThere = number == 0 && concat->hasAttr(nn::kGrowsAttr);
      if (!isThere && failed(place(part, {whole.buffer, whole.layout.at(index)})))
        return failure();
      index[concat.getAxis()] += nn::shapeOf(part)[concat.getAxis()];
    }
    return success();
  }

  /// A tensor that has no place yet gets a buffer of its own.
  Place placeOf(Value value) {
    if (const auto found = places.find(value); found != places.end())
      return found->second;
    const auto chosen = findChoice<nn::ExprsAttr>(value, nn::kLayoutAttr);
    const Expr layout = chosen ? chosen.getValue()[0] : rowMajor(nn::shapeOf(value));
    const bool isFp16 = bool(findChoice<UnitAttr>(value, nn::kFp16Attr));
    auto constant = value.getDefiningOp<nn::ConstantOp>();
    const plan::Packing packing = plan::packingOf(
        constant ? plan::Space::Weights : plan::Space::Arena, nn::elementTypeOf(value), isFp16);
    const Expr count = constant ? elementsToHold(layout, value)
                                : atMost(product(nn::shapeOf(value)), nn::countsOf(function));
    const Expr byteCount =
        roundUp(ceilDiv(count * packing.bytesPerElement, packing.elementsPerByte), 4) +
        plan::kSlackBytes;
    if (constant) {
      auto weight =
          builder.create<plan::WeightOp>(value.getLoc(), byteCount.constantPart(), isFp16);
      weight.setValueAttr(constant.getValue());
      weight.setLayoutAttr(nn::ExprsAttr::get(builder.getContext(), {layout}));
      return places[value] = {weight, layout};
    }
    return places[value] = {
               builder.create<plan::AllocOp>(value.getLoc(), byteCount, nullptr, 0, false, isFp16),
               layout};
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
    const bool sharesArena = fused->hasAttr(nn::kSharesArenaAttr);
    auto dispatch =
        builder.create<plan::DispatchOp>(fused.getLoc(), reads, writes, layouts, sharesArena);
    for (const Value buffer : reads)
      if (auto alloc = buffer.getDefiningOp<plan::AllocOp>(); alloc && sharesArena)
        alloc.setBoundTogether(true);
    dispatch.getRegion().takeBody(fused.getRegion());
    for (Operation &op : *dispatch.getBody())
      for (const StringRef choice : {nn::kLayoutAttr, nn::kFp16Attr})
        op.removeAttr(choice);
  }

  func::FuncOp function;
  OpBuilder builder;
  DenseMap<Value, Place> places;
  /// By the number of their output.
  DenseMap<Attribute, plan::OutputOp> states;
};

struct BuildPlanPass : impl::BuildPlanBase<BuildPlanPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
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
