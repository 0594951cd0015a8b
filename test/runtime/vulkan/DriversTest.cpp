// The variants that real drivers get, with lavapipe posing as each.

#include "runtime/api/ApiSupport.h"
#include "runtime/execution/VariantChoice.h"
#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Drivers : public SessionFixture {
protected:
  void SetUp() override {
    deviceInfo.name = "llvmpipe";
    if (vkpack_device_create(&deviceInfo, &device) != VKPACK_OK)
      GTEST_SKIP() << vkpack_last_error();
  }

  const PhysicalDevice &open() {
    stop();
    if (vkpack_device_create(&deviceInfo, &device) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return device->physical();
  }

  const PhysicalDevice &posingAs(const Driver::Pose &pose) {
    driver.pose = pose;
    return open();
  }

  std::vector<std::string> ranked(const PhysicalDevice &physical, const char *target = "") const {
    std::vector<std::string> names;
    for (const uint32_t index : rankVariants(*released.metadata(), physical, target))
      names.emplace_back(released.metadata()->desc().variants[index]->target);
    return names;
  }

  std::string best(const Driver::Pose &pose) { return ranked(posingAs(pose)).front(); }

  /// Of format 3, for the default targets, with matrices.
  const PackFile released{KEPT_PACKS "/halves.vkpack"};
};

TEST_F(Drivers, OneWithNoKnownFaultGetsTheDesktopVariants) {
  EXPECT_THAT(ranked(posingAs({0x1002, VK_DRIVER_ID_MESA_RADV})),
              ElementsAre("desktop-coopmat", "desktop", "portable", "cpu"));
}

TEST_F(Drivers, AnOldLavapipeGetsCpuOnlyByName) {
  Driver::Pose pose{0x10005, VK_DRIVER_ID_MESA_LLVMPIPE, "Mesa 22.3.6 (LLVM 15.0.6)"};
  pose.type = VK_PHYSICAL_DEVICE_TYPE_CPU;
  EXPECT_THAT(ranked(posingAs(pose)), ElementsAre("portable", "desktop-coopmat", "desktop"));
  EXPECT_THAT(ranked(device->physical(), "cpu"), ElementsAre("cpu"));
  EXPECT_THAT(device->desc().profile, HasSubstr(R"("driverInfo": "Mesa 22.3.6)"));
  pose.driverInfo = "Mesa 26.1.6";
  EXPECT_EQ(best(pose), "cpu");
}

TEST_F(Drivers, AmdsOwnGetsMatricesOnlyOnChipsThatHaveThem) {
  for (const VkDriverId id : {VK_DRIVER_ID_AMD_PROPRIETARY, VK_DRIVER_ID_AMD_OPEN_SOURCE}) {
    EXPECT_EQ(best({0x1002, id}), "desktop");
    EXPECT_THAT(device->desc().profile, Not(HasSubstr("cooperative")));
    EXPECT_EQ(best({.vendorId = 0x1002, .driverId = id, .hasFastMixedDotProduct = true}),
              "desktop-coopmat");
  }
}

TEST_F(Drivers, MoltenVkGetsSubgroupSumsExceptWithAmd) {
  TestPack pack;
  pack.cpu().tuned_for = format::DeviceKind::Gpu;
  pack.cpu().features = {"subgroupArithmetic"};
  for (const uint32_t version : {0U, VK_API_VERSION_1_1}) {
    driver.apiVersion = version;
    EXPECT_TRUE(posingAs({0x106B, VK_DRIVER_ID_MOLTENVK}).features.contains("subgroupArithmetic"));
    posingAs({0x1002, VK_DRIVER_ID_MOLTENVK});
    EXPECT_THAT(device->desc().profile, Not(HasSubstr("ARITHMETIC")));
  }
  driver.apiVersion = 0;
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "portable");
  modelInfo.variant = "cpu";
  EXPECT_THAT(start(pack), failsWith(VKPACK_UNSUPPORTED_DEVICE, "wrong results on MoltenVK"));
}

TEST_F(Drivers, APhoneGetsNoDesktopSchedulesEvenAsAFallback) {
  for (const uint32_t vendor : {0x5143, 0x4D4F4351, 0x13B5, 0x1010, 0x144D, 0x14E4, 0x19E5})
    EXPECT_THAT(ranked(posingAs({vendor})), ElementsAre("portable", "cpu")) << vendor;
  EXPECT_THAT(ranked(device->physical(), "desktop"), ElementsAre("desktop"));

  PhysicalDevice apple = posingAs({0x106B, VK_DRIVER_ID_MOLTENVK});
  for (const auto &[name, variant] :
       {std::pair("Apple M2", "desktop-coopmat"), {"Apple A17 Pro GPU", "portable"}}) {
    apple.identity.deviceName = name;
    apple.applyKnownFaults();
    EXPECT_EQ(ranked(apple).front(), variant);
  }
}

TEST_F(Drivers, APhoneGetsTheVariantOfAGeneralProfileButNotADesktopVendors) {
  driver.pose = {0x13B5, VK_DRIVER_ID_ARM_PROPRIETARY};
  TestPack pack;
  pack.cpu().target = "VP_ANDROID_16";
  pack.cpu().tuned_for = format::DeviceKind::Gpu;
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "VP_ANDROID_16");
  pack.cpu().vendor_id = 0x10DE;
  pack.portable().vendor_id = 0x5143;
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "portable");
}

