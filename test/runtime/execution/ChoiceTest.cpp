// The choice of a device, a variant and a memory type, on devices that are only described.

#include "runtime/execution/VariantChoice.h"
#include "runtime/pack/PackFile.h"
#include "runtime/support/Error.h"
#include "runtime/vulkan/AppFeatures.h"
#include "runtime/vulkan/Buffer.h"
#include "test/runtime/support/TestPack.h"

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The name of what is chosen, or the error.
template <typename Choose>
std::string outcomeOf(Choose choose) {
  try {
    return choose();
  } catch (const Error &error) {
    return error.what();
  }
}

std::string deviceFor(std::string_view name, uint32_t index) {
  const std::vector<PhysicalDevice> devices = {
      {.name = "Odd", .kind = VKPACK_DEVICE_OTHER},
      {.name = "Soft", .kind = VKPACK_DEVICE_CPU},
      {.name = "Guest", .kind = VKPACK_DEVICE_VIRTUAL_GPU},
      {.name = "Acme Small", .kind = VKPACK_DEVICE_INTEGRATED_GPU},
      {.name = "Zed Large", .kind = VKPACK_DEVICE_DISCRETE_GPU},
      {.name = "Acme Large", .kind = VKPACK_DEVICE_DISCRETE_GPU}};
  return outcomeOf([&] { return chooseDevice(devices, name, index).name; });
}

TEST(DeviceChoice, GoesFromDiscreteToCpuAndKeepsTheOrderOfEquals) {
  uint32_t index = 0;
  for (const char *name : {"Zed Large", "Acme Large", "Acme Small", "Guest", "Soft", "Odd"})
    EXPECT_EQ(deviceFor("", index++), name);
}

TEST(DeviceChoice, MatchesPartOfANameInEitherCase) {
  EXPECT_EQ(deviceFor("acme", 0), "Acme Large");
  EXPECT_EQ(deviceFor("ACME", 1), "Acme Small");
}

TEST(DeviceChoice, AMissListsTheDevices) {
  EXPECT_THAT(deviceFor("tpu", 0), HasSubstr("named \"tpu\"; the devices are 0 \"Zed Large\""));
  EXPECT_THAT(deviceFor("", 6), HasSubstr("no Vulkan device 6"));
  EXPECT_THAT(outcomeOf([] { return chooseDevice({}, "", 0).name; }),
              HasSubstr("no Vulkan driver"));
}

class VariantChoice : public testing::Test {
protected:
  std::string chosen(std::string_view target = "") {
    const std::string bytes = pack.bytes();
    const PackFile file(std::as_bytes(std::span(bytes)));
    return outcomeOf([&] {
      return pack.root.variants[rankVariants(*file.metadata(), device, target).front()]->target;
    });
  }

  /// Makes the device one that "portable" can use matrices on.
  void offerMatrices(std::vector<MatrixSides> matrices) {
    device.features.insert({"cooperativeMatrix", "shaderFloat16", "vulkanMemoryModel"});
    device.matrices = std::move(matrices);
  }

  TestPack pack;
  PhysicalDevice device{.name = "Soft",
                        .kind = VKPACK_DEVICE_CPU,
                        .apiVersion = VK_API_VERSION_1_3,
                        .features = {"bufferDeviceAddress", "shaderInt64", "subgroupShuffle",
                                     "subgroupSizeControl", "computeFullSubgroups"},
                        .limits = {.maxStorageBufferRange = 1 << 27,
                                   .maxPushConstantsSize = 128,
                                   .maxPerStageDescriptorStorageBuffers = 4,
                                   .maxComputeWorkGroupCount = {65535, 65535, 65535}},
                        .maxBufferBytes = 1 << 30,
                        .minSubgroupSize = 8,
                        .maxSubgroupSize = 32,
                        .takesRequiredSubgroupSize = true};
};

TEST_F(VariantChoice, TakesTheFirstThatFitsOrTheOneNamed) {
  EXPECT_EQ(chosen(), "cpu");
  EXPECT_EQ(chosen("portable"), "portable");
  EXPECT_EQ(chosen("amd"), "the pack has no variant \"amd\"; it has cpu, portable");
}

TEST_F(VariantChoice, AGpuTakesTheCpuVariantOnlyByNameOrAsTheLastResort) {
  device.kind = VKPACK_DEVICE_INTEGRATED_GPU;
  EXPECT_EQ(chosen(), "portable");
  EXPECT_EQ(chosen("cpu"), "cpu");
  pack.root.variants.pop_back();
  EXPECT_EQ(chosen(), "cpu");
}

TEST_F(VariantChoice, AVariantForOtherDevicesIsTheLastResort) {
  pack.cpu().tuned_for = format::DeviceKind::Gpu;
  EXPECT_EQ(chosen(), "portable");
  device.kind = VKPACK_DEVICE_VIRTUAL_GPU;
  EXPECT_EQ(chosen(), "cpu");
  pack.cpu().vendor_id = 0x1002;
  EXPECT_EQ(chosen(), "portable");
  device.vendorId = 0x1002;
  EXPECT_EQ(chosen(), "cpu");
  device.vendorId = 0x8086;
  pack.root.variants.pop_back();
  EXPECT_EQ(chosen(), "cpu");
}

