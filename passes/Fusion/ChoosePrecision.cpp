#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/Fold.h"
#include "dialects/NN/Fp16Nodes.h"
#include "dialects/NN/Locations.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_CHOOSEPRECISION
#include "passes/Passes.h.inc"

namespace {

// Kernels compute in fp32 whatever this decides. It only marks what may be rounded to fp16:
// results where they are stored, and operands where they enter a matrix unit.

using enum Function;

/// Larger constants are masks, limits or scales, and what they touch may leave fp16's range.
constexpr double kLargestOrdinary = 16384, kSmallestNormalFp16 = 0x1p-14;

/// How large a value may be, from what it is computed from.
enum class Magnitude : uint8_t {
  Ordinary,
  Statistic, ///< A sum or a reciprocal, until it is spread over a larger tensor.
  Wide,      ///< A power, a position or a mask, until a function bounds it.
};

/// How exact its readers need a value to be.
enum class Need : uint8_t {
  None,
  Kept,      ///< A kept node reads or gives it.
  Sensitive, ///< A small error in it, or in what it is computed from, makes a large one.
};

Magnitude magnitudeOf(const nn::HostTensor &tensor) {
  if (!isFloat(tensor.getType()))
    return Magnitude::Ordinary;
  const auto offsets = llvm::seq(tensor.getStoredBytes() / tensor.getElementBytes());
  const bool isOrdinary = llvm::all_of(offsets, [&](int64_t offset) {
    return std::abs(tensor.get(offset).real) <= kLargestOrdinary;
  });
  return isOrdinary ? Magnitude::Ordinary : Magnitude::Wide;
}

/// A device may flush subnormals, which must then be no more than a thousandth of the whole.
bool survivesFlushing(const nn::HostTensor &tensor) {
  double lost = 0, all = 0;
  for (const int64_t offset : llvm::seq(tensor.getStoredBytes() / tensor.getElementBytes())) {
    const double value = tensor.get(offset).real;
    all += value * value;
    lost += std::abs(value) < kSmallestNormalFp16 ? value * value : 0;
  }
  return lost <= 1e-6 * all;
}

bool isConstant(Value value) {
  return nn::traceViews(value).source.getDefiningOp<nn::ConstantOp>();
}

bool isSensitive(nn::ElementwiseOp op) {
  const Function function = op.getFunction();
  if (function == Cast)
    return !isFloat(op.getType().getElementType());
  // A comparison with a constant is a threshold, and any other may look for a maximum.
  if (function == Less || function == LessEqual)
    return llvm::none_of(op.getInputs(), isConstant);
  return llvm::is_contained(
      {BitCast, ExactDiv, Mod, Remainder, Floor, Ceil, Round, Exp, Log, Sin, Cos, Equal}, function);
}

bool onlyMoves(Operation *op) {
  auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
  return nn::isView(op) || isa<nn::ConcatOp, nn::AppendOp>(op) ||
         (elementwise && elementwise.getFunction() == Copy);
}

/// Whether the use is a result of a branch that is computed whether or not it is taken.
bool isBranchResult(OpOperand &use) {
  auto select = dyn_cast<nn::ElementwiseOp>(use.getOwner());
  return select && select.getFunction() == Select && use.getOperandNumber() > 0 &&
         product(nn::shapeOf(select.getInputs()[0])) == 1;
}

/// A weight that the model only casts to float32 is of its float32 part.
bool isFp16InModel(Operation *op) {
  if (!isa<nn::ConstantOp>(op))
    return nn::isInFp16(op->getLoc());
  return nn::elementTypeOf(op->getResult(0)) == ElementType::F16 &&
         llvm::all_of(op->getUsers(), [](Operation *user) { return nn::isInFp16(user->getLoc()); });
}

/// Whether it is a weight, maybe a narrow one behind its cast, that flushing would spoil.
bool isTinyWeight(Value value) {
  nn::ConstantOp stored = nn::findStoredWeights(value);
  return stored && isFloat(nn::elementTypeOf(stored)) && !stored->hasAttr(nn::kFp16Attr) &&
         !survivesFlushing(*nn::HostTensor::of(stored));
}

class PrecisionChooser {
public:
  PrecisionChooser(std::set<std::string> keptNodes, bool followsModel)
      : kept(std::move(keptNodes)), followsModel(followsModel) {}

