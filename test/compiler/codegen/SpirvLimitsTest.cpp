#include "compiler/Codegen/Spirv/Spirv.h"
#include "compiler/Support/Errors.h"
#include "compiler/Target/NamedTargets.h"

#include <gmock/gmock.h>

#include <format>

namespace vkmlc::codegen {
namespace {

using testing::HasSubstr;

/// What the compiler says of a kernel for `portable`; empty if it fits.
std::string verdict(const std::string &declarations, const std::string &value,
                    const std::string &size = "local_size_x = 1") {
  const std::string glsl = std::format(R"(#version 450
    #extension GL_KHR_shader_subgroup_shuffle : enable
    #extension GL_EXT_shader_explicit_arithmetic_types : enable
    layout({}) in;
    layout(binding = 0) buffer Out {{ float result[]; }};
    {}
    void main() {{ uint i = gl_LocalInvocationIndex; result[i] = {}; }})",
                                       size, declarations, value);
  try {
    const Target target{.name = "portable"};
    checkFits(compileShader(glsl, target), target);
    return "";
  } catch (const InternalError &error) {
    return error.what();
  }
}

std::string verdictOnBuffers(std::initializer_list<int> bindings) {
  std::string declarations, sum = "0";
  for (const int binding : bindings) {
    const std::string name = std::format("in{}", sum.size());
    declarations +=
        std::format("layout(binding = {0}) buffer B{1} {{ float {1}[]; }};", binding, name);
    sum += " + " + name + "[i]";
  }
  return verdict(declarations, sum);
}

TEST(SpirvLimits, NoTargetHasTheVersionInWhichSubgroupsMayVaryUnasked) {
  for (const Target &target : namedTargets())
    EXPECT_LT(compileShader("#version 450\nvoid main() {}", target)[1], 0x10600) << target.name;
}

TEST(SpirvLimits, BuffersAreCountedByBinding) {
  EXPECT_EQ(verdictOnBuffers({1, 2, 3, 3, 1}), "");
  EXPECT_THAT(verdictOnBuffers({1, 2, 3, 4}), HasSubstr("5 storage buffers, of at most 4"));
}

TEST(SpirvLimits, InvocationsAreCountedInAllAndOnEachAxis) {
  EXPECT_EQ(verdict("", "1", "local_size_x = 16, local_size_y = 8"), "");
  EXPECT_THAT(verdict("", "1", "local_size_x = 16, local_size_y = 9"),
              HasSubstr("144 invocations, of at most 128"));
  EXPECT_THAT(verdict("", "1", "local_size_y = 129"), HasSubstr("129 invocations on one axis"));
}

TEST(SpirvLimits, SharedMemoryIsSummedOverItsVariables) {
  EXPECT_EQ(verdict("shared vec4 a[16][32]; shared float b[2048];", "a[i][i].x + b[i]"), "");
  EXPECT_THAT(verdict("shared vec4 a[16][32]; shared float b[2049];", "a[i][i].x + b[i]"),
              HasSubstr("16388 bytes of shared memory"));
}

TEST(SpirvLimits, PushConstantsEndWithTheirLastMember) {
  EXPECT_EQ(verdict("layout(push_constant) uniform P { float a; vec4 b[7]; };", "b[i].x"), "");
  EXPECT_THAT(verdict("layout(push_constant) uniform P { float a; vec4 b[8]; };", "b[i].x"),
              HasSubstr("144 bytes of push constants"));
}

TEST(SpirvLimits, CapabilitiesNeedTheirFeatures) {
  EXPECT_THAT(verdict("", "float(int64_t(i) << 40)"), HasSubstr("feature shaderInt64"));
  EXPECT_THAT(verdict("", "subgroupShuffle(result[i], 1)"), HasSubstr("feature subgroupShuffle"));
  EXPECT_THAT(verdict("", "float(double(result[i]) * 0.1lf)"), HasSubstr("feature shaderFloat64"));
  EXPECT_THAT(verdict("", "float(int16_t(i) * int16_t(i))"), HasSubstr("capability 22"));
}

} // namespace
} // namespace vkmlc::codegen
