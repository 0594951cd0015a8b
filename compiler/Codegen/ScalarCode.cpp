#include "compiler/Codegen/ScalarCode.h"

#include "compiler/Codegen/CodeWriter.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>
#include <format>

namespace vkmlc::codegen {
namespace {

struct LibraryFunction {
  llvm::StringLiteral call, definition;
};

// Drivers build tanh and pow from exp and log, so they overflow, cancel, or leave the sign to
// chance. Here exp only ever sees arguments below zero.
constexpr LibraryFunction kLibrary[] = {
    {"sigmoid(", R"(
float sigmoid(float x) {
  float e = exp(-abs(x));
  return (x < 0.0 ? e : 1.0) / (1.0 + e);
}
)"},
    {"safeTanh(", R"(
float safeTanh(float x) {
  float s = x * x;
  float series = x + x * s * (-0.33333333 + s * (0.13333333 + s * (-0.053968254 + s * 0.021869489)));
  float e = exp(-2.0 * abs(x));
  return mix((x < 0.0 ? -1.0 : 1.0) * (1.0 - e) / (1.0 + e), series, s < 0.0625);
}
)"},
    {"erf(", R"(
// Taylor's series near zero; elsewhere Abramowitz and Stegun's formula 7.1.26.
float erf(float x) {
  float s = x * x;
  float series = x * (1.1283792 + s * (-0.37612639 + s * (0.11283792 + s * (-0.026866171 +
                 s * (0.0052239776 - s * 0.00085483270)))));
  float t = 1.0 / (1.0 + 0.3275911 * abs(x));
  float tail = t * (0.25482959 + t * (-0.28449674 + t * (1.4214137 + t * (-1.4531520 +
               t * 1.0614054)))) * exp(-s);
  return mix((x < 0.0 ? -1.0 : 1.0) * (1.0 - tail), series, s < 0.25);
}
)"},
    {"safePow(", R"(
float safePow(float x, float y) {
  float size = exp2(y * log2(abs(x)));
  size = mix(size, uintBitsToFloat(y < 0.0 ? 0x7f800000u : 0u), x == 0.0);
  size = mix(size, 1.0, y == 0.0 || abs(x) == 1.0);
  float ofNegative = mix(size, -size, fract(0.5 * y) != 0.0);
  return mix(size, mix(ofNegative, uintBitsToFloat(0x7fc00000u), fract(y) != 0.0), x < 0.0);
}
)"},
    {"safeDivide(", R"(
int safeDivide(int a, int b) {
  int size = int(uint(abs(a)) / max(uint(abs(b)), 1u));
  return b == 0 ? 0 : (a < 0) == (b < 0) ? size : -size;
}
)"},
    {"truncateToInt(", R"(
int truncateToInt(float x) {
  int inRange = int(clamp(x, -2147483648.0, 2147483520.0));
  return isnan(x) ? 0 : x >= 2147483648.0 ? 0x7fffffff : inRange;
}
)"},
    {"saturateToInt(", R"(
// An int64 is an ivec2, with its low word first.
int saturateToInt(ivec2 x) { return x.y == x.x >> 31 ? x.x : x.y < 0 ? -0x7fffffff : 0x7fffffff; }
)"},
    {"int64ToFloat(", R"(
float int64ToFloat(ivec2 x) {
  return x.y == x.x >> 31 ? float(x.x) : float(x.y) * 4294967296.0 + float(uint(x.x));
}
)"},
};

const char *castFormat(ElementType from, ElementType to) {
  using enum ElementType;
  if (from == I64)
    return to == F32 ? "int64ToFloat({0})" : to == I32 ? "{0}.x" : "{0} != ivec2(0)";
  if (to == I32)
    return from == F32 ? "truncateToInt({0})" : "int({0})";
  return to == F32 ? "float({0})" : "bool({0})";
}

const char *formatOf(Function function, ElementType operandType, ElementType resultType) {
  using enum Function;
  // clang-format off
  switch (function) {
  case Copy: return "{0}";
  case Cast: return castFormat(operandType, resultType);
  case Add: return "{0} + {1}";
  case Sub: return "{0} - {1}";
  case Mul: return "{0} * {1}";
  case Div: return isFloat(operandType) ? "{0} / {1}" : "safeDivide({0}, {1})";
  case Pow: return "safePow({0}, {1})";
  case Min: return "min({0}, {1})";
  case Max: return "max({0}, {1})";
  case Neg: return "-({0})";
  case Abs: return "abs({0})";
  case Floor: return "floor({0})";
  case Ceil: return "ceil({0})";
  case Round: return "roundEven({0})";
  case Sqrt: return "sqrt({0})";
  case Exp: return "exp({0})";
  case Log: return "log({0})";
  case Tanh: return "safeTanh({0})";
  case Sigmoid: return "sigmoid({0})";
  case Erf: return "erf({0})";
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
  return llvm::is_contained({ElementType::F32, ElementType::I32, ElementType::Bool}, type);
}

bool isReadable(ElementType type) {
  return isComputable(type) ||
         llvm::is_contained({ElementType::U8, ElementType::I8, ElementType::I64}, type);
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
  for (const LibraryFunction &function : kLibrary)
    if (code.contains(function.call))
      definitions += function.definition;
  return definitions;
}

} // namespace vkmlc::codegen