  void run(func::FuncOp function) {
    if (!followsModel)
      rewriteInOrder(function, skipRounding);
    for (Operation &op : llvm::reverse(function.front().without_terminator())) {
      noteNeeds(&op);
      noteSpeculation(&op);
    }
    for (Operation &op : function.front().without_terminator()) {
      magnitudes[op.getResult(0)] = findMagnitude(&op);
      if (followsModel && !isFp16InModel(&op))
        continue;
      if (mayStoreFp16(&op))
        op.setAttr(nn::kFp16Attr, UnitAttr::get(op.getContext()));
      if (mayRoundOperands(&op))
        op.setAttr(nn::kOperandTypeAttr, TypeAttr::get(Float16Type::get(op.getContext())));
    }
  }

private:
  bool isKept(Operation *op) const {
    return !kept.empty() && llvm::any_of(nn::nodesAt(op->getLoc()), [&](const nn::NodeName &node) {
      return kept.contains(node.name);
    });
  }

  /// A model's own casts to fp16 and back are of no use between two stores.
  static Value skipRounding(nn::Builder &, Operation *op) {
    auto sourceOfCast = [](Operation *op, ElementType from, ElementType to) {
      auto cast = dyn_cast_if_present<nn::ElementwiseOp>(op);
      const bool matches = cast && cast.getFunction() == Cast && nn::elementTypeOf(cast) == to &&
                           nn::elementTypeOf(cast.getInputs()[0]) == from;
      return matches ? cast.getInputs()[0] : Value();
    };
    const Value narrow = sourceOfCast(op, ElementType::F16, ElementType::F32);
    return narrow ? sourceOfCast(narrow.getDefiningOp(), ElementType::F32, ElementType::F16)
                  : Value();
  }

  void noteNeeds(Operation *op) {
    Need own = needs.lookup(op->getResult(0));
    if (isKept(op))
      own = needs[op->getResult(0)] = std::max(own, Need::Kept);
    auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
    auto reduce = dyn_cast<nn::ReduceOp>(op);
    const bool picks = reduce && llvm::is_contained({Min, Max}, reduce.getCombiner());
    Need passed = isKept(op) ? Need::Kept : Need::None;
    if (isa<nn::SoftmaxOp, nn::MergeOp, nn::SuppressOp>(op) ||
        (elementwise && isSensitive(elementwise)))
      passed = Need::Sensitive;
    else if (onlyMoves(op) || (own == Need::Sensitive && (elementwise || picks)))
      passed = own;
    for (const Value operand : op->getOperands())
      needs[operand] = std::max(needs.lookup(operand), passed);
  }

  /// An overflow fails the run, which a branch that is not taken must not do.
  void noteSpeculation(Operation *op) {
    auto mayBeDropped = [&](OpOperand &use) {
      return isBranchResult(use) || speculative.contains(use.getOwner());
    };
    auto isDroppedPart = [&](OpOperand &use) {
      return isa<nn::ViewOp>(use.getOwner()) && mayBeDropped(use);
    };
    if (!isa<nn::ConstantOp>(op) &&
        (llvm::all_of(op->getUses(), mayBeDropped) || llvm::any_of(op->getUses(), isDroppedPart)))
      speculative.insert(op);
  }

  Magnitude findMagnitude(Operation *op) const {
    if (const std::optional<nn::HostTensor> constant = nn::HostTensor::of(op->getResult(0)))
      return magnitudeOf(*constant);
    if (auto elementwise = dyn_cast<nn::ElementwiseOp>(op))
      return findMagnitude(elementwise);
    if (isa<nn::ConvOp, nn::ContractOp, nn::SoftmaxOp, nn::RecurOp>(op))
      return Magnitude::Ordinary;
    if (auto align = dyn_cast<nn::AlignOp>(op); align && align.getCombiner() == Add)
      return Magnitude::Statistic;
    auto reduce = dyn_cast<nn::ReduceOp>(op);
    Magnitude magnitude = isa<nn::IotaOp>(op) ? Magnitude::Wide
                          : reduce && llvm::is_contained({Add, Mul}, reduce.getCombiner())
                              ? Magnitude::Statistic
                              : Magnitude::Ordinary;
    // The fill of a pooling window is never its result.
    const bool isPooled =
        isa<nn::ViewOp>(op) && llvm::all_of(op->getUsers(), llvm::IsaPred<nn::ReduceOp>);
    for (const Value operand : op->getOperands().take_front(isPooled ? 1 : op->getNumOperands()))
      if (isFloat(nn::elementTypeOf(operand)))
        magnitude = std::max(magnitude, magnitudes.lookup(operand));
    return magnitude;
  }

