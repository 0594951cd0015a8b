#include "runtime/Features.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace vkpack {
namespace {

/// A feature is either a VkBool32 in the chain or a subgroup operation, which is always on.
struct Feature {
  std::string_view name;
  size_t byteOffset = 0;
  VkSubgroupFeatureFlags subgroupOperation = 0;
  const char *extension = nullptr;
};

#define MEMBER(part, member) {.name = #member, .byteOffset = offsetof(FeatureChain, part.member)}
#define EXTENDED(part, member, id)                                                                 \
  {.name = #member,                                                                                \
   .byteOffset = offsetof(FeatureChain, part.member),                                              \
   .extension = VK_KHR_##id##_EXTENSION_NAME}
#define SUBGROUP(text, bit) {.name = (text), .subgroupOperation = VK_SUBGROUP_FEATURE_##bit##_BIT}
// robustBufferAccess is left out: it makes each access slower, and plans do not rely on it.
constexpr Feature kFeatures[] = {
    MEMBER(head.features, shaderFloat64),
    MEMBER(head.features, shaderInt16),
    MEMBER(head.features, shaderInt64),
    MEMBER(storage16, storageBuffer16BitAccess),
    MEMBER(vulkan12, bufferDeviceAddress),
    MEMBER(vulkan12, scalarBlockLayout),
    MEMBER(vulkan12, shaderFloat16),
    MEMBER(vulkan12, shaderInt8),
    MEMBER(vulkan12, shaderSubgroupExtendedTypes),
    MEMBER(vulkan12, storageBuffer8BitAccess),
    MEMBER(vulkan12, vulkanMemoryModel),
    MEMBER(vulkan12, vulkanMemoryModelDeviceScope),
    MEMBER(vulkan13, computeFullSubgroups),
    MEMBER(vulkan13, maintenance4), // For LocalSizeId, which glslang emits in SPIR-V 1.6.
    MEMBER(vulkan13, shaderIntegerDotProduct),
    MEMBER(vulkan13, subgroupSizeControl),
    EXTENDED(matrices, cooperativeMatrix, COOPERATIVE_MATRIX),
    EXTENDED(executables, pipelineExecutableInfo, PIPELINE_EXECUTABLE_PROPERTIES),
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
#undef EXTENDED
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

} // namespace vkpack
