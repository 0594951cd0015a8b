// Positions and masks that a model builds from its sizes stay formulas, however large they are.

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// A formula for a list of unrelated values has a term for each.
constexpr int64_t kMaxCases = 16;

/// 1 where `position` is `start` or more, and 0 before.
Expr stepAt(const Expr &position, const Expr &start) { return clamp(position - start + 1, 0, 1); }

bool holdsIndices(Value value) {
  return llvm::is_contained({ElementType::I32, ElementType::I64}, elementTypeOf(value));
}

std::optional<Expr> linearFormula(const HostTensor &tensor) {
  auto isSmall = [&](int64_t offset) {
    return Expr(tensor.get(offset).integer).range().within(-kMaxExtent, kMaxExtent);
  };
  if (tensor.getElementCount() == 0 || !isSmall(0))
    return std::nullopt;
  const int64_t first = tensor.get(0).integer;
  Expr formula = first;
  if (tensor.isSplat())
    return formula;
  int64_t stride = tensor.getElementCount();
  for (auto [axis, extent] : llvm::enumerate(tensor.getExtents())) {
    stride /= extent;
    if (extent > 1 && isSmall(stride))
      formula += Expr::coordinate(axis) * (tensor.get(stride).integer - first);
  }
  const IndexFunction expected(formula, tensor.getExtents());
  bool fits = true;
  int64_t offset = 0;
  forEachIndex(tensor.getExtents(), [&](ArrayRef<int64_t> index) {
    fits = fits && tensor.get(offset++).integer == expected(index);
  });
  return fits ? std::optional(formula) : std::nullopt;
}

/// A gather at positions that are known to be 0 or more needs no table of them.
Value foldGather(Builder &builder, GatherOp op, const Expr &formula) {
  const Shape &picked = shapeOf(op.getIndices());
  if (formula.at(anyIndex(picked)).range().low < 0)
    return {};
  const Expr &length = shapeOf(op.getSource())[op.getAxis()];
  builder.requireWithin(boundsOver(formula, picked).high, length, product(picked));
  Index index = coordinates(op.getType().getRank());
  index.push_back(formula.at(operandMap(op.getIndicesMutable())));
  return builder.view(op.getSource(), op.getType().getShape(),
                      compose(operandMap(op.getSourceMutable()), index));
}

Expr concatFormula(ConcatOp op, ArrayRef<Expr> parts) {
  Index index = coordinates(op.getType().getRank());
  const Expr along = index[op.getAxis()];
  Expr formula, previous, start;
  for (auto [part, own] : llvm::zip_equal(op.getParts(), parts)) {
    index[op.getAxis()] = along - start;
    formula += (own.at(index) - previous) * stepAt(along, start);
    previous = own.at(index);
    start += shapeOf(part)[op.getAxis()];
  }
  return formula;
}

/// Masks compare positions for every score, which takes a kernel one step in int32 and three in
/// int64.
Value narrowComparison(Builder &builder, ElementwiseOp op) {
  SmallVector<Expr, 2> formulas;
  for (const Value input : op.getInputs()) {
    const std::optional<Expr> formula = knownFormula(input);
    if (!formula || elementTypeOf(input) != ElementType::I64)
      return {};
    formulas.push_back(*formula);
  }
  SmallVector<Value, 2> narrow;
  for (auto [input, formula] : llvm::zip_equal(op.getInputs(), formulas))
    narrow.push_back(builder.iota(formula, shapeOf(input), ElementType::I32));
  return builder.elementwise(op.getFunction(), narrow);
}

} // namespace

std::optional<Expr> knownFormula(Value value) {
  if (auto iota = value.getDefiningOp<IotaOp>())
    return iota.getValue();
  if (!holdsIndices(value))
    return std::nullopt;
  if (Operation *op = value.getDefiningOp(); isView(op) && op->getNumOperands() == 1) {
    const std::optional<Expr> source = knownFormula(op->getOperand(0));
    return source ? std::optional(source->at(operandMap(op->getOpOperand(0)))) : source;
  }
  if (const std::optional<HostTensor> tensor = HostTensor::of(value))
    return linearFormula(*tensor);
  auto sizes = value.getDefiningOp<SizesOp>();
  if (!sizes || std::ssize(sizes.getValues()) > kMaxCases)
    return std::nullopt;
  Expr formula, previous;
  for (auto [offset, size] : llvm::enumerate(sizes.getValues())) {
    if (size.norm() > kMaxExtent)
      return std::nullopt;
    formula += (size - previous) * stepAt(rowMajor(shapeOf(value)), int64_t(offset));
    previous = size;
  }
  return formula;
}

Value foldIotas(Builder &builder, Operation *op) {
  auto isIota = [](Value operand) { return bool(operand.getDefiningOp<IotaOp>()); };
  const bool picksByIota = isa<GatherOp>(op) && isIota(op->getOperand(1));
  if (picksByIota)
    return foldGather(builder, cast<GatherOp>(op), *knownFormula(op->getOperand(1)));
  if (auto elementwise = dyn_cast<ElementwiseOp>(op);
      elementwise && info(elementwise.getFunction()).isComparison &&
      llvm::any_of(op->getOperands(), isIota))
    return narrowComparison(builder, elementwise);
  const TensorType type = typeOf(op->getResult(0));
  // A slice of a table of positions, as BERT has, is an iota too.
  const bool slicesBySize = isa<ViewOp>(op) && !type.isStatic();
  if (!holdsIndices(op->getResult(0)) || std::ssize(op->getOperands()) > kMaxCases ||
      (llvm::none_of(op->getOperands(), isIota) && !slicesBySize))
    return {};
  Shape operands;
  for (OpOperand &operand : op->getOpOperands()) {
    const std::optional<Expr> formula = knownFormula(operand.get());
    if (!formula || isa<GatherOp>(op) || isHeavy(op))
      return {};
    operands.push_back(isa<ConcatOp>(op) ? *formula : formula->at(operandMap(operand)));
  }
  std::optional<Expr> result;
  if (auto concat = dyn_cast<ConcatOp>(op))
    result = concatFormula(concat, operands);
  else if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    result = applyToSizes(elementwise.getFunction(), operands);
  else if (operands.size() == 1)
    result = operands[0];
  // Kernels compute an iota in 32 bits. Long strides, as hashes have, are left to int64 arithmetic.
  auto isLong = [](const Term &term) { return std::abs(term.coefficient) > (1 << 16); };
  if (!result || llvm::any_of(result->getTerms(), isLong) ||
      std::abs(result->constantPart()) > (1 << 30))
    return {};
  return builder.iota(*result, type.getShape(), type.getElementType());
}

} // namespace vkmlc::nn
