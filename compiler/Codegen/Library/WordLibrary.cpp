// Functions of float32 and int32.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

// Drivers build tanh from exp, so it overflows or cancels. Here exp only ever sees arguments below
// zero.
std::vector<Definition> wordLibrary() {
  // clang-format off
  return {
    // The number of the last check that failed, or 0.
    {"failure", kInt, {}, {}, "int failure = 0;\n"},
    {"hasNanBits", kBool, {kFloat}, {}, R"(
// A driver may assume that there is no NaN, and fold isnan away.
bool hasNanBits(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
)"},
    {"hasInfBits", kBool, {kFloat}, {}, R"(
bool hasInfBits(float x) { return (floatBitsToUint(x) & 0x7fffffffu) == 0x7f800000u; }
)"},
    {"minOrNan", kFloat, {kFloat, kFloat}, {"hasNanBits"}, R"(
// Vulkan lets min and max drop a NaN.
float minOrNan(float a, float b) { return mix(mix(min(a, b), b, hasNanBits(b)), a, hasNanBits(a)); }
)"},
    {"maxOrNan", kFloat, {kFloat, kFloat}, {"hasNanBits"}, R"(
float maxOrNan(float a, float b) { return mix(mix(max(a, b), b, hasNanBits(b)), a, hasNanBits(a)); }
)"},
    {"relu", kFloat, {kFloat}, {}, R"(
// As integers, the negative numbers lie below all NaN.
float relu(float x) { return mix(x, 0.0, floatBitsToInt(x) <= int(0xff800000u)); }
)"},
    {"orLimits", kFloat, {kFloat, kFloat, kFloat, kFloat}, {"hasNanBits", "hasInfBits"}, R"(
// Vulkan defines roots and logarithms only for positive, finite operands.
float orLimits(float value, float x, float atZero, float atInfinity) {
  value = mix(mix(value, atInfinity, hasInfBits(x)), atZero, x == 0.0);
  return mix(value, uintBitsToFloat(0x7fc00000u), x < 0.0 || hasNanBits(x));
}
)"},
    {"safeSqrt", kFloat, {kFloat}, {"orLimits"}, R"(
float safeSqrt(float x) { return orLimits(sqrt(x), x, x, x); }
)"},
    {"safeInverseSqrt", kFloat, {kFloat}, {"orLimits"}, R"(
float safeInverseSqrt(float x) {
  return orLimits(inversesqrt(x), x, uintBitsToFloat(0x7f800000u), 0.0);
}
)"},
    {"expOrNan", kFloat, {kFloat}, {"hasNanBits"}, R"(
float expOrNan(float x) { return mix(exp(x), x, hasNanBits(x)); }
)"},
    {"expOrZero", kFloat, {kFloat}, {"expOrNan"}, R"(
// Even a driver that preserves infinities need not give exp one.
float expOrZero(float x) { return mix(expOrNan(x), 0.0, x < -104.0); }
)"},
    {"safeExp", kFloat, {kFloat}, {"expOrZero"}, R"(
// A driver's exp may clamp its operand, and its error may grow with it.
float safeExp(float x) {
  bool isLarge = x > 30.0;
  return expOrZero(mix(x, x - 44.0, isLarge)) * mix(1.0, 1.2851600114e19, isLarge);
}
)"},
    {"sigmoid", kFloat, {kFloat}, {"expOrNan"}, R"(
// Taken from 1, the tail lets the result reach 1 and never pass it, however the device divides.
float sigmoid(float x) {
  float e = expOrNan(-abs(x)), tail = e / (1.0 + e);
  return mix(1.0 - tail, tail, x < 0.0);
}
)"},
    {"safeTanh", kFloat, {kFloat}, {"expOrNan"}, R"(
float safeTanh(float x) {
  float s = x * x;
  float series = x + x * s * (-0.33333333 + s * (0.13333333 + s * (-0.053968254 + s * 0.021869489)));
  float e = expOrNan(-2.0 * abs(x));
  return mix((x < 0.0 ? -1.0 : 1.0) * (1.0 - 2.0 * e / (1.0 + e)), series, s < 0.0625);
}
)"},
    {"erf", kFloat, {kFloat}, {}, R"(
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
    {"safeDivide", kInt, {kInt, kInt}, {}, R"(
int safeDivide(int a, int b) {
  int size = int(uint(abs(a)) / max(uint(abs(b)), 1u));
  return b == 0 ? 0 : (a < 0) == (b < 0) ? size : -size;
}
)"},
    {"truncateToInt", kInt, {kFloat}, {"hasNanBits"}, R"(
int truncateToInt(float x) {
  int inRange = int(clamp(x, -2147483648.0, 2147483520.0));
  return hasNanBits(x) ? 0 : x >= 2147483648.0 ? 0x7fffffff : inRange;
}
)"},
    {"truncateWithin", kInt, {kFloat, kFloat, kFloat}, {"hasNanBits"}, R"(
int truncateWithin(float x, float low, float high) {
  return int(mix(clamp(x, low, high), 0.0, hasNanBits(x)));
}
)"},
    {"logOnePlus", kFloat, {kFloat}, {"orLimits"}, R"(
// Near 1 the error of log is absolute, so there this is the series of 2 atanh(x / (2 + x)).
float logOnePlus(float x) {
  float t = x / (2.0 + x), s = t * t;
  float series = t * (2.0 + s * (0.66666667 + s * (0.4 + s * (0.28571429 + s * (0.22222222 +
                 s * (0.18181818 + s * 0.15384615))))));
  float far = orLimits(log(1.0 + x), 1.0 + x, uintBitsToFloat(0xff800000u), x);
  return mix(far, series, x > -0.5 && x <= 1.0);
}
)"},
    {"safeLog", kFloat, {kFloat}, {"orLimits", "logOnePlus"}, R"(
float safeLog(float x) {
  float far = orLimits(log(x), x, uintBitsToFloat(0xff800000u), x);
  return mix(far, logOnePlus(x - 1.0), x > 0.5 && x <= 2.0);
}
)"},
    {"shiftedSine", kFloat, {kFloat, kUint}, {}, R"(
// The sine of |x| plus a number of quarter turns. Vulkan promises 11 bits within one turn and
// nothing beyond. Here the turns are counted in integers, which no driver can reassociate: the
// significand times the 64 bits of 1 / 2pi that the exponent brings just below the point.
float shiftedSine(float x, uint quarters) {
  uint bits = floatBitsToUint(x) & 0x7fffffffu;
  uint first = max(bits >> 23, 118u) - 118u, word = first >> 5, shift = first & 31u;
  // A table that is indexed would lie in private memory.
  uvec3 words = uvec3(0u, 0x28be60dbu, 0x9391054au);
  words = mix(words, uvec3(words.yz, 0x7f09d5f4u), bvec3(word >= 1u));
  words = mix(words, uvec3(words.yz, 0x7d4d3770u), bvec3(word >= 2u));
  words = mix(words, uvec3(words.yz, 0x36d8a566u), bvec3(word >= 3u));
  words = mix(words, uvec3(words.yz, 0x4f10e410u), bvec3(word >= 4u));
  uvec2 window = words.xy << shift | words.yz >> 1 >> (31u - shift);
  uint significand = (bits & 0x7fffffu) | 0x800000u, high, low;
  umulExtended(significand, window.y, high, low);
  high += significand * window.x;
  bool isSmall = abs(x) < 0.75;
  uint quarter = isSmall ? 0u : (high + 0x20000000u) >> 30;
  float rest = float(int(high - (quarter << 30))) + float(low) * 2.3283064e-10;
  float a = isSmall ? abs(x) : rest * 1.4629180793e-9, s = a * a;
  float sine = a + a * s * (-0.16666667 + s * (8.3333333e-3 + s * (-1.9841270e-4 +
               s * 2.7557319e-6)));
  float cosine = 1.0 + s * (-0.5 + s * (0.041666667 + s * (-1.3888889e-3 + s * (2.4801587e-5 -
                 s * 2.7557319e-7))));
  quarter += quarters;
  float size = (quarter & 1u) == 0u ? sine : cosine;
  return bits >= 0x7f800000u ? uintBitsToFloat(0x7fc00000u) : (quarter & 2u) == 0u ? size : -size;
}
)"},
    {"floatRemainder", kFloat, {kFloat, kFloat}, {}, R"(
// Long division of the significands, 8 bits at a time, is exact whatever the quotient.
float floatRemainder(float x, float y) {
  uvec2 bits = floatBitsToUint(vec2(x, y)) & 0x7fffffffu;
  uvec2 exponent = max(bits >> 23, 1u), significand = bits - ((exponent - 1u) << 23);
  uint divisor = max(significand.y, 1u), rest = significand.x % divisor;
  for (int left = int(exponent.x) - int(exponent.y); left > 0; left -= 8)
    rest = (rest << min(left, 8)) % divisor;
  float size = float(rest) * 1.1920928955078125e-7 * uintBitsToFloat(exponent.y << 23);
  bool isUndefined = bits.x >= 0x7f800000u || bits.y > 0x7f800000u || bits.y == 0u;
  return isUndefined ? uintBitsToFloat(0x7fc00000u) : bits.x < bits.y ? x : x < 0.0 ? -size : size;
}
)"},
    {"floatModulo", kFloat, {kFloat, kFloat}, {"floatRemainder"}, R"(
float floatModulo(float x, float y) {
  float rest = floatRemainder(x, y);
  return rest != 0.0 && (rest < 0.0) != (y < 0.0) ? rest + y : rest;
}
)"},
    {"intRemainder", kInt, {kInt, kInt}, {}, R"(
// Vulkan leaves % undefined for negative operands.
int intRemainder(int a, int b) {
  int size = int(uint(abs(a)) % max(uint(abs(b)), 1u));
  return a < 0 ? -size : size;
}
)"},
    {"intModulo", kInt, {kInt, kInt}, {"intRemainder"}, R"(
int intModulo(int a, int b) {
  int rest = intRemainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
