// Named targets, and those that Vulkan profiles give.

#include "compiler/Target/Target.h"

#include "compiler/Support/Errors.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace vkmlc {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

std::vector<std::string> namesOf(const std::vector<Target> &targets) {
  std::vector<std::string> names;
  names.reserve(targets.size());
  for (const Target &target : targets)
    names.push_back(target.name);
  return names;
}

TEST(NamedTargets, TheDefaultSetGoesFromTheMostSpecialised) {
  EXPECT_THAT(namesOf(findTargets({})),
              ElementsAre("cpu", "desktop-coopmat", "desktop", "desktop-nofp16", "portable"));
}

TEST(NamedTargets, TheirOrderAndRepeatsDoNotMatter) {
  EXPECT_THAT(namesOf(findTargets({"portable", "mali", "amd", "mali"})),
              ElementsAre("amd-coopmat", "amd-dot2", "amd", "amd-nofp16", "mali", "mali-nofp16",
                          "portable"));
}

TEST(NamedTargets, AllSuitTheirDevicesAndTheMatrixKernels) {
  const Target least;
  for (const Target &target :
       findTargets({"cpu", "desktop", "nvidia", "amd", "intel", "apple", "adreno", "mali"})) {
    SCOPED_TRACE(target.name);
    const bool isDesktopGpu = target.isOnlyForGpus && !target.name.starts_with("adreno") &&
                              !target.name.starts_with("mali");
    EXPECT_EQ(target.maxStorageBuffers, isDesktopGpu ? 16 : least.maxStorageBuffers);
    EXPECT_EQ(target.usesWinograd, !target.name.starts_with("mali"));
    EXPECT_LE(target.maxBindingBytes, least.maxBindingBytes);
    EXPECT_LE(target.maxWorkgroupCount, least.maxWorkgroupCount);
    EXPECT_EQ(target.name.ends_with("-coopmat"), !target.matrixShapes.empty());
    EXPECT_EQ(target.has("cooperativeMatrix"), !target.matrixShapes.empty());
    EXPECT_EQ(target.name.ends_with("-dot2"), target.has(kMixedDot));
    EXPECT_EQ(target.computesInFp16(), target.isOnlyForGpus && !target.name.ends_with("-nofp16"));
    for (const auto &shapes : {target.matrixShapes, target.int8MatrixShapes})
      EXPECT_TRUE(llvm::all_of(shapes, std::mem_fn(&MatrixShape::tilesBlock)));
  }
}

class Profiles : public testing::Test {
protected:
  Json &entry() { return file["profiles"]["VP_TEST"]; }
  Json &features(const char *structure) { return block["features"][structure]; }
  Json &properties(const char *structure = "VkPhysicalDeviceProperties") {
    return block["properties"][structure];
  }

  void offerMatrices() {
    features("VkPhysicalDeviceShaderFloat16Int8FeaturesKHR")["shaderFloat16"] = true;
    features("VkPhysicalDeviceCooperativeMatrixFeaturesKHR")["cooperativeMatrix"] = true;
  }

  void offerSubgroups(int least, int most) {
    properties("VkPhysicalDeviceSubgroupSizeControlPropertiesEXT") = {
        {"minSubgroupSize", least},
        {"maxSubgroupSize", most},
        {"requiredSubgroupSizeStages", {"VK_SHADER_STAGE_COMPUTE_BIT"}}};
  }

  Json &poseAs(const std::string &driver) {
    Json &described = properties("VkPhysicalDeviceDriverProperties");
    described["driverID"] = "VK_DRIVER_ID_" + driver;
    return described;
  }

  static Json withInvocations(int count) {
    Json capability;
    capability["properties"]["VkPhysicalDeviceProperties"]["limits"] = {
        {"maxComputeWorkGroupInvocations", count}, {"maxComputeWorkGroupSize", {count, count, 64}}};
    return capability;
  }

  std::vector<Target> targets() { return findTargets({"native"}, file.dump()); }