TEST_F(Drivers, AdrenoLosesMatricesTurnipFullSubgroupsAndASizeOfZeroSubgroups) {
  const FeatureSet adreno = posingAs({0x5143, VK_DRIVER_ID_QUALCOMM_PROPRIETARY}).features;
  EXPECT_FALSE(adreno.contains("cooperativeMatrix"));
  EXPECT_TRUE(adreno.contains("computeFullSubgroups"));
  EXPECT_FALSE(
      posingAs({0x5143, VK_DRIVER_ID_MESA_TURNIP}).features.contains("computeFullSubgroups"));
  PhysicalDevice mali = posingAs({0x13B5, VK_DRIVER_ID_ARM_PROPRIETARY});
  EXPECT_TRUE(mali.features.contains("subgroupArithmetic"));
  mali.identity.subgroupSize = 0;
  mali.applyKnownFaults();
  EXPECT_FALSE(mali.features.contains("subgroupArithmetic"));
}

TEST_F(Drivers, AnOldAdrenoComputesNothingInFp16) {
  PhysicalDevice adreno = posingAs({0x5143, VK_DRIVER_ID_QUALCOMM_PROPRIETARY});
  EXPECT_TRUE(adreno.features.contains("shaderFloat16"));
  adreno.identity.lacks16BitStorage = true;
  adreno.applyKnownFaults();
  EXPECT_FALSE(adreno.features.contains("shaderFloat16"));
}

TEST_F(Drivers, TuringGetsMatricesExceptForAttention) {
  TestPack pack;
  pack.useMatrices({{8, 8, 8, 8}});
  const auto chosen = [&](uint32_t deviceId, const char *kernel) {
    driver.pose = {
        .vendorId = 0x10DE, .driverId = VK_DRIVER_ID_NVIDIA_PROPRIETARY, .deviceId = deviceId};
    pack.portable().kernels[0]->name = kernel;
    EXPECT_EQ(start(pack), VKPACK_OK);
    return std::string(vkpack_model_describe(model)->variant->target);
  };
  EXPECT_EQ(chosen(0x1E84, "contract_0"), "portable");
  EXPECT_EQ(chosen(0x1E84, "attention_0"), "cpu");
  EXPECT_EQ(chosen(0x2204, "attention_0"), "portable");
}

TEST_F(Drivers, NvkGetsMatricesThoughItsSubgroupSizeCannotBeRequired) {
  EXPECT_EQ(best({.vendorId = 0x10DE,
                  .driverId = VK_DRIVER_ID_MESA_NVK,
                  .takesRequiredSubgroupSize = false}),
            "desktop-coopmat");
  driver.checkPipeline = [](const VkComputePipelineCreateInfo &info) {
    EXPECT_EQ(info.stage.pNext, nullptr);
    EXPECT_EQ(info.stage.flags, VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT);
    return VK_SUCCESS;
  };
  TestPack pack;
  pack.useMatrices({{8, 8, 8, 8}});
  ASSERT_OK(start(pack));
  ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
  EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));

  PhysicalDevice varying = device->physical();
  varying.maxSubgroupSize = 32;
  EXPECT_EQ(ranked(varying).front(), "desktop");
}

TEST_F(Drivers, OlderVersionsTakeEveryFeatureFromExtensions) {
  const PhysicalDevice newest = open();
  for (const uint32_t version : {VK_API_VERSION_1_1, VK_API_VERSION_1_2}) {
    driver.apiVersion = version;
    const PhysicalDevice &older = open();
    EXPECT_EQ(older.features, newest.features);
    EXPECT_EQ(older.matrices, newest.matrices);
    EXPECT_EQ(older.maxSubgroupCount, newest.maxSubgroupCount);
    EXPECT_EQ(older.driver, newest.driver);
  }
}

TEST_F(Drivers, OnlyItsSpirvKeepsAVariantFromAnOlderVersion) {
  driver.apiVersion = VK_API_VERSION_1_2;
  EXPECT_THAT(ranked(open()), ElementsAre("cpu", "portable", "desktop-coopmat", "desktop"));
  driver.apiVersion = VK_API_VERSION_1_1;
  EXPECT_THAT([&] { ranked(open(), "cpu"); },
              testing::ThrowsMessage<Error>(testing::EndsWith("needs Vulkan 1.2")));

  TestPack pack;
  pack.useAddressesOfVulkan11();
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "cpu");
  ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
  EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));
}

TEST(KnownDrivers, EachRowHasASourceAndNamesRealFeatures) {
  for (const format::KnownDriver &row : format::kKnownDrivers) {
    EXPECT_FALSE(row.source.empty()) << row.fault;
    EXPECT_FALSE(row.matches({})) << row.fault;
    for (const std::string_view feature : row.brokenFeatures)
      EXPECT_TRUE(feature.empty() || findFeature(feature) != nullptr) << feature;
  }
}

} // namespace
} // namespace vkpack::test
