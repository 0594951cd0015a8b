#include "dialects/Plan/Plan.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/Plan/PlanDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/Plan/PlanTypes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/Plan/PlanOps.cpp.inc"

using namespace mlir;

namespace vkmlc::plan {

void PlanDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/Plan/PlanOps.cpp.inc"
      >();
}

bool isLoadPlan(Operation *function) {
  return function->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName()) ==
         StringAttr::get(function->getContext(), kLoadName);
}

LogicalResult WeightOp::verify() {
  if (bool(getPreparedAttr()) == bool(getValueAttr()) ||
      bool(getValueAttr()) != bool(getLayoutAttr()))
    return emitOpError("must be either prepared, or stored with a layout");
  return success();
}

static LogicalResult verifyAtLoad(DispatchOp op) {
  auto weightOf = [](Value buffer) { return buffer.getDefiningOp<WeightOp>(); };
  if (!llvm::all_of(op.getOperands(), weightOf) || !llvm::all_of(op.getWrites(), [&](Value buffer) {
        return weightOf(buffer).getPreparedAttr();
      }))
    return op.emitOpError("at load may read only weights, and write only prepared ones");
  if (!nn::symbolsIn(op).empty())
    return op.emitOpError("at load may depend on no symbol");
  return success();
}

LogicalResult DispatchOp::verifyRegions() {
  if (failed(nn::verifyKernelBody(*this)))
    return failure();
  if (getBody()->getNumArguments() != getReads().size() ||
      getBody()->back().getNumOperands() != getWrites().size())
    return emitOpError("needs an argument for each read and a yielded value for each write");
  if (getLayouts().size() != getNumOperands())
    return emitOpError("needs a layout for each buffer");
  if (isLoadPlan((*this)->getParentOp()))
    return verifyAtLoad(*this);
  for (const Value buffer : getWrites())
    if (!isa_and_present<AllocOp, OutputOp>(buffer.getDefiningOp()))
      return emitOpError("may write only the arena and the outputs");
  return success();
}

nn::TensorType storedType(nn::TensorType output) {
  if (info(output.getElementType()).byteCount >= 4)
    return output;
  return nn::TensorType::get(output.getContext(), {ceilDiv(denseBytes(output), 4)},
                             ElementType::U32);
}

nn::TensorType storedType(OutputOp output) {
  const auto type = cast<nn::TensorType>(output.getTensorType());
  return output.isInPlace() ? type : storedType(type);
}

Expr layoutOf(OutputOp output) {
  const Shape &shape = storedType(output).getShape();
  if (!output.getGrowthAxis())
    return rowMajor(shape);
  const auto axis = static_cast<int64_t>(*output.getGrowthAxis());
  Extents order = otherAxes(std::ssize(shape), axis);
  order.insert(order.begin(), axis);
  return linearize(select(coordinates(std::ssize(shape)), order), select(shape, order));
}

BufferRange rangeOf(Value buffer) {
  auto ofPort = [](Space space, auto port) {
    return BufferRange{port.getCarried() ? Space::Carried : space,
                       static_cast<int64_t>(port.getIndex()), 0,
                       roundUp(denseBytes(cast<nn::TensorType>(port.getTensorType())), 4)};
  };
  return llvm::TypeSwitch<Operation *, BufferRange>(buffer.getDefiningOp())
      .Case([&](InputOp op) { return ofPort(Space::Input, op); })
      .Case([&](OutputOp op) {
        BufferRange range = ofPort(Space::Output, op);
        range.isFp16 = storedType(op).getElementType() == ElementType::F16;
        return range;
      })
      .Case([&](AllocOp op) {
        return BufferRange{Space::Arena, int64_t(op.getSlot()), int64_t(*op.getByteOffset()),
                           op.getByteCount(), op.getFp16()};
      })
      .Case([&](WeightOp op) {
        return BufferRange{Space::Weights, int64_t(op.getBlock()), int64_t(*op.getByteOffset()),
                           int64_t(op.getByteCount()), op.getFp16()};
      });
}

std::vector<Lifetime> lifetimesIn(Block &block) {
  std::vector<Lifetime> lifetimes;
  DenseMap<AllocOp, size_t> indices;
  int64_t position = -1;
  for (DispatchOp dispatch : block.getOps<DispatchOp>()) {
    position += dispatch.getOverlaps() ? 0 : 1;
    for (const Value buffer : dispatch.getOperands()) {
      auto alloc = buffer.getDefiningOp<AllocOp>();
      if (!alloc)
        continue;
      const auto [entry, isFirst] = indices.try_emplace(alloc, lifetimes.size());
      if (isFirst)
        lifetimes.push_back({alloc, position, position});
      lifetimes[entry->second].last = position;
    }
  }
  return lifetimes;
}

} // namespace vkmlc::plan
