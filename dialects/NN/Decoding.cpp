#include "dialects/NN/Decoding.h"

#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"
#include "dialects/NN/HostTensor.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// A product repeats these for each tile.
constexpr int kMaxOps = 24;

bool castsManyToWider(ElementwiseOp op) {
  const TensorType source = typeOf(op.getInputs()[0]);
  const ElementTypeInfo &from = info(source.getElementType());
  return op.getFunction() == Function::Cast && from.byteCount < 4 &&
         from.type != ElementType::Bool &&
         info(op.getType().getElementType()).bitCount > from.bitCount &&
         product(source.getShape()).range().high >= kMaxListLength;
}

/// In an order in which an op takes the greatest of its operands'.
enum class Origin : uint8_t { Constants, Decoding, Kernel };

/// Walks back through at most `budget` ops.
Origin findOrigin(Operation *op, int &budget) {
  if (isa_and_present<ConstantOp, IotaOp>(op))
    return Origin::Constants;
  auto elementwise = dyn_cast_if_present<ElementwiseOp>(op);
  // A copy is there in order to be stored.
  const bool isCheap = elementwise ? elementwise.getFunction() != Function::Copy : isPlainView(op);
  if (!isCheap || --budget < 0)
    return Origin::Kernel;
  Origin origin =
      elementwise && castsManyToWider(elementwise) ? Origin::Decoding : Origin::Constants;
  for (const Value operand : op->getOperands())
    origin = std::max(origin, findOrigin(operand.getDefiningOp(), budget));
  return elementwise && origin == Origin::Constants ? Origin::Kernel : origin;
}

bool isReadByDecoding(Operation *op, int depth) {
  return depth > 0 && llvm::any_of(op->getUsers(), [&](Operation *user) {
           return isPlainView(user) ? isReadByDecoding(user, depth - 1) : decodesWeights(user);
         });
}

} // namespace

bool widensWeights(Operation *op) {
  if (auto cast = dyn_cast<ElementwiseOp>(op))
    return castsManyToWider(cast) && decodesWeights(op);
  if (!isPlainView(op))
    return false;
  const Expr growth = product(shapeOf(op->getResult(0))) - product(shapeOf(op->getOperand(0)));
  return growth.range().low > 0 && isReadByDecoding(op, kMaxViewDepth);
}

bool decodesWeights(Operation *op) {
  int budget = kMaxOps;
  return isa_and_present<ElementwiseOp>(op) && findOrigin(op, budget) == Origin::Decoding;
}

ConstantOp findStoredWeights(Value value) {
  Operation *op = value.getDefiningOp();
  if (!decodesWeights(op))
    return dyn_cast_if_present<ConstantOp>(op);
  for (const Value operand : op->getOperands())
    if (shapeOf(operand) == shapeOf(value) && !isSplatConstant(operand))
      if (const ConstantOp stored = findStoredWeights(operand))
        return stored;
  return {};
}

} // namespace vkmlc::nn
