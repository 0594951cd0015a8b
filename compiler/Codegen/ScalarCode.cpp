#include "compiler/Codegen/ScalarCode.h"

#include "compiler/Codegen/CodeWriter.h"
#include "compiler/Codegen/ScalarLibrary.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>
#include <format>

namespace vkmlc::codegen {
namespace {

const char *castFormat(ElementType from, ElementType to) {
  using enum ElementType;
  if (from == I64)
    return to == F32 ? "int64ToFloat({0})" : to == I32 ? "{0}.x" : "{0} != ivec2(0)";
  if (to == I64 && from == Bool)
    return "ivec2({0}, 0)";
  if (to == I64)
    return from == F32 ? "truncateToInt64({0})" : "ivec2({0}, {0} >> 31)";
  if (to == I32)
    return from == F32 ? "truncateToInt({0})" : "int({0})";
  return to == F32 ? "float({0})" : "bool({0})";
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
  case Select: return "mix({2}, {1}, bvec2({0}))";
  default: return nullptr;
  }
  // clang-format on
}

const char *formatOf(Function function, ElementType operandType, ElementType resultType) {
  using enum Function;
  if (operandType == ElementType::I64 && int64Format(function))
    return int64Format(function);
  // clang-format off
  switch (function) {
  case Copy: return "{0}";
  case Cast: return castFormat(operandType, resultType);
  case Add: return "{0} + {1}";
  case Sub: return "{0} - {1}";
  case Mul: return "{0} * {1}";
  case Div: return isFloat(operandType) ? "{0} / {1}" : "safeDivide({0}, {1})";
  case Mod: return isFloat(operandType) ? "floatModulo({0}, {1})" : "intModulo({0}, {1})";
  case Remainder:
    return isFloat(operandType) ? "floatRemainder({0}, {1})" : "intRemainder({0}, {1})";
  case Pow: return "safePow({0}, {1})";
  case Min: return "min({0}, {1})";
  case Max: return "max({0}, {1})";
  case Neg: return "-({0})";
  case Abs: return "abs({0})";
  case Floor: return "floor({0})";
  case Ceil: return "ceil({0})";
  case Round: return "roundEven({0})";
  case Sqrt: return "sqrt({0})";
  case InverseSqrt: return "inversesqrt({0})";
  case Exp: return "exp({0})";
  case Log: return "log({0})";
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
  case Select: return "mix({2}, {1}, {0})";
  }
  // clang-format on
  llvm_unreachable("every function is listed");
}

} // namespace

bool isComputable(ElementType type) {
  using enum ElementType;
  return llvm::is_contained({F32, I32, I64, Bool}, type);
}

bool isReadable(ElementType type) {
  return isComputable(type) || type == ElementType::U8 || type == ElementType::I8;
}

llvm::StringRef glslType(ElementType type) {
  if (type == ElementType::F32)
    return "float";
  return type == ElementType::Bool ? "bool" : type == ElementType::I64 ? "ivec2" : "int";
}

std::string literal(ElementType type, Scalar value) {
  auto word = [](int64_t bits) {
    const auto low = static_cast<int32_t>(bits);
    return low == INT32_MIN ? "int(0x80000000u)" : std::to_string(low);
  };
  if (type == ElementType::Bool)
    return value.integer != 0 ? "true" : "false";
  if (type == ElementType::I64)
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
  return llvm::formatv(/*Validate=*/false, formatOf(function, operandType, resultType), operands[0],
                       operands[operands.size() / 2], operands.back());
}

std::string toIndex(ElementType type, const std::string &value) {
  return type == ElementType::I64 ? text("saturateToInt({0})", value) : value;
}

std::string libraryFor(llvm::StringRef code) {
  std::string definitions;
  for (const llvm::ArrayRef<LibraryFunction> library : {int64Library(), wordLibrary()})
    for (const LibraryFunction &function : llvm::reverse(library))
      if (code.contains(function.call) || llvm::StringRef(definitions).contains(function.call))
        definitions.insert(0, function.definition);
  return definitions;
}

} // namespace vkmlc::codegen
