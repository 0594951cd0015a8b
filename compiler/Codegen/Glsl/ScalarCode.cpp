#include "compiler/Codegen/Glsl/ScalarCode.h"

#include "compiler/Codegen/Glsl/CodeWriter.h"
#include "compiler/Codegen/Glsl/ConversionCode.h"
#include "compiler/Codegen/Glsl/ScalarLibrary.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>
#include <format>

namespace vkmlc::codegen {
namespace {

/// Null where an unsigned type of 32 or 64 bits is spelt as the signed one is.
const char *unsignedFormat(Function function, bool isLong) {
  using enum Function;
  // clang-format off
  switch (function) {
  case Div:
    return isLong ? "divideUnsigned({0}, {1}).xy"
                  : "({1} == 0 ? 0 : int(uint({0}) / max(uint({1}), 1u)))";
  case Mod: case Remainder:
    return isLong ? "divideUnsigned({0}, {1}).zw" : "int(uint({0}) % max(uint({1}), 1u))";
  case Min: return isLong ? "(uint64Less({0}, {1}) ? {0} : {1})" : "int(min(uint({0}), uint({1})))";
  case Max: return isLong ? "(uint64Less({0}, {1}) ? {1} : {0})" : "int(max(uint({0}), uint({1})))";
  case Abs: return "{0}";
  case Less: return isLong ? "uint64Less({0}, {1})" : "uint({0}) < uint({1})";
  case LessEqual: return isLong ? "!uint64Less({1}, {0})" : "uint({0}) <= uint({1})";
  default: return nullptr;
  }
  // clang-format on
}

/// Null for what float64 lacks.
const char *doubleFormat(Function function) {
  using enum Function;
  // clang-format off
  switch (function) {
  case Copy: return "{0}";
  case Add: return "{0} + {1}";
  case Sub: return "{0} - {1}";
  case Mul: return "{0} * {1}";
  case Div: case ExactDiv: return "doubleDivide({0}, {1})";
  case Mod: return "doubleModulo({0}, {1})";
  case Remainder: return "doubleRemainder({0}, {1})";
  case Pow: return "doublePow({0}, {1})";
  case Min: return "doubleMin({0}, {1})";
  case Max: return "doubleMax({0}, {1})";
  case Neg: return "-({0})";
  case Abs: return "abs({0})";
  case Floor: return "floor({0})";
  case Ceil: return "ceil({0})";
  case Round: return "roundEven({0})";
  case Sqrt: return "doubleSqrt({0})";
  case InverseSqrt: return "doubleDivide(1.0lf, doubleSqrt({0}))";
  case Exp: return "doubleExp({0})";
  case Log: return "doubleLog({0})";
  case Log1p: return "doubleLogOnePlus({0})";
  case Tanh: return "doubleTanh({0})";
  case Sigmoid: return "doubleSigmoid({0})";
  case Erf: return "doubleErf({0})";
  case IsNan: return "isNanDouble({0})";
  case IsInf: return "isInfDouble({0})";
  case Equal: return "{0} == {1}";
  case Less: return "{0} < {1}";
  case LessEqual: return "{0} <= {1}";
  case Select: return "mix({2}, {1}, {0})";
  case Require: return "{1}";
  default: return nullptr;
  }
  // clang-format on
}

/// Null where int64 is spelt as the other types are.
const char *int64Format(Function function) {
  using enum Function;
  // clang-format off
  switch (function) {
  case Add: return "int64Add({0}, {1})";
  case Sub: return "int64Subtract({0}, {1})";
  case Mul: return "int64Multiply({0}, {1})";
  case Div: return "int64Divide({0}, {1})";
  case Mod: return "int64Modulo({0}, {1})";
  case Remainder: return "int64Remainder({0}, {1})";
  case Min: return "(int64Less({0}, {1}) ? {0} : {1})";
  case Max: return "(int64Less({0}, {1}) ? {1} : {0})";
  case Neg: return "int64NegateIf(true, {0})";
  case Abs: return "int64NegateIf({0}.y < 0, {0})";
  case Less: return "int64Less({0}, {1})";
  case LessEqual: return "!int64Less({1}, {0})";
  case ShiftLeft: return "int64ShiftLeft({0}, {1})";
  case ShiftRight: return "int64ShiftRight({0}, {1})";
  case Select: return "mix({2}, {1}, bvec2({0}))";
  default: return nullptr;
  }
  // clang-format on
}

const char *formatOf(Function function, ElementType operandType) {
  using enum Function;
  if (operandType == ElementType::F64)
    return doubleFormat(function);
  const bool isLong = info(operandType).byteCount == 8;
  if (operandType == ElementType::U32 || operandType == ElementType::U64)
    if (const char *format = unsignedFormat(function, isLong))
      return format;
  if (isLong && int64Format(function))
    return int64Format(function);
  // clang-format off
  switch (function) {
  case Copy: return "{0}";
  case Cast: case BitCast: llvm_unreachable("a conversion depends on two types");
  case Add: return "{0} + {1}";
  case Sub: return "{0} - {1}";
  case Mul: return "{0} * {1}";
  case Div: return isFloat(operandType) ? "orderedDiv({0}, {1})" : "safeDivide({0}, {1})";
  case ExactDiv: return "exactDivide({0}, {1})";
  case Mod: return isFloat(operandType) ? "floatModulo({0}, {1})" : "intModulo({0}, {1})";
  case Remainder:
    return isFloat(operandType) ? "floatRemainder({0}, {1})" : "intRemainder({0}, {1})";
  case Pow: return "exactPow({0}, {1})";
  case Min: return isFloat(operandType) ? "minOrNan({0}, {1})" : "min({0}, {1})";
  case Max: return isFloat(operandType) ? "maxOrNan({0}, {1})" : "max({0}, {1})";
  case Neg: return "-({0})";
  case Abs: return "abs({0})";
  case Floor: return "floor({0})";
  case Ceil: return "ceil({0})";
  case Round: return "roundEven({0})";
  case Sqrt: return "safeSqrt({0})";
  case InverseSqrt: return "safeInverseSqrt({0})";
  case Exp: return "safeExp({0})";
  case Log: return "safeLog({0})";
  case Log1p: return "logOnePlus({0})";
  case Tanh: return "safeTanh({0})";
  case Sigmoid: return "sigmoid({0})";
  case Erf: return "erf({0})";
  case Sin: return "shiftedSine({0}, {0} < 0.0 ? 2u : 0u)";
  case Cos: return "shiftedSine({0}, 1u)";
  case IsNan: return "hasNanBits({0})";
  case IsInf: return "hasInfBits({0})";
  case Equal: return "{0} == {1}";
  case Less: return "{0} < {1}";
  case LessEqual: return "{0} <= {1}";
  case And: return "{0} && {1}";
  case Or: return "{0} || {1}";
  case Not: return "!{0}";
  case BitAnd: return "{0} & {1}";
  case BitOr: return "{0} | {1}";
  case BitXor: return "{0} ^ {1}";
  case ShiftLeft: return "(uint({1}) < 32u ? {0} << ({1} & 31) : 0)";
  case ShiftRight: return "(uint({1}) < 32u ? int(uint({0}) >> ({1} & 31)) : 0)";
  case Select: return "mix({2}, {1}, {0})";
  case Require: return "{1}";
  }
  // clang-format on
  llvm_unreachable("every function is listed");
}

/// Null where `formatOf` leaves a driver no freedom that matters.
const char *strictFormat(Function function, ElementType operandType, bool isExact) {
  using enum Function;
  if (!isFloat(operandType))
    return nullptr;
  const bool isDouble = operandType == ElementType::F64, rounds = isExact && !isDouble;
  // clang-format off
  switch (function) {
  case Add: return isDouble ? "doubleAdd({0}, {1})" : "orderedAdd({0}, {1})";
  case Sub: return isDouble ? "doubleAdd({0}, -({1}))" : "orderedSub({0}, {1})";
  case Mul: return isDouble ? "doubleMul({0}, {1})" : "orderedMul({0}, {1})";
  case Div: return rounds ? "exactDivide({0}, {1})" : nullptr;
  case Sqrt: return rounds ? "exactSqrt({0})" : nullptr;
  case Exp: return rounds ? "exactExp({0})" : nullptr;
  case Log: return rounds ? "exactLog({0})" : nullptr;
  default: return nullptr;
  }
  // clang-format on
}

} // namespace

bool isComputable(Function function, ElementType operandType) {
  return isConversion(function) || formatOf(function, operandType) != nullptr;
}

llvm::StringRef glslType(ElementType type) {
  const bool isLong = info(type).byteCount == 8;
  if (isFloat(type))
    return isLong ? "double" : "float";
  return type == ElementType::Bool ? "bool" : isLong ? "ivec2" : "int";
}

std::string literal(ElementType type, Scalar value) {
  auto word = [](int64_t bits) {
    const auto low = static_cast<int32_t>(bits);
    return low == INT32_MIN ? "int(0x80000000u)" : std::to_string(low);
  };
  if (type == ElementType::Bool)
    return value.integer != 0 ? "true" : "false";
  if (type == ElementType::F64) {
    const auto bits = std::bit_cast<uint64_t>(value.real);
    return text("packDouble2x32(uvec2({0:x}u, {1:x}u))", bits & UINT32_MAX, bits >> 32);
  }
  if (info(type).byteCount == 8)
    return text("ivec2({0}, {1})", word(value.integer), word(value.integer >> 32));
  if (!isFloat(type))
    return word(value.integer);
  const auto real = static_cast<float>(value.real);
  if (real != 0 && !std::isnormal(real))
    return text("uintBitsToFloat({0:x}u)", std::bit_cast<uint32_t>(real));
  // The shortest text that reads back as the same double, and so as the same float.
  const std::string digits = std::format("{}", static_cast<double>(real));
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string call(Function function, ElementType operandType, ElementType resultType,
                 llvm::ArrayRef<std::string> operands) {
  using enum Function;
  if (function == Cast)
    return convert(operandType, resultType, operands[0]);
  if (function == BitCast)
    return reinterpret(operandType, resultType, operands[0]);
  const bool isNarrow = info(BitAnd).accepts(resultType) && info(resultType).bitCount < 32;
  // The sign of a narrow integer must not be shifted in.
  const std::string first = isNarrow && function == ShiftRight
                                ? reinterpret(operandType, ElementType::U32, operands[0])
                                : operands[0];
  const std::string result = llvm::formatv(/*Validate=*/false, formatOf(function, operandType),
                                           first, operands[operands.size() / 2], operands.back());
  const bool mayOverflow =
      llvm::is_contained({Add, Sub, Mul, Div, Neg, Abs, ShiftLeft, ShiftRight}, function);
  return isNarrow && mayOverflow ? extractElement(resultType, result) : result;
}

std::string callInOrder(Function function, ElementType operandType, ElementType resultType,
                        llvm::ArrayRef<std::string> operands, bool isExact) {
  const char *format = strictFormat(function, operandType, isExact);
  return format ? llvm::formatv(/*Validate=*/false, format, operands.front(), operands.back()).str()
                : call(function, operandType, resultType, operands);
}

std::string toIndex(ElementType type, const std::string &value) {
  return type == ElementType::I64 ? text("saturateToInt({0})", value) : value;
}

std::string libraryFor(llvm::StringRef code) {
  std::string definitions;
  for (const llvm::ArrayRef<LibraryFunction> library :
       {doubleLibrary(), int64Library(), encodingLibrary(), arithmeticLibrary(), wordLibrary()})
    for (const LibraryFunction &function : llvm::reverse(library))
      if (code.contains(function.call) || llvm::StringRef(definitions).contains(function.call))
        definitions.insert(0, function.definition);
  return definitions;
}

} // namespace vkmlc::codegen