  std::string refusal() {
    try {
      targets();
      return "";
    } catch (const Refusal &refusal) {
      return refusal.what();
    }
  }

  Json file = Json::parse(R"({
      "capabilities": {"main": {}},
      "profiles": {"VP_TEST": {"api-version": "1.3.204", "capabilities": ["main"]}}})");
  Json &block = file["capabilities"]["main"];
};

TEST_F(Profiles, OneThatSaysNothingGivesTheGuaranteesOfItsVersion) {
  Target target = targets().at(0);
  EXPECT_EQ(target.maxInvocations, 128);
  EXPECT_EQ(target.maxSharedBytes, 16384);
  EXPECT_THAT(target.features, ElementsAre("subgroupBasic"));
  entry()["api-version"] = "1.4.328";
  target = targets().at(0);
  EXPECT_EQ(target.maxInvocations, 256);
  EXPECT_THAT(target.features, UnorderedElementsAre("subgroupBasic", "storageBuffer16BitAccess"));
}

TEST_F(Profiles, AFeatureCountsInAnyFormOfItsStructure) {
  for (const char *structure :
       {"VkPhysicalDeviceVulkan11Features", "VkPhysicalDevice16BitStorageFeatures",
        "VkPhysicalDevice16BitStorageFeaturesKHR"})
    for (const bool isOffered : {false, true}) {
      block.clear();
      features(structure)["storageBuffer16BitAccess"] = isOffered;
      EXPECT_EQ(targets()[0].has("storageBuffer16BitAccess"), isOffered) << structure;
    }
  for (const auto &[structure, member] :
       {std::pair("VkPhysicalDeviceSubgroupProperties", "supportedOperations"),
        std::pair("VkPhysicalDeviceVulkan11Properties", "subgroupSupportedOperations")}) {
    block.clear();
    properties(structure)[member] = {"VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"};
    EXPECT_TRUE(targets()[0].has("subgroupArithmetic")) << structure;
  }
}

TEST_F(Profiles, DotProductsMustBeAcceleratedAndMayComeFromTheExtension) {
  features("VkPhysicalDeviceVulkan13Features")["shaderIntegerDotProduct"] = true;
  EXPECT_FALSE(targets()[0].has("shaderIntegerDotProduct"));
  properties("VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR") = {
      {"integerDotProduct4x8BitPackedSignedAccelerated", true}};
  EXPECT_TRUE(targets()[0].has("shaderIntegerDotProduct"));
  entry()["api-version"] = "1.2.0";
  EXPECT_TRUE(targets()[0].has("shaderIntegerDotProduct"));
  block.erase("features");
  EXPECT_FALSE(targets()[0].has("shaderIntegerDotProduct"));
}

TEST_F(Profiles, OnlyWhatAllAlternativesOfferCounts) {
  file["capabilities"]["large"] = withInvocations(1024);
  file["capabilities"]["medium"] = withInvocations(256);
  file["capabilities"]["large"]["features"]["F"]["storageBuffer16BitAccess"] = true;
  entry()["capabilities"] = Json::array({{"large", "medium", "main"}});
  EXPECT_EQ(targets()[0].maxInvocations, 128);
  entry()["capabilities"][0].erase(2);
  EXPECT_EQ(targets()[0].maxInvocations, 256);
  EXPECT_FALSE(targets()[0].has("storageBuffer16BitAccess"));
  entry()["capabilities"] = {"main"};
  entry()["optionals"] = {"large"};
  EXPECT_EQ(targets()[0].maxInvocations, 128);
}

TEST_F(Profiles, AVendorsDeviceGetsItsSchedulesWithinTheDevicesLimits) {
  block = withInvocations(192);
  properties()["vendorID"] = 0x13B5;
  EXPECT_FALSE(targets()[0].chip.hasSharedMemory());
  properties()["vendorID"] = 0x10DE;
  properties()["limits"]["maxComputeSharedMemorySize"] = 32768;
  const Target target = targets().at(0);
  EXPECT_EQ(target.vendorId, 0x10DE);
  EXPECT_EQ(target.chip.maxAccumulators(), 64);
  EXPECT_EQ(target.maxInvocations, 128);
  EXPECT_EQ(target.maxSharedBytes, 32768);
}

