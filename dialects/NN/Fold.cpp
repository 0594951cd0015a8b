#include "dialects/NN/Fold.h"

#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/Evaluate.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// A fold may add this much to the weights. A larger result is computed on the device.
constexpr int64_t kMaxGrowthBytes = 1 << 20;
/// A reduction may take this many steps, about a second's worth.
constexpr int64_t kMaxSteps = 1 << 24;

/// Each fold's result is kept to the end of a compile, so a small model could fill memory with a
/// chain of them. What is over the budget is computed on the device.
class FoldBudget : public DialectInterface::Base<FoldBudget> {
public:
  explicit FoldBudget(Dialect *dialect) : Base(dialect) {}

  static FoldBudget &of(Operation *op) {
    auto *found = op->getDialect()->getRegisteredInterface<FoldBudget>();
    return found ? *found : op->getDialect()->addInterface<FoldBudget>();
  }

  /// Work is counted as bytes too. Lists of sizes, axes and the like are free.
  bool spend(Operation *op, int64_t byteCount) {
    for (const Value operand : op->getOperands())
      if (noteConstant(operand))
        left += kFoldsOfEachWeight * HostTensor::of(operand)->getStoredBytes();
    if (byteCount <= 8 * kMaxListLength)
      return true;
    const bool fits = byteCount <= left;
    left -= fits ? byteCount : 0;
    return fits;
  }

  /// Whether it is new.
  bool noteConstant(Value value) {
    auto constant = value.getDefiningOp<ConstantOp>();
    return constant && seen.insert(constant.getValue()).second;
  }

private:
  static constexpr int64_t kFoldsOfEachWeight = 16;
  int64_t left = int64_t{64} << 20;
  DenseSet<Attribute> seen;
};

bool isEmpty(Value value) { return typeOf(value).isEmpty(); }

bool isConstantWhere(Value value, llvm::function_ref<bool(int64_t)> holds) {
  const std::optional<HostTensor> tensor = HostTensor::of(value);
  return tensor && llvm::all_of(llvm::seq(tensor->getStoredBytes() / tensor->getElementBytes()),
                                [&](int64_t offset) { return holds(tensor->get(offset).integer); });
}

/// Ops with no elements, or with none to read.
Value foldEmpty(Builder &builder, Operation *op) {
  const TensorType type = typeOf(op->getResult(0));
  const ElementType element = type.getElementType();
  if (type.isEmpty())
    return builder.splat(element, type.getShape(), {});
  if (isa<ConcatOp>(op) || llvm::none_of(op->getOperands(), isEmpty))
    return {};
  if (auto view = dyn_cast<ViewOp>(op); view && view.getFill())
    return builder.folding().broadcast(view.getFill(), type.getShape());
  const std::optional<Reduction> reduction = reductionOf(op);
  return reduction
             ? builder.splat(element, type.getShape(), identityOf(reduction->combiner, element))
             : Value();
}

Value foldConstants(Builder &builder, Operation *op) {
  SmallVector<HostTensor> operands;
  int64_t operandBytes = 0;
  for (const Value operand : op->getOperands()) {
    const std::optional<HostTensor> tensor = HostTensor::of(operand);
    if (!tensor)
      return {};
    operandBytes += tensor->getStoredBytes();
    operands.push_back(*tensor);
  }
  const TensorType type = typeOf(op->getResult(0));
  const ElementType element = type.getElementType();
  if (llvm::all_of(operands, [](const HostTensor &tensor) { return tensor.isSplat(); })) {
    const auto values = llvm::map_to_vector(operands, [](auto &tensor) { return tensor.get(0); });
    if (isView(op) && operands.size() == 1)
      return builder.splat(element, type.getShape(), values[0]);
    if (auto elementwise = dyn_cast<ElementwiseOp>(op))
      return builder.splat(
          element, type.getShape(),
          apply(elementwise.getFunction(), operands.back().getType(), element, values));
  }
  if (widensWeights(op))
    return {};
  // A cast may widen: what counts is whether elements are multiplied.
  const int64_t widening =
      isa<ElementwiseOp>(op) ? operands.back().getElementBytes() : info(element).byteCount;
  if (type.getElementCount() * widening > operandBytes + kMaxGrowthBytes)
    return {};
  const std::optional<Reduction> reduction = reductionOf(op);
  const int64_t termCount = reduction ? product(toExtents(reduction->extents)) : 0;
  if (termCount > kMaxSteps / type.getElementCount())
    return {};
  FoldBudget &budget = FoldBudget::of(op);
  const bool sharesBytes = isa<ReshapeOp>(op) && element != ElementType::Bool;
  if (!budget.spend(
          op, sharesBytes ? 0 : type.getElementCount() * (info(element).byteCount + termCount)))
    return {};
  const Value result = builder.constant(
      sharesBytes
          ? HostTensor(element, type.getExtents(),
                       ArrayRef(operands[0].element(0), operands[0].getStoredBytes()), nullptr)
          : evaluate(op, operands));
  budget.noteConstant(result);
  return result;
}

