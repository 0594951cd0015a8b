// Functions of int64, which Vulkan does not promise. One is an ivec2, with its low word first.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

std::vector<Definition> int64Library() {
  // clang-format off
  return {
    {"saturateToInt", kInt, {kIvec2}, {}, R"(
// An int64 is an ivec2, with its low word first.
int saturateToInt(ivec2 x) { return x.y == x.x >> 31 ? x.x : x.y < 0 ? -0x7fffffff : 0x7fffffff; }
)"},
    {"int64Add", kIvec2, {kIvec2, kIvec2}, {}, R"(
ivec2 int64Add(ivec2 a, ivec2 b) { return a + b + ivec2(0, uint(a.x + b.x) < uint(a.x)); }
)"},
    {"int64Subtract", kIvec2, {kIvec2, kIvec2}, {}, R"(
ivec2 int64Subtract(ivec2 a, ivec2 b) { return a - b - ivec2(0, uint(a.x) < uint(b.x)); }
)"},
    {"int64NegateIf", kIvec2, {kBool, kIvec2}, {"int64Subtract"}, R"(
ivec2 int64NegateIf(bool negates, ivec2 x) { return negates ? int64Subtract(ivec2(0), x) : x; }
)"},
    {"int64Multiply", kIvec2, {kIvec2, kIvec2}, {}, R"(
ivec2 int64Multiply(ivec2 a, ivec2 b) {
  uint high, low;
  umulExtended(uint(a.x), uint(b.x), high, low);
  return ivec2(low, int(high) + a.x * b.y + a.y * b.x);
}
)"},
    {"int64Less", kBool, {kIvec2, kIvec2}, {}, R"(
bool int64Less(ivec2 a, ivec2 b) { return a.y == b.y ? uint(a.x) < uint(b.x) : a.y < b.y; }
)"},
    {"uint64Less", kBool, {kIvec2, kIvec2}, {}, R"(
bool uint64Less(ivec2 a, ivec2 b) {
  return a.y == b.y ? uint(a.x) < uint(b.x) : uint(a.y) < uint(b.y);
}
)"},
    {"int64ShiftLeft", kIvec2, {kIvec2, kIvec2}, {}, R"(
ivec2 int64ShiftLeft(ivec2 x, ivec2 by) {
  int part = by.x & 31;
  ivec2 near = x << part | ivec2(0, uint(x.x) >> 1 >> (31 - part));
  return by.y != 0 || uint(by.x) > 63u ? ivec2(0) : by.x < 32 ? near : ivec2(0, near.x);
}
)"},
    {"int64ShiftRight", kIvec2, {kIvec2, kIvec2}, {}, R"(
ivec2 int64ShiftRight(ivec2 x, ivec2 by) {
  int part = by.x & 31;
  ivec2 near = ivec2(uvec2(x) >> part) | ivec2(x.y << 1 << (31 - part), 0);
  return by.y != 0 || uint(by.x) > 63u ? ivec2(0) : by.x < 32 ? near : ivec2(near.y, 0);
}
)"},
    {"divideUnsigned", kIvec4, {kIvec2, kIvec2}, {"int64Subtract"}, R"(
// The quotient, then the remainder; zeros for a divisor of 0. Long operands go a bit at a time.
ivec4 divideUnsigned(ivec2 a, ivec2 b) {
  uvec2 top = uvec2(a), divisor = uvec2(b);
  if (b == ivec2(0))
    return ivec4(0);
  if ((top.y | divisor.y) == 0u)
    return ivec4(top.x / divisor.x, 0, top.x % divisor.x, 0);
  uvec2 rest = uvec2(0);
  for (int bit = 0; bit < 64; ++bit) {
    rest = rest << 1 | uvec2(top.y, rest.x) >> 31;
    bool fits = rest.y == divisor.y ? rest.x >= divisor.x : rest.y > divisor.y;
    rest = fits ? uvec2(int64Subtract(ivec2(rest), ivec2(divisor))) : rest;
    top = top << 1 | uvec2(fits, top.x >> 31);
  }
  return ivec4(top, rest);
}
)"},
    {"divideMagnitudes", kIvec4, {kIvec2, kIvec2}, {"int64NegateIf", "divideUnsigned"}, R"(
ivec4 divideMagnitudes(ivec2 a, ivec2 b) {
  return divideUnsigned(int64NegateIf(a.y < 0, a), int64NegateIf(b.y < 0, b));
}
)"},
    {"int64Divide", kIvec2, {kIvec2, kIvec2}, {"int64NegateIf", "divideMagnitudes"}, R"(
ivec2 int64Divide(ivec2 a, ivec2 b) {
  return int64NegateIf((a.y < 0) != (b.y < 0), divideMagnitudes(a, b).xy);
}
)"},
    {"int64Remainder", kIvec2, {kIvec2, kIvec2}, {"int64NegateIf", "divideMagnitudes"}, R"(
ivec2 int64Remainder(ivec2 a, ivec2 b) { return int64NegateIf(a.y < 0, divideMagnitudes(a, b).zw); }
)"},
    {"int64Modulo", kIvec2, {kIvec2, kIvec2}, {"int64Add", "int64Remainder"}, R"(
ivec2 int64Modulo(ivec2 a, ivec2 b) {
  ivec2 rest = int64Remainder(a, b);
  return rest != ivec2(0) && (rest.y < 0) != (b.y < 0) ? int64Add(rest, b) : rest;
}
)"},
    {"unsignedToFloat", kFloat, {kUvec2}, {}, R"(
// The bits that are shifted out stick to the last one kept, so that it is rounded only once.
float unsignedToFloat(uvec2 size) {
  int shift = findMSB(size.y) + 1, part = max(shift, 1);
  uint kept = size.y << (32 - part) | size.x >> 1 >> (part - 1) | uint(size.x << (32 - part) != 0u);
  return float(shift == 0 ? size.x : kept) * intBitsToFloat((127 + shift) << 23);
}
)"},
    {"int64ToFloat", kFloat, {kIvec2}, {"int64NegateIf", "unsignedToFloat"}, R"(
float int64ToFloat(ivec2 x) {
  float real = unsignedToFloat(uvec2(int64NegateIf(x.y < 0, x)));
  return x.y < 0 ? -real : real;
}
)"},
    {"truncateToUint64", kIvec2, {kFloat}, {"hasNanBits"}, R"(
ivec2 truncateToUint64(float x) {
  float size = hasNanBits(x) ? 0.0 : clamp(x, 0.0, 18446742974197923840.0);
  float high = floor(size * 2.3283064365386963e-10);
  return size > 0.0 && x > size ? ivec2(-1) : ivec2(uint(size - high * 4294967296.0), uint(high));
}
)"},
    {"truncateToInt64", kIvec2, {kFloat}, {"hasNanBits", "int64NegateIf"}, R"(
ivec2 truncateToInt64(float x) {
  float size = hasNanBits(x) ? 0.0 : min(abs(x), 9223372036854775808.0);
  float high = floor(size * 2.3283064365386963e-10);
  ivec2 whole = ivec2(uint(size - high * 4294967296.0), uint(high));
  return x > 0.0 && whole.y < 0 ? ivec2(-1, 0x7fffffff) : int64NegateIf(x < 0.0, whole);
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
