// What the eight lanes of a CPU's vector load and store together.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

std::vector<Definition> laneLibrary() {
  // clang-format off
  return {
    {"kSubgroupSize", kUint, {}, {}, "layout(constant_id = 0) const uint kSubgroupSize = 8;\n"},
    // The bits of the lane's number, which a kernel sets first.
    {"isOdd", kBool, {}, {}, "bool isOdd;\n"},
    {"hasBit1", kBool, {}, {}, "bool hasBit1;\n"},
    {"hasBit2", kBool, {}, {}, "bool hasBit2;\n"},
    {"rowOfFloats", kFloat, {kUint64}, {"kSubgroupSize", "isOdd", "hasBit1", "hasBit2"}, R"(
layout(buffer_reference, buffer_reference_align = 4) readonly buffer FloatRow { vec4 at[2]; };
float rowOfFloats(uint64_t address) {
  vec4 low = FloatRow(address).at[0], high = FloatRow(address).at[kSubgroupSize < 8 ? 0 : 1];
  return mix(mix(mix(low.x, low.y, isOdd), mix(low.z, low.w, isOdd), hasBit1),
             mix(mix(high.x, high.y, isOdd), mix(high.z, high.w, isOdd), hasBit1), hasBit2);
}
)", {"EXT_buffer_reference"}},
    {"rowOfInts", kInt, {kUint64}, {"kSubgroupSize", "isOdd", "hasBit1", "hasBit2"}, R"(
layout(buffer_reference, buffer_reference_align = 4) readonly buffer IntRow { ivec4 at[2]; };
int rowOfInts(uint64_t address) {
  ivec4 low = IntRow(address).at[0], high = IntRow(address).at[kSubgroupSize < 8 ? 0 : 1];
  return mix(mix(mix(low.x, low.y, isOdd), mix(low.z, low.w, isOdd), hasBit1),
             mix(mix(high.x, high.y, isOdd), mix(high.z, high.w, isOdd), hasBit1), hasBit2);
}
)", {"EXT_buffer_reference"}},
    {"pairFrom", kUint64, {kUint, kUint}, {"subgroupShuffle"}, R"(
uint64_t pairFrom(uint x, uint lane) {
  return packUint2x32(uvec2(subgroupShuffle(x, lane), subgroupShuffle(x, lane + 1)));
}
)"},
    {"allLanes", {kUint64, 4}, {kUint}, {"pairFrom"}, R"(
u64vec4 allLanes(uint x) {
  return u64vec4(pairFrom(x, 0), pairFrom(x, 2), pairFrom(x, 4), pairFrom(x, 6));
}
)"},
    {"fp16OfAllLanes", {kUint64, 2}, {kUint}, {"allLanes"}, R"(
u64vec2 fp16OfAllLanes(uint x) {
  u64vec4 pairs = allLanes(x);
  pairs = (pairs | pairs >> 16) & 0xfffffffful;
  return pairs.xz | pairs.yw << 32;
}
)"},
  };
  // clang-format on
}

} // namespace vkmlc::codegen