TEST_F(Profiles, BindingsAreAsManyAndAsLongAsStatedAndUseful) {
  auto bindings = [&] {
    return std::pair(targets().at(0).maxStorageBuffers, targets().at(0).maxBindingBytes);
  };
  properties()["vendorID"] = 0x10DE;
  EXPECT_THAT(bindings(), testing::Pair(4, 128 << 20));
  properties()["vendorID"] = 0x13B5;
  properties()["limits"] = {{"maxPerStageDescriptorStorageBuffers", 12},
                            {"maxStorageBufferRange", 256 << 20}};
  EXPECT_THAT(bindings(), testing::Pair(12, 256 << 20));
  properties()["limits"] = {{"maxPerStageDescriptorStorageBuffers", 1000000},
                            {"maxStorageBufferRange", UINT32_MAX}};
  EXPECT_THAT(bindings(), testing::Pair(16, 1 << 30));
}

TEST_F(Profiles, MatrixShapesAreThoseThatTheProfileDoesNotRuleOut) {
  offerMatrices();
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
  EXPECT_EQ(targets()[0].matrixShapes.size(), 4);
  offerSubgroups(16, 32);
  EXPECT_EQ(targets()[0].matrixShapes.size(), 2);
  file["float16Matrices"] = {{8, 16, 16}, {8, 8, 8}};
  ASSERT_EQ(targets()[0].matrixShapes.size(), 1);
  EXPECT_EQ(targets()[0].matrixShapes[0].subgroupSize, 16);
  EXPECT_TRUE(targets()[0].int8MatrixShapes.empty());
  features("VkPhysicalDeviceShaderFloat16Int8FeaturesKHR")["shaderInt8"] = true;
  file["int8Matrices"] = {{8, 16, 32}, {16, 8, 32}};
  EXPECT_EQ(targets()[0].int8MatrixShapes.size(), 1);
  file["float16Matrices"] = file["int8Matrices"] = Json::array();
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
}

TEST_F(Profiles, NvidiasOwnMatricesAreNotKhronoss) {
  features("VkPhysicalDeviceVulkan12Features")["shaderFloat16"] = true;
  features("VkPhysicalDeviceCooperativeMatrixFeaturesNV")["cooperativeMatrix"] = true;
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
  block["extensions"]["VK_KHR_cooperative_matrix"] = 2;
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
}

TEST_F(Profiles, ACpuGetsCpuSchedulesIfItMeetsTheirNeeds) {
  offerMatrices();
  offerSubgroups(8, 8);
  features("VkPhysicalDeviceFeatures")["shaderInt64"] = true;
  entry()["api-version"] = "1.4.0";
  properties("VkPhysicalDeviceSubgroupProperties")["supportedOperations"] = {
      "VK_SUBGROUP_FEATURE_SHUFFLE_BIT"};
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
  properties()["deviceType"] = "VK_PHYSICAL_DEVICE_TYPE_CPU";
  EXPECT_THAT(namesOf(targets()), ElementsAre("native", "native-coopmat"));
  EXPECT_EQ(targets()[0].family, ScheduleFamily::Cpu);
  EXPECT_EQ(targets()[1].family, ScheduleFamily::Gpu);
  poseAs("MESA_LLVMPIPE")["driverInfo"] = "Mesa 22.3.6 (LLVM 15.0.6)";
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
  poseAs("MESA_LLVMPIPE")["driverInfo"] = "Mesa 26.1.6";
  EXPECT_EQ(targets()[0].family, ScheduleFamily::Cpu);
  offerSubgroups(4, 4);
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
  EXPECT_EQ(targets()[0].family, ScheduleFamily::Cpu);
  offerSubgroups(2, 2);
  EXPECT_EQ(targets()[0].family, ScheduleFamily::Gpu);
}