/// As in the product of a shape.
Value foldReducedSizes(Builder &builder, ReduceOp op) {
  const std::optional<Shape> terms = knownIntegers(op.getSource());
  if (!terms)
    return {};
  const Shape &shape = shapeOf(op.getSource());
  const Extents kept = otherAxes(std::ssize(shape), op.getAxes());
  const Expr target = linearize(select(coordinates(std::ssize(shape)), kept), select(shape, kept));
  std::vector<std::optional<Expr>> totals(op.getType().getElementCount());
  const Expr *term = terms->begin();
  bool known = true;
  forEachIndex(toExtents(shape), [&](ArrayRef<int64_t> index) {
    std::optional<Expr> &total = totals[target.evaluate(index)];
    total = total ? applyToSizes(op.getCombiner(), {*total, *term}) : *term;
    known &= total.has_value();
    ++term;
  });
  if (!known)
    return {};
  return builder.sizes(llvm::map_to_vector<4>(totals, [](auto &total) { return *total; }),
                       op.getType().getShape(), op.getType().getElementType());
}

/// Ops on lists of sizes. The evaluator moves positions in a table of expressions about.
Value foldSizes(Builder &builder, Operation *op) {
  const TensorType type = typeOf(op->getResult(0));
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  const bool holdsSizes =
      llvm::is_contained({ElementType::I64, ElementType::I32}, type.getElementType()) ||
      (elementwise && info(elementwise.getFunction()).isComparison);
  auto isSizes = [](Value operand) { return bool(operand.getDefiningOp<SizesOp>()); };
  if (!holdsSizes || llvm::none_of(op->getOperands(), isSizes) ||
      type.getElementCount() > kMaxListLength)
    return {};
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return foldReducedSizes(builder, reduce);
  if (isHeavy(op) || (isa<GatherOp>(op) && isSizes(op->getOperand(1))))
    return {};

  SmallVector<Shape> elements;
  for (const Value operand : op->getOperands()) {
    std::optional<Shape> values = knownIntegers(operand);
    if (!values)
      return {};
    elements.push_back(std::move(*values));
  }

  Shape results;
  if (elementwise) {
    bool known = true;
    forEachIndex(type.getExtents(), [&](ArrayRef<int64_t> index) {
      Shape values;
      for (auto [list, operand] : llvm::zip_equal(elements, op->getOpOperands()))
        values.push_back(
            list[linearize(operandMap(operand), shapeOf(operand.get())).evaluate(index)]);
      const std::optional<Expr> result = applyToSizes(elementwise.getFunction(), values);
      known &= result.has_value();
      results.push_back(result.value_or(0));
    });
    return known ? builder.sizes(results, type.getShape(), type.getElementType()) : Value();
  }

  Shape table;
  SmallVector<HostTensor> positions;
  for (auto [list, operand] : llvm::zip_equal(elements, op->getOperands())) {
    HostTensor &tensor =
        positions.emplace_back(type.getElementType(), typeOf(operand).getExtents());
    for (auto [offset, value] : llvm::enumerate(list)) {
      tensor.set(offset, {.integer = std::ssize(table)});
      table.push_back(value);
    }
  }
  if (isa<GatherOp>(op))
    positions[1] = *HostTensor::of(op->getOperand(1));
  const HostTensor moved = evaluate(op, positions);
  for (int64_t offset = 0; offset < moved.getElementCount(); ++offset)
    results.push_back(table[moved.get(offset).integer]);
  return builder.sizes(results, type.getShape(), type.getElementType());
}

} // namespace

