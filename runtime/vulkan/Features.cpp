#include "runtime/vulkan/Features.h"

#include <algorithm>
#include <cstddef>

namespace vkpack {
namespace {

#define MEMBER(type, tag, member)                                                                  \
  {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag, offsetof(VkPhysicalDevice##type, member)}
#define CORE(member)                                                                               \
  {.name = #member,                                                                                \
   .ofVersion = MEMBER(Features2, FEATURES_2, features.member),                                    \
   .own = MEMBER(Features2, FEATURES_2, features.member),                                          \
   .ownStructure = "VkPhysicalDeviceFeatures"}
#define SINCE(minor, type, tag, member, from)                                                      \
  {.name = #member,                                                                                \
   .ofVersion = MEMBER(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, member),             \
   .own = MEMBER(type##Features, tag##_FEATURES, member),                                          \
   .ownStructure = "VkPhysicalDevice" #type "Features",                                            \
   .coreSince = VK_API_VERSION_1_##minor,                                                          \
   .extension = VK_##from##_##tag##_EXTENSION_NAME}
#define EXTENSION(type, tag, member)                                                               \
  {.name = #member,                                                                                \
   .ofVersion = MEMBER(type##FeaturesKHR, tag##_FEATURES_KHR, member),                             \
   .own = MEMBER(type##FeaturesKHR, tag##_FEATURES_KHR, member),                                   \
   .ownStructure = "VkPhysicalDevice" #type "FeaturesKHR",                                         \
   .coreSince = UINT32_MAX,                                                                        \
   .extension = VK_KHR_##tag##_EXTENSION_NAME}
#define SUBGROUP(text, bit)                                                                        \
  {.name = (text),                                                                                 \
   .subgroupOperation = VK_SUBGROUP_FEATURE_##bit##_BIT,                                           \
   .subgroupBit = "VK_SUBGROUP_FEATURE_" #bit "_BIT"}
/// The first member of a structure that is newer than our Vulkan headers.
// NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
constexpr Feature::Member kMixedDot{static_cast<VkStructureType>(1000673000),
                                    sizeof(VkBaseOutStructure)};

// robustBufferAccess is left out: it makes each access slower, and plans do not rely on it.
constexpr Feature kFeatures[] = {
    CORE(shaderFloat64),
    CORE(shaderInt16),
    CORE(shaderInt64),
    SINCE(1, 16BitStorage, 16BIT_STORAGE, storageBuffer16BitAccess, KHR),
    SINCE(2, BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, bufferDeviceAddress, KHR),
    SINCE(2, ScalarBlockLayout, SCALAR_BLOCK_LAYOUT, scalarBlockLayout, EXT),
    SINCE(2, ShaderFloat16Int8, SHADER_FLOAT16_INT8, shaderFloat16, KHR),
    SINCE(2, ShaderFloat16Int8, SHADER_FLOAT16_INT8, shaderInt8, KHR),
    SINCE(2, ShaderSubgroupExtendedTypes, SHADER_SUBGROUP_EXTENDED_TYPES,
          shaderSubgroupExtendedTypes, KHR),
    SINCE(2, 8BitStorage, 8BIT_STORAGE, storageBuffer8BitAccess, KHR),
    SINCE(2, VulkanMemoryModel, VULKAN_MEMORY_MODEL, vulkanMemoryModel, KHR),
    SINCE(2, VulkanMemoryModel, VULKAN_MEMORY_MODEL, vulkanMemoryModelDeviceScope, KHR),
    SINCE(3, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, computeFullSubgroups, EXT),
    SINCE(3, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, subgroupSizeControl, EXT),
    // For LocalSizeId, which glslang emits in SPIR-V 1.6.
    SINCE(3, Maintenance4, MAINTENANCE_4, maintenance4, KHR),
    SINCE(3, ShaderIntegerDotProduct, SHADER_INTEGER_DOT_PRODUCT, shaderIntegerDotProduct, KHR),
    EXTENSION(CooperativeMatrix, COOPERATIVE_MATRIX, cooperativeMatrix),
    EXTENSION(PipelineExecutableProperties, PIPELINE_EXECUTABLE_PROPERTIES, pipelineExecutableInfo),
    {.name = "shaderMixedFloatDotProductFloat16AccFloat32",
     .ofVersion = kMixedDot,
     .own = kMixedDot,
     .ownStructure = "VkPhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE",
     .coreSince = UINT32_MAX,
     .extension = "VK_VALVE_shader_mixed_float_dot_product"},
    {.name = kNearestFp16},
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
#undef CORE
#undef SINCE
#undef EXTENSION
#undef SUBGROUP

} // namespace

VkBool32 *Feature::findIn(const void *chain) const {
  for (auto *link = static_cast<VkBaseOutStructure *>(const_cast<void *>(chain));
       link != nullptr && !isProperty(); link = link->pNext)
    for (const Member &member : {ofVersion, own})
      if (link->sType == member.structure)
        return reinterpret_cast<VkBool32 *>(reinterpret_cast<char *>(link) + member.byteOffset);
  return nullptr;
}

std::span<const Feature> knownFeatures() { return kFeatures; }

const Feature *findFeature(std::string_view name) {
  const Feature *feature = std::ranges::find(kFeatures, name, &Feature::name);
  return feature != std::end(kFeatures) ? feature : nullptr;
}

FeatureChain::FeatureChain(uint32_t apiVersion, const FeatureSet &features, VkBool32 value) {
  for (const Feature &feature : kFeatures) {
    if (feature.isProperty() || !features.contains(feature.name))
      continue;
    if (feature.findIn(&head) == nullptr) {
      // The structures of whole versions only came with Vulkan 1.2.
      const bool isInVersion =
          feature.coreSince >= VK_API_VERSION_1_2 && apiVersion >= feature.coreSince;
      head.pNext = &structures.emplace_back(
          FeatureStructure{.head = {(isInVersion ? feature.ofVersion : feature.own).structure,
                                    static_cast<VkBaseOutStructure *>(head.pNext)}});
    }
    *feature.findIn(&head) = value;
  }
}

FeatureSet queriableFeatures(uint32_t apiVersion,
                             const std::vector<VkExtensionProperties> &extensions) {
  FeatureSet features;
  for (const Feature &feature : kFeatures)
    if (apiVersion >= feature.coreSince || hasExtension(extensions, feature.extension))
      features.emplace(feature.name);
  return features;
}

std::vector<const char *> extensionsOfFeatures(uint32_t apiVersion, const FeatureSet &features) {
  std::vector<const char *> extensions;
  for (const Feature &feature : kFeatures)
    if (apiVersion < feature.coreSince && features.contains(feature.name) &&
        std::ranges::count(extensions, std::string_view(feature.extension)) == 0)
      extensions.push_back(feature.extension);
  return extensions;
}

FeatureSet offeredFeatures(const FeatureChain &chain, VkSubgroupFeatureFlags subgroupOperations) {
  FeatureSet offered;
  for (const Feature &feature : kFeatures) {
    const VkBool32 *member = feature.findIn(&chain.head);
    if ((member != nullptr ? *member : feature.subgroupOperation & subgroupOperations) != 0)
      offered.emplace(feature.name);
  }
  // Enabled alone, it would forbid the device-scope atomics of kernels that do not even use it.
  if (!offered.contains("vulkanMemoryModelDeviceScope"))
    offered.erase("vulkanMemoryModel");
  return offered;
}

} // namespace vkpack