TEST_F(Profiles, MatricesMayComeFromExtensionsAndWithASizeThatCannotBeRequired) {
  offerMatrices();
  entry()["api-version"] = "1.1.0";
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
  features("VkPhysicalDeviceSubgroupSizeControlFeaturesEXT")["computeFullSubgroups"] = true;
  Json &sizes = properties("VkPhysicalDeviceSubgroupSizeControlPropertiesEXT");
  sizes = {{"minSubgroupSize", 32}, {"maxSubgroupSize", 32}};
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
  sizes["maxSubgroupSize"] = 64;
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
}

TEST_F(Profiles, WhatIsBrokenOnADriverIsNotUsed) {
  offerMatrices();
  properties()["vendorID"] = 0x1002;
  properties("P")["supportedOperations"] = {"VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"};
  poseAs("AMD_PROPRIETARY");
  EXPECT_THAT(namesOf(targets()), ElementsAre("native"));
  properties("P")["integerDotProduct4x8BitPackedMixedSignednessAccelerated"] = true;
  EXPECT_THAT(namesOf(targets()), ElementsAre("native-coopmat", "native"));
  EXPECT_TRUE(targets().back().has("subgroupArithmetic"));
  poseAs("MOLTENVK");
  EXPECT_FALSE(targets().back().has("subgroupArithmetic"));
  poseAs("MESA_RADV");
  properties("P")["subgroupSize"] = 0;
  EXPECT_FALSE(targets().back().has("subgroupArithmetic"));
}

TEST_F(Profiles, APhoneWithNoTargetOfItsOwnGetsAPhonesSchedules) {
  block = withInvocations(1024);
  properties()["limits"]["maxComputeSharedMemorySize"] = 32768;
  for (const uint32_t vendor : {0x1010, 0x144D}) {
    properties()["vendorID"] = vendor;
    const Target target = targets().at(0);
    EXPECT_EQ(target.vendorId, vendor);
    EXPECT_EQ(target.maxInvocations, 128);
    EXPECT_EQ(target.maxSharedBytes, 16384);
  }
}

TEST_F(Profiles, OneThatIsTooWeakIsRefused) {
  block = withInvocations(64);
  EXPECT_THAT(refusal(), HasSubstr("maxComputeWorkGroupInvocations of 64, and packs need 128"));
  entry()["api-version"] = "1.0.68";
  EXPECT_THAT(refusal(), HasSubstr("too weak: it has Vulkan 1.0"));
}

TEST_F(Profiles, AMalformedOneIsRefusedByName) {
  const auto expectRefused = [&, good = file](const std::string &path, const Json &value,
                                              const char *cause) {
    file = good;
    file[Json::json_pointer(path)] = value;
    EXPECT_THAT(refusal(), HasSubstr(cause)) << path;
  };
  const std::string limits = "/capabilities/main/properties/P/limits/";
  expectRefused("", Json::array(), "not a Vulkan Profiles file");
  expectRefused("/profiles", 1, "\"profiles\" must be a JSON object");
  expectRefused("/profiles/VP_TEST/api-version", 1.3, "\"api-version\" must be a version");
  expectRefused("/profiles/VP_TEST/capabilities/0", "gone", "capability \"gone\"");
  expectRefused("/profiles/VP_TEST/capabilities/0", Json::array(), "must hold names");
  expectRefused("/profiles/VP_TEST/profiles/0", "VP_GONE", "requires the profile \"VP_GONE\"");
  expectRefused("/capabilities/main/features/F/shaderFloat16", "yes", "must be a JSON boolean");
  expectRefused("/capabilities/main/properties",
                {{"A", {{"vendorID", 1}}}, {"B", {{"vendorID", 2}}}}, "more than one vendorID");
  expectRefused(limits + "maxPushConstantsSize", -1, "\"maxPushConstantsSize\" must be a whole");
  expectRefused(limits + "maxComputeWorkGroupSize", {1, 2}, "must have three numbers");
}

} // namespace
} // namespace vkmlc