std::optional<Expr> applyToSizes(Function function, ArrayRef<Expr> operands) {
  if (function == Function::Select)
    return operands[0].isConstant() ? std::optional(operands[operands[0] == 0 ? 2 : 1])
                                    : std::nullopt;
  const Expr &a = operands.front(), &b = operands.back();
  // Exporters write the ends of int64 for "to the end", which no arithmetic here could hold.
  for (const auto &[own, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (own.norm() <= kMaxExtent)
      continue;
    const bool losesAlways = other.isSize() && !other.isConstant() &&
                             ((function == Function::Min && own == INT64_MAX) ||
                              (function == Function::Max && own == INT64_MIN));
    return losesAlways ? std::optional(other) : std::nullopt;
  }
  // A size that is 0 leaves the division without a value; an element that is 0 must give 0.
  const bool divides = b.range().low >= (b.isSize() ? 0 : 1) && b != 0;
  // Rounding toward zero is rounding down on each side of it.
  const Expr above = maximum(a, 0), below = maximum(a * -1, 0);
  const Range difference = (a - b).range();
  auto decide = [](bool surelyTrue, bool surelyFalse) {
    return surelyTrue || surelyFalse ? std::optional<Expr>(surelyTrue) : std::nullopt;
  };
  // clang-format off
  switch (function) {
  case Function::Copy: case Function::Cast: return a;
  case Function::Add: return a + b;
  case Function::Sub: return a - b;
  case Function::Mul: return a * b;
  case Function::Neg: return a * -1;
  case Function::Abs: return magnitude(a);
  case Function::Min: return minimum(a, b);
  case Function::Max: return maximum(a, b);
  case Function::Equal: return decide(a == b, difference.low > 0 || difference.high < 0);
  case Function::Less: return decide(difference.high < 0, difference.low >= 0);
  case Function::LessEqual: return decide(difference.high <= 0, difference.low > 0);
  case Function::Div:
    return divides ? std::optional(floorDiv(above, b) - floorDiv(below, b)) : std::nullopt;
  case Function::Mod: return divides ? std::optional(mod(a, b)) : std::nullopt;
  case Function::Remainder:
    return divides ? std::optional(mod(above, b) - mod(below, b)) : std::nullopt;
  default: return std::nullopt;
  }
  // clang-format on
}

std::optional<Shape> knownIntegers(Value value) {
  if (auto sizes = value.getDefiningOp<SizesOp>())
    return sizes.getValues();
  const std::optional<HostTensor> tensor = HostTensor::of(value);
  if (!tensor || isFloat(tensor->getType()) || tensor->getElementCount() > kMaxListLength)
    return std::nullopt;
  Shape values;
  for (int64_t offset = 0; offset < tensor->getElementCount(); ++offset)
    values.push_back(tensor->get(offset).integer);
  return values;
}

bool hasNoZero(Value value) {
  return isConstantWhere(value, [](int64_t element) { return element != 0; });
}

bool mayFail(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return elementwise.getFunction() == Function::Require && !hasNoZero(op->getOperand(0));
  auto gather = dyn_cast<GatherOp>(op);
  if (!gather || !op->hasAttr(kFailureAttr))
    return false;
  const int64_t length = shapeOf(gather.getSource())[gather.getAxis()].range().low;
  const int64_t least = op->hasAttr(kFromStartAttr) ? 0 : -length;
  return !isConstantWhere(gather.getIndices(),
                          [&](int64_t index) { return least <= index && index < length; });
}

Value foldToKnownValue(Builder &builder, Operation *op) {
  if (!isa<Primitive>(op))
    return {};
  const TensorType type = typeOf(op->getResult(0));
  if (auto sizes = dyn_cast<SizesOp>(op))
    return isStatic(sizes.getValues())
               ? builder.sizes(sizes.getValues(), type.getShape(), type.getElementType())
               : Value();
  if (const Value empty = foldEmpty(builder, op))
    return empty;
  auto isSymbol = [](const Atom &leaf) { return leaf.kind == Atom::Kind::Symbol; };
  auto hasSymbol = [&](const Expr &expr) { return expr.anyLeaf(isSymbol); };
  if (auto view = dyn_cast<ViewOp>(op); view && llvm::any_of(view.getMap(), hasSymbol))
    return {};
  // Passes make iotas of floats in order to spare a constant.
  if (auto iota = dyn_cast<IotaOp>(op);
      iota && (hasSymbol(iota.getValue()) || isFloat(type.getElementType())))
    return {};
  if (auto conv = dyn_cast<ConvOp>(op); conv && !isStatic(conv.getPads()))
    return {};
  if (auto merge = dyn_cast<MergeOp>(op); merge && !isStatic({merge.getRun(), merge.getKept()}))
    return {};
  if (!type.isStatic() || mayFail(op))
    return {};
  if (const Value constant = foldConstants(builder, op))
    return constant;
  return foldSizes(builder, op);
}

} // namespace vkmlc::nn
