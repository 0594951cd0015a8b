// The types of what GLSL defines, and the extensions that it takes.

#include "compiler/Codegen/Library/Library.h"

namespace vkmlc::codegen {

std::vector<Definition> builtins() {
  constexpr Type kUvec3(kUint, 3);
  const std::vector<const char *> basic = {"KHR_shader_subgroup_basic"},
                                  arithmetic = {"KHR_shader_subgroup_arithmetic"},
                                  shuffle = {"KHR_shader_subgroup_shuffle"};
  return {
      {"gl_LocalInvocationID", kUvec3},
      {"gl_WorkGroupID", kUvec3},
      {"gl_NumWorkGroups", kUvec3},
      {.name = "gl_SubgroupID", .type = kUint, .extensions = basic},
      {.name = "gl_NumSubgroups", .type = kUint, .extensions = basic},
      {.name = "gl_SubgroupInvocationID", .type = kUint, .extensions = basic},
      // The sides of a program's matrices.
      {"kRows", kUint},
      {"kColumns", kUint},
      {"kDepth", kUint},

      {"abs", kAny, {kAny}},
      {"floor", kAny, {kAny}},
      {"ceil", kAny, {kAny}},
      {"roundEven", kAny, {kAny}},
      {"min", kAny, {kAny, kAny}},
      {"max", kAny, {kAny, kAny}},
      {"clamp", kAny, {kAny, kAny, kAny}},
      {"fma", kAny, {kAny, kAny, kAny}},

      {"bitfieldExtract", kAny, {kAny, kInt, kInt}},
      {"bitfieldInsert", kAny, {kAny, kAny, kInt, kInt}},
      {"floatBitsToInt", kInt, {kFloat}},
      {"floatBitsToUint", kUint, {kFloat}},
      {"intBitsToFloat", kFloat, {kInt}},
      {"uintBitsToFloat", kFloat, {kUint}},
      {"unpackHalf2x16", kVec2, {kUint}},
      {"packFloat2x16", kUint, {kFp16Pair}},
      {"unpackFloat2x16", kFp16Pair, {kUint}},
      {"packDouble2x32", kDouble, {kUvec2}},
      {"unpackDouble2x32", kUvec2, {kDouble}},

      {"barrier", kVoid},
      {"atomicAnd", kAny, {kAny, kAny}},
      {"atomicCompSwap", kAny, {kAny, kAny, kAny}},
      {"atomicMax", kAny, {kAny, kAny}},
      {"atomicOr", kAny, {kAny, kAny}},
      {.name = "texelFetch",
       .type = kVec4,
       .parameters = {kVec4, kIvec2, kInt},
       .extensions = {"EXT_samplerless_texture_functions"}},
      {"imageStore", kVoid, {kVec4, kIvec2, kVec4}},
      {"imageAtomicCompSwap", kUint, {kUint, kInt, kUint, kUint}},

      {"subgroupElect", kBool, {}, {}, {}, basic},
      {"subgroupAdd", kAny, {kAny}, {}, {}, arithmetic},
      {"subgroupMul", kAny, {kAny}, {}, {}, arithmetic},
      {"subgroupMin", kAny, {kAny}, {}, {}, arithmetic},
      {"subgroupMax", kAny, {kAny}, {}, {}, arithmetic},
      {"subgroupOr", kAny, {kAny}, {}, {}, arithmetic},
      {"subgroupShuffle", kAny, {kAny, kUint}, {}, {}, shuffle},
      {"subgroupShuffleXor", kAny, {kAny, kUint}, {}, {}, shuffle},
  };
}

} // namespace vkmlc::codegen
