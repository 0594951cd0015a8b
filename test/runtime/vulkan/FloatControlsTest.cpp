// Asking a device to keep infinities, NaN and signed zeros, and to round fp16 well.

#include "runtime/vulkan/FloatControls.h"

#include "runtime/vulkan/AppFeatures.h"
#include "test/runtime/support/SessionFixture.h"

#include <cmath>

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StrEq;
using Words = std::vector<uint32_t>;

constexpr FloatMode kKeeps{FloatMode::KeepSpecials, 32};

/// The start of a module whose entry point is %7.
Words moduleWith(uint32_t version, const Words &floatWidths) {
  Words words = {0x07230203, version, 0, 20, 0, 0x20011, 1, 0x3000E, 0, 1, 0x4000F, 5, 7, 0};
  for (const uint32_t width : floatWidths)
    words.insert(words.end(), {0x30016, width / 8, width});
  return words;
}

Words preserving(Words spirv, const Words &widths) {
  std::vector<FloatMode> modes;
  for (const uint32_t width : widths)
    modes.push_back({FloatMode::KeepSpecials, static_cast<uint16_t>(width)});
  addFloatModes(spirv, modes);
  return spirv;
}

TEST(FloatControls, AModeIsAddedForEachWidthThatBothTheKernelAndTheDeviceHave) {
  Words expected = moduleWith(0x10500, {16, 32, 64});
  expected.insert(expected.begin() + 14, {0x40010, 7, 4461, 32, 0x40010, 7, 4461, 64});
  expected.insert(expected.begin() + 7, {0x20011, 4466});
  EXPECT_EQ(preserving(moduleWith(0x10500, {16, 32, 64}), {32, 64}), expected);
  EXPECT_EQ(preserving(moduleWith(0x10500, {32}), {16, 64}), moduleWith(0x10500, {32}));
}

TEST(FloatControls, OtherWidthsRoundWithFp16OnlyWhereTheDeviceTiesThem) {
  const auto widthsThatRound = [](VkShaderFloatControlsIndependence independence,
                                  const Words &types) {
    Words spirv = moduleWith(0x10500, types), widths;
    addFloatModes(spirv, chooseFloatModes({.roundingModeIndependence = independence,
                                           .shaderRoundingModeRTEFloat16 = VK_TRUE,
                                           .shaderRoundingModeRTEFloat32 = VK_TRUE,
                                           .shaderRoundingModeRTEFloat64 = VK_TRUE}));
    for (size_t at = 0; at < spirv.size(); ++at)
      if (spirv[at] == FloatMode::RoundToNearest)
        widths.push_back(spirv[at + 1]);
    EXPECT_EQ(std::ranges::count(spirv, 4467), widths.empty() ? 0 : 1);
    return widths;
  };
  EXPECT_THAT(widthsThatRound(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL, {16, 32, 64}),
              ElementsAre(16));
  EXPECT_THAT(widthsThatRound(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY, {16, 32, 64}),
              ElementsAre(16, 64));
  EXPECT_THAT(widthsThatRound(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE, {16, 32}),
              ElementsAre(16, 32));
  EXPECT_THAT(widthsThatRound(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE, {32}), IsEmpty());
}

TEST(FloatControls, Fp16DenormalsAreKeptUnlessFp32sWouldHaveToBe) {
  const auto modes = [](VkShaderFloatControlsIndependence independence) {
    return chooseFloatModes(
        {.denormBehaviorIndependence = independence, .shaderDenormPreserveFloat16 = VK_TRUE});
  };
  EXPECT_THAT(modes(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY),
              ElementsAre(FloatMode{FloatMode::KeepDenormals, 16}));
  EXPECT_THAT(modes(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE), IsEmpty());
}

TEST(FloatControls, OlderSpirvAlsoGetsTheExtension) {
  const Words spirv = preserving(moduleWith(0x10300, {32}), {32});
  EXPECT_EQ(spirv[9], 0x7000A);
  EXPECT_STREQ(reinterpret_cast<const char *>(&spirv[10]), "SPV_KHR_float_controls");
}

TEST(FloatControls, ATruncatedModuleIsLeftToTheDriver) {
  const Words whole = moduleWith(0x10300, {32});
  for (size_t count = 0; count < whole.size(); ++count) {
    const Words part(whole.begin(), whole.begin() + count);
    EXPECT_EQ(preserving(part, {32}), part);
  }
}

TEST(FloatControls, AnAppMustEnableTheExtensionOnlyBeforeVulkan12) {
  const char *name = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;
  const auto modes = [&](uint32_t version, uint32_t extensionCount) {
    PhysicalDevice device{.apiVersion = version, .floatModes = {kKeeps}};
    keepEnabled(device,
                {.enabledExtensionCount = extensionCount, .ppEnabledExtensionNames = &name});
    return device.floatModes;
  };
  EXPECT_THAT(modes(VK_API_VERSION_1_1, 0), IsEmpty());
  EXPECT_THAT(modes(VK_API_VERSION_1_1, 1), ElementsAre(kKeeps));
  EXPECT_THAT(modes(VK_API_VERSION_1_2, 0), ElementsAre(kKeeps));
  const PhysicalDevice device{.apiVersion = VK_API_VERSION_1_1, .floatModes = {kKeeps}};
  EXPECT_THAT(device.extensionsFor({}), ElementsAre(StrEq(name)));
}

using SpecialFloats = SessionFixture;

TEST_F(SpecialFloats, SurviveAProductWithZero) {
  TestPack pack;
  pack.multiplyByZero();
  modelInfo.variant = "portable";
  std::vector<float> x = ramp(-3);
  x[1] = INFINITY;
  x[2] = NAN;
  for (const uint32_t version : {0U, VK_API_VERSION_1_1}) {
    driver.apiVersion = version;
    ASSERT_OK(start(pack));
    ASSERT_OK(runWith(0, {3, 7}, x));
    const std::vector<float> y = output(0).values;
    EXPECT_TRUE(y[0] == 0 && std::signbit(y[0])) << y[0];
    EXPECT_TRUE(std::isnan(y[1]) && std::isnan(y[2])) << y[1] << ' ' << y[2];
  }
}

} // namespace
} // namespace vkpack::test
