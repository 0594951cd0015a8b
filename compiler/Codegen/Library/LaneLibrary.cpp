// What the eight lanes of a CPU's vector load and store together.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

std::vector<Definition> laneLibrary() {
  // clang-format off
  return {
    {"kLastLane", kUint, {}, {}, "layout(constant_id = 0) const uint kLastLane = 7;\n"},
    // The bits of the lane's number, which a kernel sets first.
    {"isOdd", kBool, {}, {}, "bool isOdd;\n"},
    {"hasBit1", kBool, {}, {}, "bool hasBit1;\n"},
    {"hasBit2", kBool, {}, {}, "bool hasBit2;\n"},
    {"rowOfFloats", kFloat, {kUint64}, {"kLastLane", "isOdd", "hasBit1", "hasBit2"}, R"(
layout(buffer_reference, buffer_reference_align = 4) readonly buffer FloatRow { vec4 at[2]; };
float rowOfFloats(uint64_t address) {
  vec4 low = FloatRow(address).at[0], high = FloatRow(address).at[kLastLane / 4];
  return mix(mix(mix(low.x, low.y, isOdd), mix(low.z, low.w, isOdd), hasBit1),
             mix(mix(high.x, high.y, isOdd), mix(high.z, high.w, isOdd), hasBit1), hasBit2);
}
)", {"EXT_buffer_reference"}},
    {"rowOfInts", kInt, {kUint64}, {"kLastLane", "isOdd", "hasBit1", "hasBit2"}, R"(
layout(buffer_reference, buffer_reference_align = 4) readonly buffer IntRow { ivec4 at[2]; };
int rowOfInts(uint64_t address) {
  ivec4 low = IntRow(address).at[0], high = IntRow(address).at[kLastLane / 4];
  return mix(mix(mix(low.x, low.y, isOdd), mix(low.z, low.w, isOdd), hasBit1),
             mix(mix(high.x, high.y, isOdd), mix(high.z, high.w, isOdd), hasBit1), hasBit2);
}
)", {"EXT_buffer_reference"}},
    {"pairFrom", kUint64, {kUint, kUint}, {"subgroupShuffle"}, R"(
uint64_t pairFrom(uint x, uint lane) {
  return packUint2x32(uvec2(subgroupShuffle(x, lane), subgroupShuffle(x, lane + 1)));
}
)"},
    {"fourFrom", {kUint64, 2}, {kUint, kUint}, {"pairFrom"}, R"(
u64vec2 fourFrom(uint x, uint lane) { return u64vec2(pairFrom(x, lane), pairFrom(x, lane + 2)); }
)"},
    {"fourFp16From", kUint64, {kUint, kUint}, {"fourFrom"}, R"(
uint64_t fourFp16From(uint x, uint lane) {
  u64vec2 pairs = fourFrom(x, lane);
  pairs = (pairs | pairs >> 16) & 0xfffffffful;
  return pairs.x | pairs.y << 32;
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
