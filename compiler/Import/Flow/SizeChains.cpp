// A float is followed as the fraction that it stands for. While numerators stay below 2^23, two
// roundings move it by less than one over its denominator, and so past no whole number. That leaves
// the fractions that are whole, which an inexact factor may miss on a known side.

#include "compiler/Import/Flow/SizeChains.h"

#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"

#include <cmath>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

constexpr int64_t kMaxNumerator = (1 << 23) - 1, kMaxDenominator = 4096;
constexpr int kMaxRoundings = 2;
/// These bound the search, which most tensors of data fail only at a graph input.
constexpr int64_t kMaxElements = 64, kMaxSteps = 1024;

struct Number : Ratio {
  /// With none, the denominator is a power of two.
  int roundings = 0;
  /// Whether a product with it that should be whole may come out nearer to zero, or farther.
  bool mayFallShort = false, mayOvershoot = false;
  /// The very value, if no symbol has a part in it.
  std::optional<Scalar> known;

  bool isWhole() const { return roundings == 0 && denominator == 1; }
};

Number whole(const Expr &size) {
  Number number{{size}};
  if (size.isConstant())
    number.known = {static_cast<double>(size.constantPart()), size.constantPart()};
  return number;
}

Number fromScalar(Scalar value, ElementType type) {
  std::array<char, 8> bytes{};
  storeScalar(type, value, bytes.data());
  value = loadScalar(type, bytes.data());
  if (!isFloat(type))
    return whole(value.integer);
  const bool isDouble = type == ElementType::F64;
  for (int64_t denominator = 1; denominator <= kMaxDenominator; ++denominator) {
    const auto divisor = static_cast<double>(denominator);
    const double numerator = std::round(value.real * divisor), ratio = numerator / divisor;
    if (!(std::abs(numerator) <= kMaxNumerator))
      break;
    if ((isDouble ? ratio : static_cast<float>(ratio)) != value.real)
      continue;
    const double error = numerator == 0 ? 0 : std::fma(value.real, divisor, -numerator) / numerator;
    // Within a quarter of the last place, a product rounds back to the whole number.
    const double harmless = isDouble ? 0x0.fffp-54 : 0x0.fffp-25;
    return {{static_cast<int64_t>(numerator), denominator},
            error != 0,
            error<-harmless, error>
                harmless,
            value};
  }
  return {.roundings = kMaxRoundings + 1, .known = value};
}

/// Undecided comparisons and logic, with 1 for true.
std::optional<Expr> applyLogic(Function function, ArrayRef<Expr> operands) {
  if (llvm::any_of(operands, [](const Expr &operand) { return operand.norm() > kMaxExtent; }))
    return std::nullopt;
  const Expr &a = operands.front(), &b = operands.back();
  // clang-format off
  switch (function) {
  case Equal: return 1 - minimum(magnitude(a - b), 1);
  case Less: return clamp(b - a, 0, 1);
  case LessEqual: return clamp(b - a + 1, 0, 1);
  case And: return minimum(a, b);
  case Or: return maximum(a, b);
  case Not: return 1 - a;
  case Select: return b + a * (operands[1] - b);
  default: return std::nullopt;
  }
  // clang-format on
}

class Tracer {
public:
  std::optional<Number> element(Value value, ArrayRef<int64_t> index) {
    Operation *op = value.getDefiningOp();
    if (!op || !nn::typeOf(value).isStatic() || nn::typeOf(value).isEmpty() || ++steps > kMaxSteps)
      return std::nullopt;
    const int64_t offset = rowMajor(nn::shapeOf(value)).evaluate(index);
    if (const std::optional<nn::HostTensor> tensor = nn::HostTensor::of(value))
      return fromScalar(tensor->get(offset), tensor->getType());
    if (auto sizes = dyn_cast<nn::SizesOp>(op))
      return whole(sizes.getValues()[offset]);
    if (auto iota = dyn_cast<nn::IotaOp>(op))
      return whole(iota.getValue().at(toShape(index)));
    if (auto concat = dyn_cast<nn::ConcatOp>(op))
      return elementOfPart(concat, Extents(index));
    if (auto gather = dyn_cast<nn::GatherOp>(op))
      return pickedElement(gather, Extents(index));
    if (nn::isView(op) && op->getNumOperands() == 1)
      return read(op->getOpOperand(0), index);
    auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
    if (!elementwise)
      return std::nullopt;
    if (elementwise.getFunction() == Function::Require)
      return read(op->getOpOperand(1), index);
    SmallVector<Number, 3> operands;
    for (OpOperand &operand : op->getOpOperands()) {
      const std::optional<Number> number = read(operand, index);
      if (!number)
        return std::nullopt;
      operands.push_back(*number);
    }
    return compute(elementwise.getFunction(), nn::elementTypeOf(op->getOperands().back()),
                   nn::elementTypeOf(value), operands);
  }