TEST_F(VariantChoice, WorkgroupsMustFit) {
  pack.cpu().invocation_count = 256;
  pack.cpu().shared_bytes = 32768;
  for (const char *limit :
       {"maxComputeWorkGroupInvocations of 256", "maxComputeWorkGroupSize[0] of 256",
        "maxComputeSharedMemorySize of 32768", "maxComputeWorkgroupSubgroups of 32"})
    EXPECT_THAT(chosen("cpu"), HasSubstr(limit));
  device.limits.maxComputeWorkGroupInvocations = device.limits.maxComputeWorkGroupSize[0] = 256;
  device.limits.maxComputeSharedMemorySize = 32768;
  device.maxSubgroupCount = 32;
  EXPECT_EQ(chosen(), "cpu");
}

TEST_F(VariantChoice, NamesTheMatricesThatAreMissing) {
  pack.useMatrices({{16, 16, 16, 32}, {8, 16, 16, 16}});
  EXPECT_THAT(
      chosen("portable"),
      HasSubstr("needs cooperativeMatrix, shaderFloat16, vulkanMemoryModel, fp16 cooperative "
                "matrices of 16x16x16 in subgroups of 32 or 8x16x16 in subgroups of 16 "
                "(it has none)"));
  offerMatrices({{16, 8, 16}, {16, 8, 8}});
  EXPECT_THAT(chosen("portable"), HasSubstr("(it has 16x8x16, 16x8x8)"));
}

TEST_F(VariantChoice, TakesTheFirstMatrixShapeWhoseSubgroupsCanBeRequired) {
  pack.useMatrices({{16, 16, 16, 32}, {8, 16, 16, 16}});
  offerMatrices({{8, 16, 16}, {16, 16, 16}});
  EXPECT_EQ(chosen("portable"), "portable");
  const std::string bytes = pack.bytes();
  const PackFile file(std::as_bytes(std::span(bytes)));
  const format::Variant &variant = *file.metadata()->root().variants()->Get(1);
  EXPECT_EQ(chooseMatrixShape(variant, device)->rows(), 16);
  device.maxSubgroupSize = 16;
  EXPECT_EQ(chooseMatrixShape(variant, device)->rows(), 8);
  device.maxSubgroupSize = 8;
  EXPECT_EQ(chooseMatrixShape(variant, device), nullptr);
}

TEST_F(VariantChoice, Int8MatricesHaveShapesOfTheirOwn) {
  pack.useMatrices({{16, 16, 16, 32}});
  pack.portable().int8_matrix_shapes = {{16, 16, 32, 32}};
  for (const auto &kernel : pack.portable().kernels)
    kernel->matrix_type = format::MatrixType::Int8;
  offerMatrices({{16, 16, 16}, {16, 16, 32}});
  EXPECT_THAT(chosen("portable"), HasSubstr("int8 cooperative matrices of 16x16x32"));
  device.int8Matrices = {{16, 16, 32}};
  EXPECT_EQ(chosen("portable"), "portable");
}

TEST(FeatureChoice, TheMemoryModelIsLeftOffWithoutDeviceScope) {
  const auto offered = [](const FeatureSet &features) {
    return offeredFeatures(FeatureChain(VK_API_VERSION_1_2, features, VK_TRUE), 0);
  };
  EXPECT_THAT(offered({"vulkanMemoryModel"}), IsEmpty());
  EXPECT_EQ(offered({"vulkanMemoryModel", "vulkanMemoryModelDeviceScope"}).size(), 2);
}

TEST(FeatureChoice, AnAppsFeatureNeedsItsExtensionUntilItIsCore) {
  const FeatureSet wanted = {"shaderFloat16", "shaderInt8", "shaderIntegerDotProduct"};
  const auto kept = [&](uint32_t version, uint32_t extensionCount) {
    PhysicalDevice device{.apiVersion = version, .features = wanted};
    device.features.insert("shaderInt64");
    DeviceRequest request;
    VkDeviceCreateInfo info{};
    request.enable(wanted, extensionsOfFeatures(VK_API_VERSION_1_1, wanted), info);
    EXPECT_EQ(info.enabledExtensionCount, 2);
    info.enabledExtensionCount = extensionCount;
    keepEnabled(device, info);
    return device.features;
  };
  EXPECT_EQ(kept(VK_API_VERSION_1_1, 2), wanted);
  EXPECT_THAT(kept(VK_API_VERSION_1_1, 0), IsEmpty());
  EXPECT_THAT(kept(VK_API_VERSION_1_2, 0), ElementsAre("shaderFloat16", "shaderInt8"));
  EXPECT_EQ(kept(VK_API_VERSION_1_3, 0), wanted);
}

TEST_F(VariantChoice, OnlyAVariantThatAdaptsTakesHalfOrTwiceItsSubgroups) {
  for (const uint32_t size : {2, 4, 16, 32}) {
    device.minSubgroupSize = device.maxSubgroupSize = size;
    pack.cpu().adapts_to_subgroups = false;
    EXPECT_EQ(chosen(), "portable") << size;
    pack.cpu().adapts_to_subgroups = true;
    EXPECT_EQ(chosen(), size == 4 || size == 16 ? "cpu" : "portable") << size;
  }
}