  Magnitude findMagnitude(nn::ElementwiseOp op) const {
    const Function function = op.getFunction();
    const Value first = op.getInputs()[0];
    if (isConversion(function) && !isFloat(nn::elementTypeOf(first)))
      return info(nn::elementTypeOf(first)).bitCount > 8 ? Magnitude::Wide : Magnitude::Ordinary;
    if (function == Exp || function == Pow || (function == Mul && first == op.getInputs()[1]))
      return Magnitude::Wide;
    if (llvm::is_contained({Sqrt, InverseSqrt}, function) || (function == Div && isConstant(first)))
      return Magnitude::Statistic;
    if (llvm::is_contained({Log, Log1p, Tanh, Sigmoid, Erf, Sin, Cos}, function))
      return Magnitude::Ordinary;
    Magnitude magnitude = Magnitude::Ordinary;
    for (const Value input : op.getInputs()) {
      const Magnitude given = magnitudes.lookup(input);
      const bool isSpread = given == Magnitude::Statistic && nn::shapeOf(input) != nn::shapeOf(op);
      const bool isLimit = (function == Min || function == Max) && isConstant(input);
      if (isFloat(nn::elementTypeOf(input)) && !isSpread && !isLimit)
        magnitude = std::max(magnitude, given);
    }
    return magnitude;
  }

  bool mayStoreFp16(Operation *op) const {
    const Value result = op->getResult(0);
    if (!llvm::is_contained({ElementType::F32, ElementType::F16}, nn::elementTypeOf(result)) ||
        nn::isView(op) || nn::worksInResult(op) || speculative.contains(op) ||
        needs.lookup(result) != Need::None || magnitudes.lookup(result) != Magnitude::Ordinary)
      return false;
    if (const std::optional<nn::HostTensor> constant = nn::HostTensor::of(result))
      return !constant->isSplat() && constant->getElementCount() >= nn::kMaxListLength &&
             survivesFlushing(*constant);
    // The parts lie in the whole, where their other readers find them too.
    return !isa<nn::ConcatOp>(op) || llvm::all_of(op->getOperands(), [](Value part) {
      Operation *producer = nn::rearrangedBase(part).getDefiningOp();
      return producer && producer->hasAttr(nn::kFp16Attr);
    });
  }

  bool mayRoundOperands(Operation *op) const {
    return isa<nn::ConvOp, nn::ContractOp>(op) &&
           nn::elementTypeOf(op->getResult(0)) == ElementType::F32 && !isKept(op) &&
           !speculative.contains(op) && llvm::all_of(op->getOperands(), [&](Value operand) {
             const Value source = nn::traceViews(operand).source;
             return magnitudes.lookup(operand) == Magnitude::Ordinary &&
                    needs.lookup(source) != Need::Kept && !isTinyWeight(source);
           });
  }

  std::set<std::string> kept;
  bool followsModel;
  DenseSet<Operation *> speculative;
  DenseMap<Value, Need> needs;
  DenseMap<Value, Magnitude> magnitudes;
};

struct ChoosePrecisionPass : impl::ChoosePrecisionBase<ChoosePrecisionPass> {
  using ChoosePrecisionBase::ChoosePrecisionBase;

  void runOnOperation() override {
    if (followsModel && !nn::hasFp16Nodes(getOperation()))
      return markAllAnalysesPreserved();
    PrecisionChooser(nn::findNodes(getOperation(), *keptNodes), followsModel).run(getOperation());
  }
};

} // namespace
} // namespace vkmlc
