#include "runtime/AppFeatures.h"

#include <algorithm>
#include <cstddef>
#include <span>

namespace vkpack {
namespace {

struct Member {
  VkStructureType structure;
  size_t byteOffset;
};

/// A chain may not have both.
struct Homes {
  std::string_view name;
  Member ofVersion, own;
};

#define MEMBER(type, tag, name)                                                                    \
  {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag, offsetof(VkPhysicalDevice##type, name)}
#define ONLY(name, ...) {#name, __VA_ARGS__, __VA_ARGS__}
#define CORE(name) ONLY(name, MEMBER(Features2, FEATURES_2, features.name))
#define SINCE(minor, type, tag, name)                                                              \
  {#name, MEMBER(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, name),                     \
   MEMBER(type##Features, tag##_FEATURES, name)}
#define EXTENSION(type, tag, name) ONLY(name, MEMBER(type##FeaturesKHR, tag##_FEATURES_KHR, name))
constexpr Homes kHomes[] = {
    CORE(shaderFloat64),
    CORE(shaderInt16),
    CORE(shaderInt64),
    SINCE(1, 16BitStorage, 16BIT_STORAGE, storageBuffer16BitAccess),
    SINCE(2, BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, bufferDeviceAddress),
    SINCE(2, ScalarBlockLayout, SCALAR_BLOCK_LAYOUT, scalarBlockLayout),
    SINCE(2, ShaderFloat16Int8, SHADER_FLOAT16_INT8, shaderFloat16),
    SINCE(2, ShaderFloat16Int8, SHADER_FLOAT16_INT8, shaderInt8),
    SINCE(2, ShaderSubgroupExtendedTypes, SHADER_SUBGROUP_EXTENDED_TYPES,
          shaderSubgroupExtendedTypes),
    SINCE(2, 8BitStorage, 8BIT_STORAGE, storageBuffer8BitAccess),
    SINCE(2, VulkanMemoryModel, VULKAN_MEMORY_MODEL, vulkanMemoryModel),
    SINCE(2, VulkanMemoryModel, VULKAN_MEMORY_MODEL, vulkanMemoryModelDeviceScope),
    SINCE(3, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, computeFullSubgroups),
    SINCE(3, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, subgroupSizeControl),
    SINCE(3, Maintenance4, MAINTENANCE_4, maintenance4),
    SINCE(3, ShaderIntegerDotProduct, SHADER_INTEGER_DOT_PRODUCT, shaderIntegerDotProduct),
    EXTENSION(CooperativeMatrix, COOPERATIVE_MATRIX, cooperativeMatrix),
    EXTENSION(PipelineExecutableProperties, PIPELINE_EXECUTABLE_PROPERTIES, pipelineExecutableInfo),
};
#undef MEMBER
#undef ONLY
#undef CORE
#undef SINCE
#undef EXTENSION

VkBool32 *at(const void *structure, size_t byteOffset) {
  return reinterpret_cast<VkBool32 *>(static_cast<char *>(const_cast<void *>(structure)) +
                                      byteOffset);
}

bool isCore(const Homes &homes) {
  return homes.own.structure == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
}

/// Null if the request has no place for it.
VkBool32 *find(const Homes &homes, const VkDeviceCreateInfo &info) {
  for (const auto *link = static_cast<const VkBaseInStructure *>(info.pNext); link != nullptr;
       link = link->pNext)
    for (const Member &member : {homes.ofVersion, homes.own})
      if (link->sType == member.structure)
        return at(link, member.byteOffset);
  if (!isCore(homes) || info.pEnabledFeatures == nullptr)
    return nullptr;
  return at(info.pEnabledFeatures,
            homes.own.byteOffset - offsetof(VkPhysicalDeviceFeatures2, features));
}

bool listsExtension(const VkDeviceCreateInfo &info, std::string_view name) {
  return std::ranges::count(std::span(info.ppEnabledExtensionNames, info.enabledExtensionCount),
                            name) != 0;
}

} // namespace

void keepEnabled(PhysicalDevice &device, const VkDeviceCreateInfo &info) {
  FeatureSet enabled;
  for (const std::string &name : device.features) {
    const Homes *homes = std::ranges::find(kHomes, name, &Homes::name);
    const VkBool32 *member = homes != std::end(kHomes) ? find(*homes, info) : nullptr;
    const bool isOn =
        member != nullptr ? *member != VK_FALSE : !spellingOf(name).subgroupBit.empty();
    if (isOn && std::ranges::all_of(extensionsOfFeatures({name}), [&](const char *extension) {
          return listsExtension(info, extension);
        }))
      enabled.insert(name);
  }
  device.features = std::move(enabled);
  if (device.apiVersion < VK_API_VERSION_1_2 &&
      !listsExtension(info, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    device.preservedFloatWidths.clear();
}

void DeviceRequest::enable(const FeatureSet &features, const std::vector<const char *> &extensions,
                           VkDeviceCreateInfo &info) {
  std::vector<const char *> &all = extensionLists.emplace_back(
      info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount);
  for (const char *name : extensions)
    if (!listsExtension(info, name))
      all.push_back(name);
  info.enabledExtensionCount = static_cast<uint32_t>(all.size());
  info.ppEnabledExtensionNames = all.data();
  if (info.pEnabledFeatures != nullptr)
    info.pEnabledFeatures = &coreFeatures.emplace_back(*info.pEnabledFeatures);

  for (const Homes &homes : kHomes) {
    if (!features.contains(homes.name))
      continue;
    if (find(homes, info) == nullptr && isCore(homes)) {
      info.pEnabledFeatures = &coreFeatures.emplace_back();
    } else if (find(homes, info) == nullptr) {
      auto *rest = static_cast<VkBaseOutStructure *>(const_cast<void *>(info.pNext));
      info.pNext = &structures.emplace_back(Structure{.head = {homes.own.structure, rest}});
    }
    *find(homes, info) = VK_TRUE;
  }
}

} // namespace vkpack