  std::optional<Number> compute(Function function, ElementType from, ElementType to,
                                ArrayRef<Number> operands) {
    if (llvm::all_of(operands, [](const Number &operand) { return operand.known; })) {
      const auto values = llvm::map_to_vector(operands, [](auto &each) { return *each.known; });
      return fromScalar(apply(function, from, to, values), to);
    }
    const bool isNarrow = info(to).byteCount < 4 && to != ElementType::Bool;
    if (isNarrow || info(to).kind == ElementTypeInfo::Kind::Unsigned ||
        llvm::any_of(operands, [](auto &operand) { return operand.roundings > kMaxRoundings; }))
      return std::nullopt;
    std::optional<Number> result = computeUnchecked(function, from, to, operands);
    if (!result || result->roundings > kMaxRoundings)
      return std::nullopt;
    if (isFloat(to)) {
      const Range divisor = result->denominator.range();
      if (divisor.low > kMaxNumerator || result->numerator.divisor() > kMaxNumerator)
        return std::nullopt;
      const std::string text = result->numerator.plain() + " must be below 2^23 to pass as a float";
      require(kMaxNumerator - result->numerator, text);
      require(kMaxNumerator + result->numerator, text);
    }
    return result;
  }

  void noteRules(nn::Builder &builder) const {
    for (const auto &[size, text] : rules)
      builder.requireNonNegative(size, text);
  }

private:
  void require(const Expr &size, std::string text) { rules.emplace_back(size, std::move(text)); }

  std::optional<Number> read(OpOperand &operand, ArrayRef<int64_t> index) {
    if (!nn::typeOf(operand.get()).isStatic())
      return std::nullopt;
    const Index position = compose(nn::operandMap(operand), toShape(index));
    return isStatic(position) ? element(operand.get(), toExtents(position)) : std::nullopt;
  }

  std::optional<Number> elementOfPart(nn::ConcatOp op, Extents index) {
    for (const Value part : op.getParts()) {
      const Expr &length = nn::shapeOf(part)[op.getAxis()];
      if (index[op.getAxis()] < length.constantPart())
        return element(part, index);
      index[op.getAxis()] -= length.constantPart();
    }
    llvm_unreachable("the parts cover the result");
  }

  std::optional<Number> pickedElement(nn::GatherOp op, Extents index) {
    const std::optional<Number> picked = read(op.getIndicesMutable(), index);
    const Expr &length = nn::shapeOf(op.getSource())[op.getAxis()];
    if (!picked || !picked->known || !length.isConstant())
      return std::nullopt;
    const int64_t position = picked->known->integer, count = length.constantPart();
    index.push_back(std::clamp<int64_t>(position < 0 ? position + count : position, 0, count - 1));
    return read(op.getSourceMutable(), index);
  }

  std::optional<Number> computeUnchecked(Function function, ElementType from, ElementType to,
                                         ArrayRef<Number> operands) {
    Number a = operands.front();
    const Number &b = operands.back();
    if (function == Cast && to == ElementType::Bool)
      return a.isWhole() ? std::optional(whole(minimum(magnitude(a.numerator), 1))) : std::nullopt;
    if (function == Cast && isFloat(to)) {
      a.roundings += a.roundings > 0;
      return a;
    }
    if (isFloat(from) && llvm::is_contained({Cast, Floor, Ceil}, function))
      return round(function, a);
    if (isFloat(from) && (function == Add || function == Sub))
      return add(a, b, function == Add ? 1 : -1);
    if (isFloat(from) && (function == Mul || function == Div))
      return function == Mul ? multiply(a, b) : divide(a, b);
    if (!llvm::all_of(operands, [](const Number &operand) { return operand.isWhole(); }))
      return std::nullopt;
    const auto sizes = llvm::map_to_vector(operands, [](auto &each) { return each.numerator; });
    std::optional<Expr> size = nn::applyToSizes(function, sizes);
    if (!size)
      size = applyLogic(function, sizes);
    return size ? std::optional(whole(*size)) : std::nullopt;
  }

