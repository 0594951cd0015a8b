// Functions that work on the bits of numbers, and so give the same on every device.

#include "compiler/Codegen/ScalarLibrary.h"

namespace vkmlc::codegen {
namespace {

constexpr LibraryFunction kLibrary[] = {
    {"encodeFloat(", R"(
// Rounds to the nearest float of a narrow format, and ties to even.
int encodeFloat(float x, int mantissaBits, int bias, uint signBit, uint largest, uint overflow,
                uint nan) {
  uint bits = floatBitsToUint(x) & 0x7fffffffu;
  int exponent = max(int(bits >> 23), 1), steps = exponent - 128 + bias;
  uint significand = bits - uint((exponent - 1) << 23);
  int dropped = min(23 - mantissaBits + max(-steps, 0), 25);
  uint code = (significand + (1u << (dropped - 1)) - 1u + (significand >> dropped & 1u)) >> dropped;
  code += uint(max(steps, 0) << mantissaBits);
  uint payload = overflow > largest && overflow != nan ? (bits & 0x7fffffu) >> (23 - mantissaBits) : 0u;
  code = bits > 0x7f800000u ? (payload != 0u ? overflow | payload : nan) : code > largest ? overflow : code;
  return int(floatBitsToInt(x) < 0 && (code != 0u || overflow != signBit) ? code | signBit : code);
}
)"},
    {"decodeFloat(", R"(
float decodeFloat(uint code, int mantissaBits, int bias, uint signBit, uint largest, uint overflow,
                  uint nan) {
  uint size = code & (signBit - 1u), shifted = size << (23 - mantissaBits);
  uint subnormal = floatBitsToUint(float(int(size)) * intBitsToFloat((128 - bias - mantissaBits) << 23));
  uint bits = size >> mantissaBits == 0u ? subnormal : shifted + uint((127 - bias) << 23);
  bits = size > largest ? shifted | 0x7f800000u : bits;
  bits = overflow == signBit && code == nan ? 0x7fc00000u : bits;
  return uintBitsToFloat(code >= signBit ? bits | 0x80000000u : bits);
}
)"},
    {"decodeExponent(", R"(
float decodeExponent(uint code) {
  return uintBitsToFloat(code << 23 | (code == 0u || code == 255u ? 0x400000u : 0u));
}
)"},
    {"exactDivide(", R"(
// The device's quotient of the significands is off by a few units, which their remainder tells.
float exactDivide(float x, float y) {
  ivec2 bits = floatBitsToInt(vec2(x, y)), exponents = bits >> 23 & 255;
  int top = bits.x & 0x7fffff | 0x800000, bottom = bits.y & 0x7fffff | 0x800000;
  int shift = top < bottom ? 24 : 23, exponent = exponents.x - exponents.y + 150 - shift;
  int quotient = int(float(top) / float(bottom) * float(1 << shift));
  quotient += int(floor(float((top << shift) - quotient * bottom) / float(bottom)));
  quotient += int(2 * ((top << shift) - quotient * bottom) > bottom);
  bool isNormal = min(min(exponents.x, exponents.y), exponent) > 0 &&
                  max(max(exponents.x, exponents.y), exponent) < 255;
  return isNormal ? intBitsToFloat((bits.x ^ bits.y) & (1 << 31) | ((exponent - 1) << 23) + quotient)
                  : x / y;
}
)"},
    {"truncateToUint(", R"(
int truncateToUint(float x) {
  int inRange = int(uint(clamp(x, 0.0, 4294967040.0)));
  return hasNanBits(x) ? 0 : x >= 4294967296.0 ? -1 : inRange;
}
)"},
};

} // namespace

llvm::ArrayRef<LibraryFunction> encodingLibrary() { return kLibrary; }

} // namespace vkmlc::codegen
