#include "runtime/Features.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace vkpack {
namespace {

/// A feature is either a VkBool32 in the chain or a subgroup operation, which is always on.
struct Feature {
  std::string_view name;
  FeatureSpelling spelling;
  size_t byteOffset = 0;
  VkSubgroupFeatureFlags subgroupOperation = 0;
  const char *extension = nullptr;
};

#define MEMBER(part, type, member, needs)                                                          \
  {.name = #member,                                                                                \
   .spelling = {.structure = "VkPhysicalDevice" #type},                                            \
   .byteOffset = offsetof(FeatureChain, part.member),                                              \
   .extension = (needs)}
#define VULKAN10(member) MEMBER(head.features, Features, member, nullptr)
#define VULKAN12(member) MEMBER(vulkan12, Vulkan12Features, member, nullptr)
#define VULKAN13(member) MEMBER(vulkan13, Vulkan13Features, member, nullptr)
#define SUBGROUP(text, bit)                                                                        \
  {.name = (text),                                                                                 \
   .spelling = {.subgroupBit = "VK_SUBGROUP_FEATURE_" #bit "_BIT"},                                \
   .subgroupOperation = VK_SUBGROUP_FEATURE_##bit##_BIT}
// robustBufferAccess is left out: it makes each access slower, and plans do not rely on it.
constexpr Feature kFeatures[] = {
    VULKAN10(shaderFloat64),
    VULKAN10(shaderInt16),
    VULKAN10(shaderInt64),
    MEMBER(storage16, 16BitStorageFeatures, storageBuffer16BitAccess, nullptr),
    VULKAN12(bufferDeviceAddress),
    VULKAN12(scalarBlockLayout),
    VULKAN12(shaderFloat16),
    VULKAN12(shaderInt8),
    VULKAN12(shaderSubgroupExtendedTypes),
    VULKAN12(storageBuffer8BitAccess),
    VULKAN12(vulkanMemoryModel),
    VULKAN12(vulkanMemoryModelDeviceScope),
    VULKAN13(computeFullSubgroups),
    VULKAN13(maintenance4), // For LocalSizeId, which glslang emits in SPIR-V 1.6.
    VULKAN13(shaderIntegerDotProduct),
    VULKAN13(subgroupSizeControl),
    MEMBER(matrices, CooperativeMatrixFeaturesKHR, cooperativeMatrix,
           VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME),
    MEMBER(executables, PipelineExecutablePropertiesFeaturesKHR, pipelineExecutableInfo,
           VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME),
    SUBGROUP("subgroupArithmetic", ARITHMETIC),
    SUBGROUP("subgroupBallot", BALLOT),
    SUBGROUP("subgroupBasic", BASIC),
    SUBGROUP("subgroupClustered", CLUSTERED),
    SUBGROUP("subgroupQuad", QUAD),
    SUBGROUP("subgroupShuffle", SHUFFLE),
    SUBGROUP("subgroupShuffleRelative", SHUFFLE_RELATIVE),
    SUBGROUP("subgroupVote", VOTE),
};
#undef MEMBER
#undef VULKAN10
#undef VULKAN12
#undef VULKAN13
#undef SUBGROUP

} // namespace

FeatureChain::FeatureChain(uint32_t apiVersion, const FeatureSet &features) {
  head.pNext = &storage16;
  if (apiVersion >= VK_API_VERSION_1_2)
    storage16.pNext = &vulkan12;
  if (apiVersion >= VK_API_VERSION_1_3)
    vulkan12.pNext = &vulkan13;
  if (features.contains("cooperativeMatrix"))
    matrices.pNext = std::exchange(head.pNext, &matrices);
  if (features.contains("pipelineExecutableInfo"))
    executables.pNext = std::exchange(head.pNext, &executables);

  const VkBool32 on = VK_TRUE;
  for (const Feature &feature : kFeatures)
    if (feature.subgroupOperation == 0 && features.contains(feature.name))
      std::memcpy(reinterpret_cast<std::byte *>(this) + feature.byteOffset, &on, sizeof on);
}

FeatureSet featuresOfExtensions(const std::vector<VkExtensionProperties> &extensions) {
  FeatureSet features;
  for (const Feature &feature : kFeatures)
    if (feature.extension != nullptr && hasExtension(extensions, feature.extension))
      features.emplace(feature.name);
  return features;
}

std::vector<const char *> extensionsOfFeatures(const FeatureSet &features) {
  std::vector<const char *> extensions;
  for (const Feature &feature : kFeatures)
    if (feature.extension != nullptr && features.contains(feature.name))
      extensions.push_back(feature.extension);
  return extensions;
}

FeatureSet offeredFeatures(const FeatureChain &chain, VkSubgroupFeatureFlags subgroupOperations) {
  FeatureSet offered;
  for (const Feature &feature : kFeatures) {
    VkBool32 on = feature.subgroupOperation & subgroupOperations;
    if (feature.subgroupOperation == 0)
      std::memcpy(&on, reinterpret_cast<const std::byte *>(&chain) + feature.byteOffset, sizeof on);
    if (on != VK_FALSE)
      offered.emplace(feature.name);
  }
  // Enabled alone, it would forbid the device-scope atomics of kernels that do not even use it.
  if (!offered.contains("vulkanMemoryModelDeviceScope"))
    offered.erase("vulkanMemoryModel");
  return offered;
}

bool isKnownFeature(std::string_view name) {
  return std::ranges::count(kFeatures, name, &Feature::name) != 0;
}

FeatureSpelling spellingOf(std::string_view name) {
  const auto *feature = std::ranges::find(kFeatures, name, &Feature::name);
  return feature != std::end(kFeatures) ? feature->spelling : FeatureSpelling{};
}

} // namespace vkpack
