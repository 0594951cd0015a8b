#include "dialects/NN/Scalar.h"

#include "dialects/NN/NarrowFloat.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace vkmlc {
namespace {

using Kind = ElementTypeInfo::Kind;
using Domain = FunctionInfo::Domain;
using enum Function;

constexpr ElementTypeInfo kElementTypes[] = {
    {ElementType::F32, "float32", Kind::Float, 4},
    {ElementType::I64, "int64", Kind::Signed, 8},
    {ElementType::I32, "int32", Kind::Signed, 4},
    {ElementType::Bool, "bool", Kind::Bool, 1},
    {ElementType::U8, "uint8", Kind::Unsigned, 1},
    {ElementType::I8, "int8", Kind::Signed, 1},
    {ElementType::U16, "uint16", Kind::Unsigned, 2},
    {ElementType::I16, "int16", Kind::Signed, 2},
    {ElementType::U32, "uint32", Kind::Unsigned, 4},
    {ElementType::U64, "uint64", Kind::Unsigned, 8},
    {ElementType::F16, "float16", Kind::Float, 2},
    {ElementType::BF16, "bfloat16", Kind::Float, 2},
    {ElementType::F64, "float64", Kind::Float, 8},
    {ElementType::F8E4M3FN, "float8_e4m3fn", Kind::Float, 1},
    {ElementType::F8E4M3FNUZ, "float8_e4m3fnuz", Kind::Float, 1},
    {ElementType::F8E5M2, "float8_e5m2", Kind::Float, 1},
    {ElementType::F8E5M2FNUZ, "float8_e5m2fnuz", Kind::Float, 1},
    {ElementType::F8E8M0, "float8_e8m0fnu", Kind::Float, 1},
    {ElementType::F4E2M1, "float4_e2m1fn", Kind::Float, 1, 4},
    {ElementType::U4, "uint4", Kind::Unsigned, 1, 4},
    {ElementType::I4, "int4", Kind::Signed, 1, 4},
    {ElementType::U2, "uint2", Kind::Unsigned, 1, 2},
    {ElementType::I2, "int2", Kind::Signed, 1, 2},
};

// In the order of the enumeration.
constexpr FunctionInfo kFunctions[] = {
    {Copy, "copy", 1, Domain::Any},
    {Cast, "cast", 1, Domain::Any},
    {BitCast, "bit_cast", 1, Domain::Any},
    {Add, "add", 2, Domain::Number},
    {Sub, "sub", 2, Domain::Number},
    {Mul, "mul", 2, Domain::Number},
    {Div, "div", 2, Domain::Number},
    {ExactDiv, "exact_div", 2, Domain::Float},
    {Mod, "mod", 2, Domain::Number},
    {Remainder, "remainder", 2, Domain::Number},
    {Pow, "pow", 2, Domain::Float},
    {Min, "min", 2, Domain::Number},
    {Max, "max", 2, Domain::Number},
    {Neg, "neg", 1, Domain::Number},
    {Abs, "abs", 1, Domain::Number},
    {Floor, "floor", 1, Domain::Float},
    {Ceil, "ceil", 1, Domain::Float},
    {Round, "round", 1, Domain::Float},
    {Sqrt, "sqrt", 1, Domain::Float},
    {InverseSqrt, "inverse_sqrt", 1, Domain::Float},
    {Exp, "exp", 1, Domain::Float},
    {Log, "log", 1, Domain::Float},
    {Log1p, "log1p", 1, Domain::Float},
    {Tanh, "tanh", 1, Domain::Float},
    {Sigmoid, "sigmoid", 1, Domain::Float},
    {Erf, "erf", 1, Domain::Float},
    {Sin, "sin", 1, Domain::Float},
    {Cos, "cos", 1, Domain::Float},
    {IsNan, "is_nan", 1, Domain::Float, true},
    {IsInf, "is_inf", 1, Domain::Float, true},
    {Equal, "equal", 2, Domain::Any, true},
    {Less, "less", 2, Domain::Number, true},
    {LessEqual, "less_equal", 2, Domain::Number, true},
    {And, "and", 2, Domain::Bool},
    {Or, "or", 2, Domain::Bool},
    {Not, "not", 1, Domain::Bool},
    {BitAnd, "bit_and", 2, Domain::Integer},
    {BitOr, "bit_or", 2, Domain::Integer},
    {BitXor, "bit_xor", 2, Domain::Integer},
    {ShiftLeft, "shift_left", 2, Domain::Integer},
    {ShiftRight, "shift_right", 2, Domain::Integer},
    {Select, "select", 3, Domain::Any},
    {Require, "require", 2, Domain::Any},
};

template <typename T>
T read(const char *from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void write(T value, char *to) {
  std::memcpy(to, &value, sizeof(T));
}

/// Turns the remainder of a division by `divisor` into the one that has the divisor's sign.
template <typename Number>
Number withSignOf(Number divisor, Number remainder) {
  return remainder != 0 && (remainder > 0) != (divisor > 0) ? remainder + divisor : remainder;
}

double applyToReals(Function function, double a, double b) {
  // clang-format off
  switch (function) {
  case Add: return a + b;
  case Sub: return a - b;
  case Mul: return a * b;
  case Div: case ExactDiv: return a / b;
  case Mod: return withSignOf(b, std::fmod(a, b));
  case Remainder: return std::fmod(a, b);
  case Pow: return std::pow(a, b);
  case Min: return std::isnan(a) || a < b ? a : b;
  case Max: return std::isnan(a) || a > b ? a : b;
  case Neg: return -a;
  case Abs: return std::abs(a);
  case Floor: return std::floor(a);
  case Ceil: return std::ceil(a);
  case Round: return std::nearbyint(a);
  case Sqrt: return std::sqrt(a);
  case InverseSqrt: return 1 / std::sqrt(a);
  case Exp: return std::exp(a);
  case Log: return std::log(a);
  case Log1p: return std::log1p(a);
  case Tanh: return std::tanh(a);
  case Sigmoid: return 1 / (1 + std::exp(-a));
  case Erf: return std::erf(a);
  case Sin: return std::sin(a);
  case Cos: return std::cos(a);
  case IsNan: return std::isnan(a);
  case IsInf: return std::isinf(a);
  case Equal: return a == b;
  case Less: return a < b;
  case LessEqual: return a <= b;
  default: llvm_unreachable("not a function of reals");
  }
  // clang-format on
}

/// Overflow wraps, division rounds toward zero, and dividing by zero gives zero.
template <typename Integer>
uint64_t applyToIntegers(Function function, Integer a, Integer b, uint64_t bitCount) {
  const uint64_t x = a, y = b;
  const Integer remainder = b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
  // clang-format off
  switch (function) {
  case Add: return x + y;
  case Sub: return x - y;
  case Mul: return x * y;
  case Div: return b == 0 ? 0 : std::cmp_equal(b, -1) ? -x : a / b;
  case Mod: return withSignOf(b, remainder);
  case Remainder: return remainder;
  case Min: return std::min(a, b);
  case Max: return std::max(a, b);
  case Neg: return -x;
  case Abs: return std::cmp_less(a, 0) ? -x : x;
  case Equal: return a == b;
  case Less: return a < b;
  case LessEqual: return a <= b;
  case And: return a && b;
  case Or: return a || b;
  case Not: return !a;
  case BitAnd: return x & y;
  case BitOr: return x | y;
  case BitXor: return x ^ y;
  case ShiftLeft: return y < bitCount ? x << y : 0;
  case ShiftRight: return y < bitCount ? (x & llvm::maxUIntN(bitCount)) >> y : 0;
  default: llvm_unreachable("not a function of integers");
  }
  // clang-format on
}

} // namespace

llvm::ArrayRef<ElementTypeInfo> allElementTypes() { return kElementTypes; }

const ElementTypeInfo &info(ElementType type) {
  // It is asked for each element of a weight.
  static constexpr auto kByNumber = [] {
    std::array<const ElementTypeInfo *, size_t(ElementType::I2) + 1> table{};
    for (const ElementTypeInfo &entry : kElementTypes)
      table[size_t(entry.type)] = &entry;
    return table;
  }();
  return *kByNumber[size_t(type)];
}

const FunctionInfo &info(Function function) { return kFunctions[static_cast<int>(function)]; }

bool runsOnDevice(Function function, ElementType operandType) {
  return operandType != ElementType::F64 || (function != Sin && function != Cos);
}

std::optional<Function> functionNamed(llvm::StringRef name) {
  const auto *found = llvm::find_if(kFunctions, [&](auto &entry) { return entry.name == name; });
  return found == std::end(kFunctions) ? std::nullopt : std::optional(found->function);
}

bool FunctionInfo::accepts(ElementType type) const {
  if (domain == Domain::Float)
    return isFloat(type);
  if (domain == Domain::Integer)
    return !isFloat(type) && type != ElementType::Bool;
  return domain == Domain::Any || (domain == Domain::Bool) == (type == ElementType::Bool);
}

Scalar Scalar::of(ElementType type, double value) {
  const ElementTypeInfo &target = info(type);
  if (target.kind == Kind::Float)
    return {.real = value};
  if (target.kind == Kind::Bool)
    return {.integer = value != 0};
  // ONNX leaves values out of range undefined. They saturate, and NaN becomes zero.
  if (std::isnan(value))
    return {};
  const uint64_t bits = target.bitCount;
  const bool isSigned = target.kind == Kind::Signed;
  const int64_t lowest = isSigned ? llvm::minIntN(bits) : 0;
  const uint64_t highest = isSigned ? llvm::maxIntN(bits) : llvm::maxUIntN(bits);
  if (value <= static_cast<double>(lowest))
    return {.integer = lowest};
  if (value < 0)
    return {.integer = static_cast<int64_t>(value)};
  const bool fits = value < static_cast<double>(highest);
  return {.integer = static_cast<int64_t>(fits ? static_cast<uint64_t>(value) : highest)};
}

double Scalar::toDouble(ElementType type) const {
  if (isFloat(type))
    return real;
  return type == ElementType::U64 ? static_cast<double>(static_cast<uint64_t>(integer))
                                  : static_cast<double>(integer);
}

Scalar loadScalar(ElementType type, const char *from) {
  if (type == ElementType::F32)
    return {.real = read<float>(from)};
  if (type == ElementType::F64)
    return {.real = read<double>(from)};
  const ElementTypeInfo &source = info(type);
  uint64_t bits = 0;
  std::memcpy(&bits, from, source.byteCount);
  bits &= llvm::maxUIntN(source.bitCount);
  if (source.kind == Kind::Float)
    return {.real = decodeNarrowFloat(type, static_cast<uint32_t>(bits))};
  if (source.kind == Kind::Signed)
    return {.integer = llvm::SignExtend64(bits, source.bitCount)};
  return {.integer = source.kind == Kind::Bool ? bits != 0 : static_cast<int64_t>(bits)};
}

void storeScalar(ElementType type, Scalar value, char *to) {
  if (type == ElementType::F32) {
    write(static_cast<float>(value.real), to);
  } else if (type == ElementType::F64) {
    write(value.real, to);
  } else {
    const uint64_t bits = isFloat(type) ? encodeNarrowFloat(type, value.real)
                                        : value.integer & llvm::maxUIntN(info(type).bitCount);
    std::memcpy(to, &bits, info(type).byteCount);
  }
}

Scalar apply(Function function, ElementType operandType, ElementType resultType,
             llvm::ArrayRef<Scalar> operands) {
  const Scalar a = operands.front(), b = operands.back();
  if (function == Copy)
    return a;
  if (function == Require)
    return b;
  if (function == Select)
    return a.integer != 0 ? operands[1] : operands[2];
  if (function == BitCast) {
    std::array<char, 8> bytes{};
    storeScalar(operandType, a, bytes.data());
    return loadScalar(resultType, bytes.data());
  }
  if (function == Cast) {
    const bool wraps = !isFloat(operandType) && !isFloat(resultType);
    return wraps && resultType != ElementType::Bool
               ? a
               : Scalar::of(resultType, a.toDouble(operandType));
  }
  if (isFloat(operandType))
    return Scalar::of(resultType, applyToReals(function, a.real, b.real));
  const int64_t width = info(operandType).bitCount;
  const uint64_t bits = operandType == ElementType::U64
                            ? applyToIntegers<uint64_t>(function, a.integer, b.integer, width)
                            : applyToIntegers<int64_t>(function, a.integer, b.integer, width);
  return {.integer = static_cast<int64_t>(bits)};
}

Scalar identityOf(Function combiner, ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (combiner == Min || combiner == Max)
    return Scalar::of(type, combiner == Min ? kInfinity : -kInfinity);
  return Scalar::of(type, combiner == Mul ? 1 : 0);
}

} // namespace vkmlc
