#include "compiler/Codegen/Kernels/Conversions.h"

#include "dialects/NN/NarrowFloat.h"

#include "llvm/Support/MathExtras.h"

namespace vkmlc::codegen {
namespace {

using enum ElementType;

bool isSigned(ElementType type) { return info(type).kind == ElementTypeInfo::Kind::Signed; }
bool hasTwoWords(ElementType type) { return info(type).byteCount == 8; }

/// Calls a function of the library that takes a FloatFormat.
Value callWithFormat(llvm::StringRef function, const Value &value, ElementType type) {
  const FloatFormat &format = formatOf(type);
  auto code = [](int64_t bits) { return integerLiteral(kUint, bits); };
  return call(function,
              {value, format.mantissaBits, format.bias, code(format.signBit()),
               code(format.largestCode), code(format.overflowCode), code(format.nanCode)});
}

/// An int with the bits of an element of at most 32, and zeros above them.
Value bitsOf(ElementType type, const Value &value) {
  if (type == F32)
    return call("floatBitsToInt", value);
  if (type == F8E8M0)
    return (call("floatBitsToInt", value) >> 23) & 255;
  if (isFloat(type))
    return callWithFormat("encodeFloat", value, type);
  if (isSigned(type) && type != I32)
    return value & static_cast<int>(llvm::maxUIntN(info(type).bitCount));
  return as(kInt, value);
}

Value toFloat32(ElementType from, const Value &value) {
  if (from == I64 || from == U64)
    return from == I64 ? call("int64ToFloat", value) : call("unsignedToFloat", as(kUvec2, value));
  return as(kFloat, from == U32 ? as(kUint, value) : value);
}

/// From any integer type or bool.
Value toTwoWords(ElementType from, const Value &value) {
  return hasTwoWords(from) ? value : construct(kIvec2, {value, isSigned(from) ? value >> 31 : 0});
}

Value toFloat64(ElementType from, const Value &value) {
  if (from == I64 || from == U64)
    return as(kDouble, as(from == I64 ? kInt : kUint, value[1])) * floatLiteral(kDouble, 0x1p32) +
           as(kDouble, as(kUint, value[0]));
  return as(kDouble, from == U32 ? as(kUint, value) : value);
}

/// It saturates, and NaN becomes zero.
Value truncate(ElementType from, ElementType to, const Value &value) {
  const bool isDouble = from == F64;
  if (to == I64)
    return call(isDouble ? "doubleToInt64" : "truncateToInt64", value);
  if (to == U64)
    return call(isDouble ? "doubleToUint64" : "truncateToUint64", value);
  const int64_t bitCount = info(to).bitCount;
  const int64_t lowest = isSigned(to) ? llvm::minIntN(bitCount) : 0;
  const int64_t highest = lowest + static_cast<int64_t>(llvm::maxUIntN(bitCount));
  if (isDouble)
    return call("doubleToInt64",
                call("clampUnlessNan", {value, floatLiteral(kDouble, double(lowest)),
                                        floatLiteral(kDouble, double(highest))}))[0];
  if (bitCount == 32)
    return call(to == I32 ? "truncateToInt" : "truncateToUint", value);
  return call("truncateWithin", {value, float(lowest), float(highest)});
}

} // namespace

Type heldType(ElementType type) {
  if (isFloat(type))
    return hasTwoWords(type) ? kDouble : kFloat;
  return type == Bool ? Type(kBool) : Type(kInt, hasTwoWords(type) ? 2 : 1);
}

Value literal(ElementType type, Scalar value) {
  if (type == Bool)
    return boolLiteral(value.integer != 0);
  if (isFloat(type))
    return type == F64 ? floatLiteral(kDouble, value.real) : static_cast<float>(value.real);
  const Value low = static_cast<int32_t>(value.integer);
  return hasTwoWords(type) ? construct(kIvec2, {low, value.integer >> 32}) : low;
}

Value extractElement(ElementType type, const Value &word, const Value &position) {
  const int64_t bitCount = info(type).bitCount;
  if (bitCount == 32)
    return type == F32 ? call("intBitsToFloat", word) : word;
  if (isSigned(type))
    return call("bitfieldExtract", {word, position, bitCount});
  const Value code = call("bitfieldExtract", {as(kUint, word), position, bitCount});
  if (type == Bool)
    return notEqual(code, 0U);
  if (type == BF16)
    return call("uintBitsToFloat", code << 16);
  if (type == F8E8M0)
    return call("decodeExponent", code);
  return isFloat(type) ? callWithFormat("decodeFloat", code, type) : as(kInt, code);
}

Value convert(ElementType from, ElementType to, const Value &value) {
  if (to == Bool && from == F64)
    return notEqual(value, zeroOf(kDouble)) || call("isNanDouble", value);
  if (to == Bool)
    return isFloat(from) ? notEqual(call("floatBitsToInt", value) << 1, 0)
                         : notEqual(value, literal(from, {}));
  if (to == F64)
    return toFloat64(from, value);
  if (to == F32)
    return toFloat32(from, value);
  if (isFloat(to)) {
    const Value real = from == F64 ? call("roundToOdd", value) : toFloat32(from, value);
    return to == F16 ? call("roundToFp16", real) : extractElement(to, bitsOf(to, real));
  }
  if (isFloat(from))
    return truncate(from, to, value);
  if (hasTwoWords(to))
    return toTwoWords(from, value);
  return extractElement(to, hasTwoWords(from) ? value[0] : as(kInt, value));
}

Value reinterpret(ElementType from, ElementType to, const Value &value) {
  if (!hasTwoWords(from) && !hasTwoWords(to))
    return extractElement(to, bitsOf(from, value));
  Value words = from == F64         ? as(kIvec2, call("unpackDouble2x32", value))
                : hasTwoWords(from) ? value
                                    : construct(kIvec2, {bitsOf(from, value), 0});
  if (to == F64)
    return call("packDouble2x32", as(kUvec2, words));
  return hasTwoWords(to) ? words : extractElement(to, words[0]);
}

} // namespace vkmlc::codegen