  std::optional<Number> round(Function function, const Number &a) {
    if (function == Ceil ? a.mayOvershoot : a.mayFallShort)
      return std::nullopt;
    if (a.mayFallShort || a.mayOvershoot)
      require(a.numerator, a.numerator.plain() + " must not be negative");
    if (function != Cast)
      return whole((function == Floor ? floorDiv : ceilDiv)(a.numerator, a.denominator));
    const std::optional<Expr> quotient = nn::applyToSizes(Div, {a.numerator, a.denominator});
    return quotient ? std::optional(whole(*quotient)) : std::nullopt;
  }

  static std::optional<Number> add(const Number &a, const Number &b, int64_t sign) {
    const int roundings = a.roundings + b.roundings;
    if (roundings > 0 && !a.isWhole() && !b.isWhole())
      return std::nullopt;
    return Number{{a.numerator * b.denominator + b.numerator * a.denominator * sign,
                   a.denominator * b.denominator},
                  roundings + (roundings > 0)};
  }

  static std::optional<Number> multiply(const Number &a, const Number &b) {
    const Number &inexact = a.roundings > 0 ? a : b, &exact = a.roundings > 0 ? b : a;
    if (exact.roundings > 0 || (inexact.roundings > 0 && !inexact.known))
      return std::nullopt;
    return Number{{a.numerator * b.numerator, a.denominator * b.denominator},
                  inexact.roundings + (inexact.roundings > 0),
                  inexact.mayFallShort,
                  inexact.mayOvershoot};
  }

  std::optional<Number> divide(const Number &a, const Number &b) {
    if (a.roundings > 0 || (b.roundings > 0 && !b.known) || b.numerator.range().high <= 0)
      return std::nullopt;
    require(b.numerator - 1, "the divisor " + b.numerator.plain() + " must be positive");
    const bool isExact =
        b.roundings == 0 && b.known && llvm::isPowerOf2_64(b.numerator.constantPart());
    return Number{{a.numerator * b.denominator, a.denominator * b.numerator},
                  b.roundings + !isExact,
                  b.mayOvershoot,
                  b.mayFallShort};
  }

  std::vector<std::pair<Expr, std::string>> rules;
  int64_t steps = 0;
};

} // namespace

std::optional<Shape> traceSizes(nn::Builder &builder, Value value) {
  const nn::TensorType type = nn::typeOf(value);
  if (!type.isStatic() || type.getElementCount() > kMaxElements)
    return std::nullopt;
  Tracer tracer;
  Shape sizes;
  forEachIndex(type.getExtents(), [&](ArrayRef<int64_t> index) {
    if (const std::optional<Number> number = tracer.element(value, index);
        number && number->isWhole())
      sizes.push_back(number->numerator);
  });
  if (std::ssize(sizes) != type.getElementCount())
    return std::nullopt;
  tracer.noteRules(builder);
  return sizes;
}

Value recoverSizes(nn::Builder &builder, Value value) {
  const ElementType type = nn::elementTypeOf(value);
  if ((type != ElementType::I64 && type != ElementType::I32) || nn::knownIntegers(value))
    return value;
  const std::optional<Shape> sizes = traceSizes(builder, value);
  return sizes ? builder.sizes(*sizes, nn::shapeOf(value), type) : value;
}

std::optional<ScaledSize> scaleSize(nn::Builder &builder, const Expr &size, double scale) {
  constexpr ElementType kFloat = ElementType::F32;
  Tracer tracer;
  const Number factor = fromScalar({.real = scale}, kFloat);
  std::optional<Number> scaled = tracer.compute(Mul, kFloat, kFloat, {whole(size), factor});
  if (scaled)
    scaled = tracer.compute(Floor, kFloat, kFloat, *scaled);
  if (!scaled)
    return std::nullopt;
  tracer.noteRules(builder);
  return ScaledSize{{factor.numerator, factor.denominator}, scaled->numerator};
}

} // namespace vkmlc