TEST_F(VariantChoice, NamesAllThatIsMissing) {
  device.apiVersion = VK_API_VERSION_1_2;
  device.features.erase("shaderInt64");
  device.minSubgroupSize = 16;
  pack.cpu().features.emplace_back("telepathy");
  EXPECT_EQ(chosen(), "portable");
  EXPECT_EQ(chosen("cpu"), "\"Soft\" cannot run the pack: variant \"cpu\" needs Vulkan 1.3, "
                           "shaderInt64, telepathy (unknown to this runtime), subgroups of 8");
}

TEST_F(VariantChoice, AddressesAndSubgroupSizesImplyTheirFeatures) {
  pack.cpu().features.clear();
  device.features.clear();
  EXPECT_THAT(chosen("cpu"),
              HasSubstr("bufferDeviceAddress, computeFullSubgroups, subgroupSizeControl"));
}

TEST_F(VariantChoice, RespectsEachLimit) {
  device.limits = {};
  device.maxBufferBytes = 256;
  pack.cpu().kernels[0]->constant_count = 1;
  for (const auto &dispatch : pack.cpu().dispatches)
    dispatch->alternatives[0]->constants = {0};
  for (const char *limit : {"maxPushConstantsSize of 20", "maxMemoryAllocationSize of 512",
                            "maxPerStageDescriptorStorageBuffers of 3 (it has 0)"})
    EXPECT_THAT(chosen(), HasSubstr(limit));
}

TEST_F(VariantChoice, PassesOverAVariantThatBindsMoreBuffersThanTheDeviceHas) {
  for (const auto &parameter : pack.cpu().kernels[0]->parameters)
    parameter->reach = format::Reach::Storage;
  pack.portable().kernels[0]->parameters[0]->reach = format::Reach::Address;
  device.limits.maxPerStageDescriptorStorageBuffers = 3;
  EXPECT_EQ(chosen(), "cpu");
  device.limits.maxPerStageDescriptorStorageBuffers = 2;
  EXPECT_EQ(chosen(), "portable");
  EXPECT_THAT(chosen("cpu"), HasSubstr("maxPerStageDescriptorStorageBuffers of 3 (it has 2)"));
}

TEST_F(VariantChoice, AStaticVariantMustFitAtItsSizes) {
  pack.cpu().arena_blocks[0] = pack.numberOf(int64_t{1} << 31);
  EXPECT_EQ(chosen(), "portable");
  EXPECT_THAT(chosen("cpu"), HasSubstr("arena needs a maxMemoryAllocationSize of 2147483648"));
  device.limits.maxComputeWorkGroupCount[0] = 2;
  EXPECT_THAT(chosen(), HasSubstr("maxComputeWorkGroupCount of 3"));
  device.limits.maxStorageBufferRange = 80;
  EXPECT_THAT(chosen(), HasSubstr("maxStorageBufferRange of 84 (the limit is 80)"));
}

TEST(MemoryChoice, SuitsADiscreteGpuWithASmallMappableHeap) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kHost =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkPhysicalDeviceMemoryProperties memory{
      .memoryTypeCount = 5,
      .memoryTypes = {{kLocal | kHost, 2},
                      {kLocal | VK_MEMORY_PROPERTY_PROTECTED_BIT, 0},
                      {kLocal, 0},
                      {kHost, 1},
                      {kHost | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
      .memoryHeapCount = 3,
      .memoryHeaps = {{.size = 8ULL << 30}, {.size = 8ULL << 30}, {.size = 256 << 20}}};
  const auto rank = [&](MemoryUse use, uint64_t byteCount = 1024, uint32_t allowed = ~0U) {
    return rankMemoryTypes(memory, allowed, byteCount, use);
  };
  EXPECT_THAT(rank(MemoryUse::Device), ElementsAre(2, 0, 3, 4));
  EXPECT_THAT(rank(MemoryUse::Local), ElementsAre(2, 0));
  EXPECT_THAT(rankMemoryTypes(memory, ~0U, 1024, MemoryUse::Device, 0b101),
              ElementsAre(3, 4, 2, 0));
  EXPECT_THAT(rankMemoryTypes(memory, ~0U, 1024, MemoryUse::Local, 0b001), ElementsAre(0));
  EXPECT_THAT(rank(MemoryUse::Device, 1024, 0b11), ElementsAre(0));
  EXPECT_THAT(rank(MemoryUse::DirectUpload), ElementsAre(0));
  EXPECT_THAT(rank(MemoryUse::DirectUpload, 300 << 20), IsEmpty());
  EXPECT_THAT(rank(MemoryUse::DirectReadback), IsEmpty());
  EXPECT_THAT(rank(MemoryUse::StagedUpload), ElementsAre(3, 4, 0));
  EXPECT_THAT(rank(MemoryUse::StagedReadback), ElementsAre(4, 3, 0));
}

} // namespace
} // namespace vkpack::test
