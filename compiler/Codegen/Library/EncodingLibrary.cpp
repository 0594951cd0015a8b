// Functions that work on the bits of numbers, and so give the same on every device.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

// Unrolled matmuls call some of these hundreds of times. Const parameters need no variables, and
// mix needs no branch, both of which slow a driver's compiler down.
std::vector<Definition> encodingLibrary() {
  // clang-format off
  return {
    {"encodeFloat", kInt, {kFloat, kInt, kInt, kUint, kUint, kUint, kUint}, {}, R"(
// Rounds to the nearest float of a narrow format, and ties to even.
int encodeFloat(const float x, const int mantissaBits, const int bias, const uint signBit,
                const uint largest, const uint overflow, const uint nan) {
  uint bits = floatBitsToUint(x) & 0x7fffffffu;
  int exponent = max(int(bits >> 23), 1), steps = exponent - 128 + bias;
  uint significand = bits - uint((exponent - 1) << 23);
  int dropped = min(23 - mantissaBits + max(-steps, 0), 25);
  uint code = (significand + (1u << (dropped - 1)) - 1u + (significand >> dropped & 1u)) >> dropped;
  code += uint(max(steps, 0) << mantissaBits);
  bool hasInfinity = overflow > largest && overflow != nan;
  uint payload = hasInfinity ? (bits & 0x7fffffu) >> (23 - mantissaBits) : 0u;
  code = code > largest ? overflow : code;
  code = bits <= 0x7f800000u ? code : payload != 0u ? overflow | payload : nan;
  return int(floatBitsToInt(x) < 0 && (code != 0u || overflow != signBit) ? code | signBit : code);
}
)"},
    {"decodeFloat", kFloat, {kUint, kInt, kInt, kUint, kUint, kUint, kUint}, {}, R"(
float decodeFloat(const uint code, const int mantissaBits, const int bias, const uint signBit,
                  const uint largest, const uint overflow, const uint nan) {
  uint size = code & (signBit - 1u), shifted = size << (23 - mantissaBits);
  float unit = intBitsToFloat((128 - bias - mantissaBits) << 23);
  uint subnormal = floatBitsToUint(float(int(size)) * unit);
  uint bits = mix(shifted + uint((127 - bias) << 23), subnormal, size >> mantissaBits == 0u);
  bits = mix(bits, shifted | 0x7f800000u, size > largest);
  bits = mix(bits, 0x7fc00000u, uvec2(overflow, code) == uvec2(signBit, nan));
  return uintBitsToFloat(bits | uint(code >= signBit) << 31);
}
)"},
    {"roundToFp16", kFloat, {kFloat}, {}, R"(
// Shorter than encoding and decoding, which a float16 model would do after every node.
float roundToFp16(const float x) {
  uint bits = floatBitsToUint(x), size = bits & 0x7fffffffu;
  uint normal = size + 0xfffu + (size >> 13 & 1u) & ~0x1fffu;
  uint subnormal = floatBitsToUint(roundEven(abs(x) * 16777216.0) * 5.9604644775390625e-8);
  uint rounded = mix(mix(max(size, 0x7f800000u), normal, size < 0x477ff000u), subnormal,
                     size < 0x38800000u);
  return uintBitsToFloat(rounded | bits - size);
}
)"},
    {"packFp16", kInt, {kFloat, kFloat}, {}, R"(
// Some devices pack by truncating, which would shrink each layer's results and hide an overflow.
int packFp16(const float low, const float high) {
  vec2 x = vec2(low, high);
  vec2 rounded = uintBitsToFloat(floatBitsToUint(x) + 0x1000u & ~0x1fffu);
  vec2 beyond = uintBitsToFloat(floatBitsToUint(x) & 0x80000000u |
                                max(floatBitsToUint(x) & 0x7fffffffu, 0x7f800000u));
  return int(packHalf2x16(mix(beyond, rounded, lessThan(abs(x), vec2(65520.0)))));
}
)"},
    {"finiteSize", kUint, {kFloat}, {}, R"(
// It grows with the size of a finite number, and is least for infinities and NaN.
uint finiteSize(const float x) { return (floatBitsToUint(x) << 1) + 0x1000000u; }
)"},
    {"positiveSize", kInt, {kFloat}, {}, R"(
// The same for a positive number. For any other it is less.
int positiveSize(const float x) { return floatBitsToInt(x) + 0x800000; }
)"},
    {"bitsOf", kIvec4, {kVec4}, {}, R"(
ivec4 bitsOf(const vec4 x) { return floatBitsToInt(x); }
)"},
    {"floatsOf", kVec4, {kIvec4}, {}, R"(
vec4 floatsOf(const ivec4 bits) { return intBitsToFloat(bits); }
)"},
    {"packInt8", kInt, {kInt, kInt, kInt, kInt}, {}, R"(
int packInt8(const int a, const int b, const int c, const int d) {
  return bitfieldInsert(bitfieldInsert(bitfieldInsert(a, b, 8, 8), c, 16, 8), d, 24, 8);
}
)"},
    {"int8Dots", kIvec4, {kInt, kIvec4}, {}, R"(
ivec4 int8Dots(const int a, const ivec4 b) {
  return ivec4(dotPacked4x8EXT(a, b.x), dotPacked4x8EXT(a, b.y), dotPacked4x8EXT(a, b.z),
               dotPacked4x8EXT(a, b.w));
}
)", {"EXT_integer_dot_product"}},
    {"addFp16Dots", kVec4, {kVec4, kInt, kIvec4}, {}, R"(
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float mixedDot(f16vec2 a, f16vec2 b, float sum);
vec4 addFp16Dots(const vec4 sums, const int a, const ivec4 b) {
  const f16vec2 pair = unpackFloat2x16(uint(a));
  return vec4(mixedDot(pair, unpackFloat2x16(uint(b.x)), sums.x),
              mixedDot(pair, unpackFloat2x16(uint(b.y)), sums.y),
              mixedDot(pair, unpackFloat2x16(uint(b.z)), sums.z),
              mixedDot(pair, unpackFloat2x16(uint(b.w)), sums.w));
}
)", {"EXT_spirv_intrinsics", "EXT_shader_explicit_arithmetic_types_float16"}},
    {"decodeExponent", kFloat, {kUint}, {}, R"(
float decodeExponent(uint code) {
  return uintBitsToFloat(code << 23 | (code == 0u || code == 255u ? 0x400000u : 0u));
}
)"},
    {"truncateToUint", kInt, {kFloat}, {"hasNanBits"}, R"(
int truncateToUint(float x) {
  int inRange = int(uint(clamp(x, 0.0, 4294967040.0)));
  return hasNanBits(x) ? 0 : x >= 4294967296.0 ? -1 : inRange;
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
