#include "compiler/Codegen/Glsl/ConversionCode.h"

#include "compiler/Codegen/Glsl/CodeWriter.h"
#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "dialects/NN/NarrowFloat.h"

namespace vkmlc::codegen {
namespace {

using enum ElementType;

bool isSigned(ElementType type) { return info(type).kind == ElementTypeInfo::Kind::Signed; }
bool hasTwoWords(ElementType type) { return info(type).byteCount == 8; }

/// The arguments that the library takes for a FloatFormat.
std::string describeFormat(ElementType type) {
  const FloatFormat &format = formatOf(type);
  return text("{0}, {1}, {2:x}u, {3:x}u, {4:x}u, {5:x}u", format.mantissaBits, format.bias,
              format.signBit(), format.largestCode, format.overflowCode, format.nanCode);
}

/// An int with the bits of an element of at most 32, and zeros above them.
std::string bitsOf(ElementType type, const std::string &value) {
  if (type == F32)
    return text("floatBitsToInt({0})", value);
  if (type == F8E8M0)
    return text("(floatBitsToInt({0}) >> 23 & 255)", value);
  if (isFloat(type))
    return text("encodeFloat({0}, {1})", value, describeFormat(type));
  if (isSigned(type) && type != I32)
    return text("({0} & {1})", value, llvm::maxUIntN(info(type).bitCount));
  return text("int({0})", value);
}

std::string toFloat32(ElementType from, const std::string &value) {
  if (from == I64 || from == U64)
    return text(from == I64 ? "int64ToFloat({0})" : "unsignedToFloat(uvec2({0}))", value);
  return text(from == U32 ? "float(uint({0}))" : "float({0})", value);
}

/// From any integer type or bool.
std::string toTwoWords(ElementType from, const std::string &value) {
  if (hasTwoWords(from))
    return value;
  return text(isSigned(from) ? "ivec2({0}, {0} >> 31)" : "ivec2({0}, 0)", value);
}

std::string toFloat64(ElementType from, const std::string &value) {
  if (from == I64 || from == U64)
    return text("(double({1}({0}.y)) * 4294967296.0lf + double(uint({0}.x)))", value,
                from == I64 ? "int" : "uint");
  return text(from == U32 ? "double(uint({0}))" : "double({0})", value);
}

/// It saturates, and NaN becomes zero.
std::string truncate(ElementType from, ElementType to, const std::string &value) {
  const bool isDouble = from == F64;
  if (to == I64 || to == U64)
    return text("{0}To{1}({2})", isDouble ? "double" : "truncate", to == I64 ? "Int64" : "Uint64",
                value);
  const int64_t bitCount = info(to).bitCount;
  const int64_t lowest = isSigned(to) ? llvm::minIntN(bitCount) : 0;
  const int64_t highest = lowest + static_cast<int64_t>(llvm::maxUIntN(bitCount));
  if (isDouble)
    return text("doubleToInt64(clampUnlessNan({0}, {1}.0lf, {2}.0lf)).x", value, lowest, highest);
  if (bitCount == 32)
    return text(to == I32 ? "truncateToInt({0})" : "truncateToUint({0})", value);
  return text("clamp(truncateToInt({0}), {1}, {2})", value, lowest, highest);
}

} // namespace

std::string extractElement(ElementType type, const std::string &word, const std::string &position) {
  const int64_t bitCount = info(type).bitCount;
  if (bitCount == 32)
    return type == F32 ? text("intBitsToFloat({0})", word) : word;
  if (isSigned(type))
    return text("bitfieldExtract({0}, {1}, {2})", word, position, bitCount);
  const std::string code = text("bitfieldExtract(uint({0}), {1}, {2})", word, position, bitCount);
  if (type == Bool)
    return text("({0} != 0u)", code);
  if (type == BF16)
    return text("uintBitsToFloat({0} << 16)", code);
  if (type == F8E8M0)
    return text("decodeExponent({0})", code);
  return isFloat(type) ? text("decodeFloat({0}, {1})", code, describeFormat(type))
                       : text("int({0})", code);
}

std::string convert(ElementType from, ElementType to, const std::string &value) {
  if (to == Bool && isFloat(from))
    return text(from == F64 ? "{0} != 0.0lf || isNanDouble({0})" : "floatBitsToInt({0}) << 1 != 0",
                value);
  if (to == Bool)
    return text("{0} != {1}", value, literal(from, {}));
  if (to == F64)
    return toFloat64(from, value);
  if (to == F32)
    return toFloat32(from, value);
  if (isFloat(to)) {
    const std::string real = from == F64 ? text("roundToOdd({0})", value) : toFloat32(from, value);
    return to == F16 ? text("roundToHalf({0})", real) : extractElement(to, bitsOf(to, real));
  }
  if (isFloat(from))
    return truncate(from, to, value);
  if (hasTwoWords(to))
    return toTwoWords(from, value);
  return extractElement(to, text(hasTwoWords(from) ? "{0}.x" : "int({0})", value));
}

std::string reinterpret(ElementType from, ElementType to, const std::string &value) {
  if (!hasTwoWords(from) && !hasTwoWords(to))
    return extractElement(to, bitsOf(from, value));
  std::string words = from == F64         ? text("ivec2(unpackDouble2x32({0}))", value)
                      : hasTwoWords(from) ? value
                                          : text("ivec2({0}, 0)", bitsOf(from, value));
  if (to == F64)
    return text("packDouble2x32(uvec2({0}))", words);
  return hasTwoWords(to) ? words : extractElement(to, words + ".x");
}

} // namespace vkmlc::codegen
