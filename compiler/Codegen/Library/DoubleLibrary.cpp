// Functions of float64, of which Vulkan has only arithmetic and the square root.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

std::vector<Definition> doubleLibrary() {
  // clang-format off
  return {
    {"doubleWithHighWord", kDouble, {kUint}, {}, R"(
double doubleWithHighWord(uint high) { return packDouble2x32(uvec2(0u, high)); }
)"},
    {"isNanDouble", kBool, {kDouble}, {}, R"(
bool isNanDouble(double x) {
  uvec2 bits = unpackDouble2x32(x);
  return (bits.y & 0x7fffffffu | uint(bits.x != 0u)) > 0x7ff00000u;
}
)"},
    {"isInfDouble", kBool, {kDouble}, {}, R"(
bool isInfDouble(double x) {
  return (unpackDouble2x32(x) & uvec2(~0u, ~0u >> 1)) == uvec2(0u, 0x7ff00000u);
}
)"},
    {"clampUnlessNan", kDouble, {kDouble, kDouble, kDouble}, {"isNanDouble"}, R"(
double clampUnlessNan(double x, double low, double high) {
  return isNanDouble(x) ? x : clamp(x, low, high);
}
)"},
    {"doubleMin", kDouble, {kDouble, kDouble}, {"isNanDouble"}, R"(
double doubleMin(double a, double b) { return isNanDouble(a) ? a : isNanDouble(b) ? b : min(a, b); }
)"},
    {"doubleMax", kDouble, {kDouble, kDouble}, {"isNanDouble"}, R"(
double doubleMax(double a, double b) { return isNanDouble(a) ? a : isNanDouble(b) ? b : max(a, b); }
)"},
    {"doubleAdd", kDouble, {kDouble, kDouble}, {}, R"(
double doubleAdd(const double a, const double b) { precise double sum = a + b; return sum; }
)"},
    {"doubleMul", kDouble, {kDouble, kDouble}, {}, R"(
double doubleMul(const double a, const double b) { precise double product = a * b; return product; }
)"},
    {"doubleShortfall", kDouble, {kDouble, kDouble, kDouble}, {}, R"(
// x - a * b for a product close to x, from halves of a and b, since an fma need not be fused.
double doubleShortfall(double x, double a, double b) {
  double highA = packDouble2x32(unpackDouble2x32(a) & uvec2(~0u << 27, ~0u));
  double highB = packDouble2x32(unpackDouble2x32(b) & uvec2(~0u << 27, ~0u));
  precise double lowA = a - highA, lowB = b - highB;
  precise double rest = x - highA * highB - highA * lowB - lowA * highB - lowA * lowB;
  return rest;
}
)"},
    {"doubleRefined", kDouble, {kDouble, kDouble}, {"isNanDouble", "isInfDouble", "doubleAdd"}, R"(
// At a zero or an infinity the correction is not finite, and the estimate stands.
double doubleRefined(double estimate, double correction) {
  return isNanDouble(correction) || isInfDouble(correction) || correction == 0.0lf
             ? estimate : doubleAdd(estimate, correction);
}
)"},
    {"doubleDivide", kDouble, {kDouble, kDouble},
     {"doubleWithHighWord", "doubleMul", "doubleShortfall", "doubleRefined"}, R"(
// Vulkan promises a quotient or a root only float32's precision. Each round adds as much.
double doubleDivide(double x, double y) {
  if (y == 0.0lf)
    return doubleMul(x, doubleWithHighWord(unpackDouble2x32(y).y | 0x7ff00000u));
  precise double quotient = x / y;
  quotient = doubleRefined(quotient, doubleShortfall(x, quotient, y) / y);
  return doubleRefined(quotient, doubleShortfall(x, quotient, y) / y);
}
)"},
    {"doubleSqrt", kDouble, {kDouble},
     {"doubleWithHighWord", "isNanDouble", "isInfDouble", "doubleShortfall", "doubleRefined"}, R"(
double doubleSqrt(double x) {
  double root = sqrt(x);
  root = doubleRefined(root, doubleShortfall(x, root, root) / (root + root));
  root = doubleRefined(root, doubleShortfall(x, root, root) / (root + root));
  return x < 0.0lf ? doubleWithHighWord(0x7ff80000u)
                   : x == 0.0lf || isInfDouble(x) || isNanDouble(x) ? x : root;
}
)"},
    {"doubleRound", kDouble, {kDouble}, {}, R"(
// lavapipe's roundEven leaves a double beyond 2^24 as it is.
double doubleRound(double x) {
  precise double below = floor(x), fraction = x - below, above = below + 1.0lf;
  bool isOdd = floor(0.5lf * below) != 0.5lf * below;
  return fraction > 0.5lf || (fraction == 0.5lf && isOdd) ? above : below;
}
)"},
    {"roundToOdd", kFloat, {kDouble}, {}, R"(
// Rounding this float again, to fewer bits, is like rounding the double once.
float roundToOdd(double x) {
  uvec2 bits = unpackDouble2x32(x);
  bits.x = bits.x & 0xe0000000u | uint((bits.x & 0x1fffffffu) != 0u) << 29;
  return float(packDouble2x32(bits));
}
)"},
    {"doubleToUint64", kIvec2, {kDouble}, {"isNanDouble"}, R"(
ivec2 doubleToUint64(double x) {
  double size = isNanDouble(x) ? 0.0lf : clamp(x, 0.0lf, 18446744073709549568.0lf);
  double high = floor(size / 4294967296.0lf);
  return size > 0.0lf && x > size ? ivec2(-1)
                                  : ivec2(uint(size - high * 4294967296.0lf), uint(high));
}
)"},
    {"doubleToInt64", kIvec2, {kDouble}, {"int64NegateIf", "doubleToUint64"}, R"(
ivec2 doubleToInt64(double x) {
  ivec2 size = doubleToUint64(abs(x));
  return size.y >= 0 ? int64NegateIf(x < 0.0lf, size)
                     : x < 0.0lf ? ivec2(0, 1 << 31) : ivec2(-1, 0x7fffffff);
}
)"},
    {"doubleExp", kDouble, {kDouble}, {"doubleWithHighWord", "isNanDouble"}, R"(
// Taylor's series, after taking out a power of two. The first part of log 2 multiplies exactly.
double doubleExp(double x) {
  double bounded = clamp(x, -750.0lf, 710.0lf), power = roundEven(bounded * 1.4426950408889634lf);
  precise double rest = bounded - power * 0.6931471803691238lf - power * 1.9082149292705877e-10lf;
  double sum = 1.0lf;
  for (int term = 14; term > 0; --term)
    sum = 1.0lf + sum * rest / double(term);
  int first = int(power) >> 1;
  precise double result = sum * doubleWithHighWord(uint(1023 + first) << 20) *
                          doubleWithHighWord(uint(1023 + int(power) - first) << 20);
  return isNanDouble(x) ? x : result;
}
)"},
    {"twiceAtanh", kDouble, {kDouble}, {}, R"(
double twiceAtanh(double t) {
  double sum = 0.0lf;
  for (int term = 23; term > 0; term -= 2)
    sum = 2.0lf / double(term) + sum * t * t;
  return sum * t;
}
)"},
    {"doubleLog", kDouble, {kDouble},
     {"doubleWithHighWord", "isNanDouble", "isInfDouble", "twiceAtanh"}, R"(
double doubleLog(double x) {
  bool isTiny = x < 1e-300lf;
  uvec2 bits = unpackDouble2x32(isTiny ? x * 18014398509481984.0lf : x);
  int power = int(bits.y - 0x3fe6a09eu) >> 20;
  double near = packDouble2x32(uvec2(bits.x, bits.y - uint(power << 20)));
  double result = twiceAtanh((near - 1.0lf) / (near + 1.0lf)) +
                  double(power - (isTiny ? 54 : 0)) * 0.6931471805599453lf;
  return isNanDouble(x) || x < 0.0lf ? doubleWithHighWord(0x7ff80000u)
         : x == 0.0lf ? doubleWithHighWord(0xfff00000u) : isInfDouble(x) ? x : result;
}
)"},
    {"doubleLogOnePlus", kDouble, {kDouble}, {"twiceAtanh", "doubleLog"}, R"(
double doubleLogOnePlus(double x) {
  return abs(x) < 0.29lf ? twiceAtanh(x / (2.0lf + x)) : doubleLog(1.0lf + x);
}
)"},
    {"doubleSigmoid", kDouble, {kDouble}, {"doubleExp"}, R"(
double doubleSigmoid(double x) {
  double e = doubleExp(-abs(x));
  return (x < 0.0lf ? e : 1.0lf) / (1.0lf + e);
}
)"},
    {"doubleTanh", kDouble, {kDouble}, {"doubleExp"}, R"(
// Near zero, Lambert's continued fraction.
double doubleTanh(double x) {
  double fraction = 19.0lf, e = doubleExp(-2.0lf * abs(x));
  for (int term = 17; term > 0; term -= 2)
    fraction = double(term) + x * x / fraction;
  return abs(x) < 0.5lf ? x / fraction : (x < 0.0lf ? e - 1.0lf : 1.0lf - e) / (1.0lf + e);
}
)"},
    {"doubleErf", kDouble, {kDouble}, {"clampUnlessNan", "doubleExp"}, R"(
// A series with terms of one sign, so that nothing cancels.
double doubleErf(double x) {
  double bounded = clampUnlessNan(x, -6.0lf, 6.0lf), square = bounded * bounded, sum = 1.0lf;
  for (int term = 221; term > 1; term -= 2)
    sum = 1.0lf + sum * 2.0lf * square / double(term);
  return clampUnlessNan(1.1283791670955126lf * bounded * sum * doubleExp(-square), -1.0lf, 1.0lf);
}
)"},
    {"doubleShortPow", kDouble, {kDouble, kInt}, {"doubleMul", "doubleSqrt"}, R"(
// From squares and square roots, one for each bit of a number of 32nds. Only such a power can be
// exact, and if it is, then so is each step.
double doubleShortPow(double x, int thirtySeconds) {
  double power = 1.0lf, root = x, square = x;
  for (int bits = thirtySeconds & 31; bits != 0; bits = bits << 1 & 31) {
    root = doubleSqrt(root);
    power = bits >= 16 ? doubleMul(power, root) : power;
  }
  for (int bits = thirtySeconds >> 5; bits != 0; bits >>= 1) {
    power = (bits & 1) != 0 ? doubleMul(power, square) : power;
    square = doubleMul(square, square);
  }
  return power;
}
)"},
    {"doublePow", kDouble, {kDouble, kDouble},
     {"doubleWithHighWord", "isNanDouble", "isInfDouble", "doubleDivide", "doubleExp", "doubleLog", "doubleShortPow"}, R"(
double doublePow(double x, double y) {
  if (y == 0.0lf || x == 1.0lf)
    return 1.0lf;
  double size = x == -1.0lf && !isNanDouble(y) ? 1.0lf : doubleExp(y * doubleLog(abs(x)));
  if (abs(y) <= 1024.0lf && floor(32.0lf * y) == 32.0lf * y) {
    size = doubleShortPow(abs(x), int(32.0lf * abs(y)));
    size = y < 0.0lf ? doubleDivide(1.0lf, size) : size;
  }
  bool isWhole = floor(y) == y, isOdd = isWhole && floor(0.5lf * y) != 0.5lf * y;
  if (x < 0.0lf && !isWhole && !isInfDouble(x))
    return doubleWithHighWord(0x7ff80000u);
  return isOdd && int(unpackDouble2x32(x).y) < 0 ? -size : size;
}
)"},
    {"doubleRemainder", kDouble, {kDouble, kDouble},
     {"doubleWithHighWord", "isNanDouble", "isInfDouble"}, R"(
// Long division, in which each subtraction is exact.
double doubleRemainder(double x, double y) {
  if (isNanDouble(x) || isNanDouble(y) || isInfDouble(x) || y == 0.0lf)
    return doubleWithHighWord(0x7ff80000u);
  precise double rest = abs(x), part = abs(y);
  int doublings = 0;
  for (; part <= rest - part; ++doublings)
    part *= 2.0lf;
  for (; doublings >= 0; --doublings) {
    rest = rest >= part ? rest - part : rest;
    part *= 0.5lf;
  }
  return x < 0.0lf ? -rest : rest;
}
)"},
    {"doubleModulo", kDouble, {kDouble, kDouble}, {"doubleRemainder"}, R"(
double doubleModulo(double x, double y) {
  double rest = doubleRemainder(x, y);
  return rest != 0.0lf && (rest < 0.0lf) != (y < 0.0lf) ? rest + y : rest;
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
