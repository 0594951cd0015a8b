// The model's own float32 arithmetic, which must come out as it does on a CPU.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

// A driver may regroup whatever is not `precise`. That qualifier spreads to all that a value is
// computed from, but not out of a function, so accumulators stay free to use fused multiply-adds.
std::vector<Definition> arithmeticLibrary() {
  // clang-format off
  return {
    {"orderedAdd", kFloat, {kFloat, kFloat}, {}, R"(
float orderedAdd(const float a, const float b) { precise float sum = a + b; return sum; }
)"},
    {"orderedSub", kFloat, {kFloat, kFloat}, {}, R"(
float orderedSub(const float a, const float b) { precise float rest = a - b; return rest; }
)"},
    {"orderedMul", kFloat, {kFloat, kFloat}, {}, R"(
float orderedMul(const float a, const float b) { precise float product = a * b; return product; }
)"},
    {"orderedDiv", kFloat, {kFloat, kFloat}, {}, R"(
// Vulkan defines no quotient for a divisor of 0, or for one whose reciprocal is subnormal.
float orderedDiv(const float x, const float y) {
  float scale = mix(1.0, 0.25, abs(y) > 8.5e37);
  float infinity = intBitsToFloat(floatBitsToInt(y) & 1 << 31 | 0x7f800000);
  precise float quotient = mix(x * scale / (y * scale), x * infinity, y == 0.0);
  return quotient;
}
)"},
    {"exactDivide", kFloat, {kFloat, kFloat}, {"orderedDiv"}, R"(
// The device's quotient of the significands is off by a few units, which their remainder tells.
float exactDivide(const float x, const float y) {
  ivec2 bits = floatBitsToInt(vec2(x, y)), exponents = bits >> 23 & 255;
  int top = bits.x & 0x7fffff | 0x800000, bottom = bits.y & 0x7fffff | 0x800000;
  int shift = mix(23, 24, top < bottom), exponent = exponents.x - exponents.y + 150 - shift;
  float inverse = 1.0 / float(bottom);
  int quotient = int(float(top) * inverse * float(1 << shift));
  quotient += int(floor(float((top << shift) - quotient * bottom) * inverse));
  quotient += int(2 * ((top << shift) - quotient * bottom) > bottom);
  bool isNormal = all(lessThan(uvec3(ivec3(exponents, exponent) - 1), uvec3(254u)));
  int size = ((exponent - 1) << 23) + quotient;
  return mix(orderedDiv(x, y), intBitsToFloat((bits.x ^ bits.y) & 1 << 31 | size), isNormal);
}
)"},
    {"exactSqrt", kFloat, {kFloat}, {"safeSqrt"}, R"(
// As above: the remainder of the significand's root corrects it. No root lies on a tie.
float exactSqrt(const float x) {
  int bits = floatBitsToInt(x), exponent = bits >> 23;
  int significand = bits & 0x7fffff | 0x800000, shift = 24 - (exponent & 1);
  float square = float(significand) * float(1 << shift), inverse = inversesqrt(square);
  int root = int(square * inverse);
  root += int(roundEven(float((significand << shift) - root * root) * 0.5 * inverse));
  int rest = (significand << shift) - root * root;
  root += int(rest > root) - int(rest <= -root);
  float exact = intBitsToFloat(((exponent + 125) >> 1 << 23) + root);
  return mix(safeSqrt(x), exact, uint(exponent - 1) < 254u);
}
)"},
    {"widenedProduct", kVec2, {kFloat, kFloat}, {}, R"(
// The product and its rounding error, from parts of 12 bits, since an fma need not be fused.
vec2 widenedProduct(const float a, const float b) {
  vec2 high = intBitsToFloat(floatBitsToInt(vec2(a, b)) & ~0xfff);
  precise vec2 low = vec2(a, b) - high;
  precise float product = a * b;
  precise float error = high.x * high.y - product + high.x * low.y + low.x * high.y + low.x * low.y;
  return vec2(product, error);
}
)"},
    {"widenedSum", kVec2, {kFloat, kFloat}, {}, R"(
// The sum and its rounding error. The first term is the larger, or zero.
vec2 widenedSum(const float a, const float b) {
  precise float sum = a + b, error = b - (sum - a);
  return vec2(sum, error);
}
)"},
    {"widenedLog", kVec2, {kFloat}, {"widenedProduct", "widenedSum"}, R"(
// The logarithm of a positive, finite number to about 32 bits, as a sum of two floats. With the
// exponent taken out, it is the series of 2 atanh((m - 1) / (m + 1)).
vec2 widenedLog(const float x) {
  int bits = floatBitsToInt(x);
  bits = mix(bits, floatBitsToInt(float(bits)) - (149 << 23), bits < 0x800000);
  int exponent = (bits - 0x3f3504f3) >> 23;
  precise float m = intBitsToFloat(bits - (exponent << 23)), top = m - 1.0;
  vec2 bottom = widenedSum(2.0, top);
  float inverse = 1.0 / bottom.x;
  precise float t = top * inverse;
  vec2 back = widenedProduct(t, bottom.x);
  precise float missing = (top - back.x - back.y - t * bottom.y) * inverse, s = t * t;
  precise float tail = missing * (1.0 + s) + t * s * (0.33333334 + s * (0.2 + s * (0.14285715 +
                       s * (0.11111111 + s * (0.090909091 + s * 0.076923077)))));
  // The first part of log 2 has 15 bits, and so multiplies exactly.
  precise float whole = float(exponent) * 0.693145751953125;
  vec2 head = widenedSum(whole, 2.0 * t);
  precise float rest = head.y + float(exponent) * 1.4286068203e-6 + 2.0 * tail;
  return widenedSum(head.x, rest);
}
)"},
    {"widenedExp", kFloat, {kVec2}, {"hasNanBits", "widenedSum"}, R"(
// The exponential of a sum of two floats. Before its last rounding it is within a quarter of a
// unit, so a result that a float can hold is exact.
float widenedExp(const vec2 x) {
  float power = roundEven(clamp(x.x, -110.0, 110.0) * 1.442695);
  precise float near = x.x - power * 0.693145751953125, small = x.y - power * 1.4286068203e-6;
  vec2 rest = widenedSum(near, small), head = widenedSum(1.0, rest.x);
  float r = rest.x;
  precise float tail = r * r * (0.5 + r * (0.16666667 + r * (0.041666667 + r * (8.3333333e-3 +
                       r * (1.3888889e-3 + r * (1.9841270e-4 + r * 2.4801587e-5))))));
  int first = int(power) >> 1, second = int(power) - first;
  precise float result = (head.x + (head.y + (tail + rest.y * (head.x + tail)))) *
                         intBitsToFloat(first + 127 << 23) * intBitsToFloat(second + 127 << 23);
  result = mix(mix(result, uintBitsToFloat(0x7f800000u), x.x > 100.0), 0.0, x.x < -105.0);
  return mix(result, x.x, hasNanBits(x.x));
}
)"},
    {"exactExp", kFloat, {kFloat}, {"widenedExp"}, R"(
float exactExp(const float x) { return widenedExp(vec2(x, 0.0)); }
)"},
    {"exactLog", kFloat, {kFloat}, {"orLimits", "widenedLog"}, R"(
float exactLog(const float x) {
  return orLimits(widenedLog(x).x, x, uintBitsToFloat(0xff800000u), x);
}
)"},
    {"exactPow", kFloat, {kFloat, kFloat},
     {"hasInfBits", "orLimits", "orderedAdd", "widenedProduct", "widenedLog", "widenedExp"}, R"(
float exactPow(const float x, const float y) {
  vec2 logarithm = widenedLog(abs(x));
  logarithm.x = orLimits(logarithm.x, abs(x), uintBitsToFloat(0xff800000u), abs(x));
  vec2 exponent = widenedProduct(y, logarithm.x);
  exponent.y = orderedAdd(exponent.y, y * logarithm.y);
  float size = mix(widenedExp(exponent), 1.0, abs(x) == 1.0 && hasInfBits(y));
  bool isWhole = floor(y) == y, isOdd = isWhole && floor(0.5 * y) != 0.5 * y;
  uint signBit = isOdd ? floatBitsToUint(x) & 0x80000000u : 0u;
  float power = uintBitsToFloat(floatBitsToUint(size) | signBit);
  power = mix(power, uintBitsToFloat(0x7fc00000u), x < 0.0 && !hasInfBits(x) && !isWhole);
  return mix(power, 1.0, y == 0.0 || x == 1.0);
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
