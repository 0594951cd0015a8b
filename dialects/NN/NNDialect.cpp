#include "dialects/NN/Access.h"
#include "dialects/NN/NN.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/NN/NNDialect.cpp.inc"
#include "dialects/NN/NNInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/NN/NNTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/NN/NNAttrs.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/NN/NNOps.cpp.inc"

using namespace mlir;

namespace vkmlc::nn {

void NNDialect::initialize() {
  addTypes<TensorType>();
  addAttributes<ExprAttr, ExprsAttr, FunctionAttr, GuardAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialects/NN/NNOps.cpp.inc"
      >();
}

Type toBuiltin(MLIRContext *context, ElementType type) {
  using Kind = ElementTypeInfo::Kind;
  const ElementTypeInfo &element = info(type);
  if (element.kind != Kind::Float)
    return IntegerType::get(context, element.kind == Kind::Bool ? 1 : element.bitCount,
                            element.kind == Kind::Unsigned ? IntegerType::Unsigned
                                                           : IntegerType::Signless);
  // clang-format off
  switch (type) {
  case ElementType::F4E2M1: return Float4E2M1FNType::get(context);
  case ElementType::F8E4M3FN: return Float8E4M3FNType::get(context);
  case ElementType::F8E4M3FNUZ: return Float8E4M3FNUZType::get(context);
  case ElementType::F8E5M2: return Float8E5M2Type::get(context);
  case ElementType::F8E5M2FNUZ: return Float8E5M2FNUZType::get(context);
  case ElementType::F8E8M0: return Float8E8M0FNUType::get(context);
  case ElementType::F16: return Float16Type::get(context);
  case ElementType::BF16: return BFloat16Type::get(context);
  case ElementType::F64: return Float64Type::get(context);
  default: return Float32Type::get(context);
  }
  // clang-format on
}

std::optional<ElementType> fromBuiltin(Type type) {
  for (const ElementTypeInfo &element : allElementTypes())
    if (toBuiltin(type.getContext(), element.type) == type)
      return element.type;
  return std::nullopt;
}

Type typeOfConstant(Type builtinTensor) {
  auto tensor = dyn_cast<RankedTensorType>(builtinTensor);
  const auto element = tensor ? fromBuiltin(tensor.getElementType()) : std::nullopt;
  if (!element)
    return builtinTensor;
  return TensorType::get(tensor.getContext(), toShape(tensor.getShape()), *element);
}

LogicalResult verifyInferredType(Operation *op) {
  llvm::Expected<TensorType> inferred = cast<Primitive>(op).inferType();
  if (!inferred)
    return op->emitOpError(llvm::toString(inferred.takeError()));
  if (*inferred != op->getResult(0).getType())
    return op->emitOpError("must have the result type ") << *inferred;
  return success();
}

LogicalResult verifyKernelBody(Operation *op) {
  Block &body = op->getRegion(0).front();
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValues().empty())
    return op->emitOpError("must yield a value");
  auto isSpread = [&](Value result) {
    Operation *producer = result.getDefiningOp();
    const auto map = producer ? producer->getAttrOfType<ExprsAttr>(kStoredAtAttr) : nullptr;
    return map ? std::ssize(map.getValue()) == rankOf(result)
               : shapeOf(storedPart(result)) == domainOf(body);
  };
  if (!llvm::all_of(yield.getValues(), isSpread))
    return op->emitOpError("must yield values of one shape");
  const auto heavyOps = llvm::filter_to_vector(llvm::make_pointer_range(body), isHeavy);
  if (!kernelFormOf(heavyOps, domainOf(body)))
    return op->emitOpError("may hold only one reduction, reductions of one row, or attention");
  for (Operation &inner : body.without_terminator())
    if (!isa<ConstantOp, IotaOp>(inner) && !isView(&inner) && !computes(&inner))
      return inner.emitOpError("cannot be part of a kernel");
  return success();
}

LogicalResult FusedOp::verifyRegions() {
  if (failed(verifyKernelBody(*this)))
    return failure();
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()) ||
      !llvm::equal(getBody()->back().getOperandTypes(), getResultTypes()))
    return emitOpError("must have the types of its body's arguments and yield");
  return success();
}

} // namespace vkmlc::nn
