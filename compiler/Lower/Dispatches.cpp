#include "compiler/Lower/Dispatches.h"

#include "compiler/Lower/FormulaReader.h"
#include "compiler/Lower/Pipeline.h"
#include "compiler/Lower/PushedOffsets.h"
#include "compiler/Support/Errors.h"
#include "dialects/NN/Locations.h"

using namespace mlir;

namespace vkmlc {
namespace {

static_assert(plan::kBufferAlignment == codegen::kPageBytes);

Shape imageSizeOf(Operation *buffer) {
  if (!buffer->hasAttr(nn::kImageAttr))
    return {};
  const Type type = buffer->getAttrOfType<TypeAttr>("tensorType").getValue();
  return select(cast<nn::TensorType>(type).getShape(), {0, 1});
}

Dispatch readDispatch(plan::DispatchOp op, const ArenaLayout &arena) {
  Dispatch dispatch{.op = op, .subject = describeFirstNode(op.getLoc())};
  SmallVector<Value> tensors(op.getBody()->getArguments());
  llvm::append_range(tensors, op.getBody()->back().getOperands());
  SmallVector<codegen::Storage> storages;
  SmallVector<bool> writesParameter;
  std::map<plan::Space, int> sharedParameters;
  for (auto [number, buffer, tensor, layout] :
       llvm::enumerate(op.getOperands(), tensors, op.getLayouts())) {
    const plan::BufferRange range = plan::rangeOf(buffer);
    const bool isWritten = number >= op.getReads().size(),
               isArena = range.space == plan::Space::Arena;
    const ArenaLayout::Slot place =
        isArena ? arena.slots.at({op->getParentOp(), range.index}) : ArenaLayout::Slot{range.index};
    auto weight = buffer.getDefiningOp<plan::WeightOp>();
    int parameter = static_cast<int>(dispatch.buffers.size());
    if (!isWritten &&
        (weight ? !plan::needsOwnBinding(weight) : isArena && op.getSharesArenaBinding()))
      parameter = sharedParameters.try_emplace(range.space, parameter).first->second;
    if (parameter == std::ssize(dispatch.buffers)) {
      dispatch.buffers.push_back({range.space, place.block});
      writesParameter.push_back(isWritten);
    }
    codegen::Storage &storage =
        storages.emplace_back(storageIn(buffer, nn::elementTypeOf(tensor), layout));
    storage.parameter = parameter;
    storage.firstPage = place.firstPage + range.begin / codegen::kPageBytes;
  }
  dispatch.formula = readFormula(*op.getBody(), storages);
  dispatch.formula.writesParameter = writesParameter;
  dispatch.formula.counts = nn::countsOf(op);
  for (const nn::NodeName &node : nn::nodesAt(op.getLoc()))
    dispatch.nodeNames.push_back(node.name);
  return dispatch;
}

} // namespace

codegen::Storage storageIn(Value buffer, ElementType type, const Expr &layout) {
  const plan::BufferRange range = plan::rangeOf(buffer);
  const plan::Packing packing = range.packingOf(type);
  return {.byteCount = range.byteCount,
          .hasSlack = isa<plan::AllocOp, plan::WeightOp>(buffer.getDefiningOp()),
          .type = type,
          .isFp16 = range.isFp16 && isFloat(type),
          .bytesPerElement = packing.bytesPerElement,
          .elementsPerByte = packing.elementsPerByte,
          .layout = layout,
          .imageSize = imageSizeOf(buffer.getDefiningOp())};
}

Plan::Plan(ModuleOp module) : module(module), arena(segmentsOf(module)) {
  SmallVector<func::FuncOp> functions = segmentsOf(module);
  if (auto load = module.lookupSymbol<func::FuncOp>(plan::kLoadName))
    functions.push_back(load);
  bool afterBarrier = false;
  for (func::FuncOp function : functions)
    for (Operation &op : function.front()) {
      afterBarrier |= isa<plan::BarrierOp>(op);
      if (auto dispatch = dyn_cast<plan::DispatchOp>(op))
        dispatches.emplace_back(readDispatch(dispatch, arena)).barrierBefore =
            std::exchange(afterBarrier, false);
    }
  int64_t failureCount = 0;
  for (Dispatch &dispatch : dispatches) {
    if (dispatch.isAtLoad() && !dispatch.formula.failures.empty())
      throw InternalError("the load plan can fail: " + dispatch.formula.failures[0]);
    dispatch.formula.earlierFailureCount = failureCount;
    failureCount += std::ssize(dispatch.formula.failures);
  }
  pushOffsets(llvm::map_to_vector(dispatches, [](Dispatch &one) { return &one.formula; }));
}

} // namespace vkmlc
