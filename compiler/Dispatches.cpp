#include "compiler/Dispatches.h"

#include "compiler/DeviceSupport.h"
#include "compiler/FormulaReader.h"
#include "dialects/NN/Locations.h"

using namespace mlir;

namespace vkmlc {
namespace {

static_assert(plan::kBufferAlignment == codegen::kPageBytes);

Dispatch readDispatch(plan::DispatchOp op, const ArenaLayout &arena) {
  Dispatch dispatch{.subject = describeFirstNode(op.getLoc())};
  SmallVector<Value> tensors(op.getBody()->getArguments());
  llvm::append_range(tensors, op.getBody()->back().getOperands());
  SmallVector<codegen::Storage> storages;
  SmallVector<bool> writesParameter;
  std::map<plan::Space, int> sharedParameters;
  for (auto [number, buffer, tensor, layout] :
       llvm::enumerate(op.getOperands(), tensors, op.getLayouts())) {
    const plan::Window window = plan::windowOf(buffer);
    const bool isWritten = number >= op.getReads().size(),
               isArena = window.space == plan::Space::Arena;
    const ArenaLayout::Slot place = isArena ? arena.slots.at({op->getParentOp(), window.index})
                                            : ArenaLayout::Slot{window.index};
    auto weight = buffer.getDefiningOp<plan::WeightOp>();
    int parameter = static_cast<int>(dispatch.buffers.size());
    if (weight ? !plan::needsOwnBinding(weight)
               : isArena && !isWritten && op.getSharesArenaBinding())
      parameter = sharedParameters.try_emplace(window.space, parameter).first->second;
    if (parameter == std::ssize(dispatch.buffers)) {
      dispatch.buffers.push_back({window.space, place.block});
      writesParameter.push_back(isWritten);
    }
    const ElementType type = nn::elementTypeOf(tensor);
    storages.push_back({.parameter = parameter,
                        .firstPage = place.firstPage + window.begin / codegen::kPageBytes,
                        .byteCount = window.byteCount,
                        .hasSlack = isArena || weight,
                        .type = type,
                        .bytesPerElement = plan::bytesPerElement(window.space, type),
                        .elementsPerByte = plan::elementsPerByte(window.space, type),
                        .layout = layout});
  }
  dispatch.formula = readFormula(*op.getBody(), storages);
  dispatch.formula.writesParameter = writesParameter;
  for (const nn::NodeName &node : nn::nodesAt(op.getLoc()))
    dispatch.nodeNames.push_back(node.name);
  return dispatch;
}

} // namespace

std::vector<Dispatch> readDispatches(ArrayRef<func::FuncOp> segments, const ArenaLayout &arena) {
  std::vector<Dispatch> dispatches;
  bool afterBarrier = false;
  for (func::FuncOp segment : segments)
    for (Operation &op : segment.front()) {
      afterBarrier |= isa<plan::BarrierOp>(op);
      if (auto dispatch = dyn_cast<plan::DispatchOp>(op))
        dispatches.emplace_back(readDispatch(dispatch, arena)).barrierBefore =
            std::exchange(afterBarrier, false);
    }
  return dispatches;
}

} // namespace vkmlc
