#include "runtime/vulkan/AppFeatures.h"

#include <algorithm>
#include <cstddef>
#include <span>

namespace vkpack {
namespace {

bool isCore(const Feature &feature) {
  return feature.own.structure == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
}

/// Null if the request has no place for it.
VkBool32 *find(const Feature &feature, const VkDeviceCreateInfo &info) {
  VkBool32 *member = feature.findIn(info.pNext);
  if (member != nullptr || !isCore(feature) || info.pEnabledFeatures == nullptr)
    return member;
  return reinterpret_cast<VkBool32 *>(
             const_cast<VkPhysicalDeviceFeatures *>(info.pEnabledFeatures)) +
         ((feature.own.byteOffset - offsetof(VkPhysicalDeviceFeatures2, features)) /
          sizeof(VkBool32));
}

bool listsExtension(const VkDeviceCreateInfo &info, std::string_view name) {
  return std::ranges::count(std::span(info.ppEnabledExtensionNames, info.enabledExtensionCount),
                            name) != 0;
}

bool isEnabled(const Feature &feature, uint32_t apiVersion, const VkDeviceCreateInfo &info) {
  const VkBool32 *member = find(feature, info);
  return feature.isProperty() ||
         (member != nullptr && *member != VK_FALSE &&
          (apiVersion >= feature.coreSince || listsExtension(info, feature.extension)));
}

} // namespace

void keepEnabled(PhysicalDevice &device, const VkDeviceCreateInfo &info) {
  std::erase_if(device.features, [&](const std::string &name) {
    return !isEnabled(*findFeature(name), device.apiVersion, info);
  });
  if (device.apiVersion < VK_API_VERSION_1_2 &&
      !listsExtension(info, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) {
    device.floatModes.clear();
    device.features.erase(std::string(kNearestFp16));
  }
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

  for (const Feature &feature : knownFeatures()) {
    if (feature.isProperty() || !features.contains(feature.name))
      continue;
    if (find(feature, info) == nullptr && isCore(feature)) {
      info.pEnabledFeatures = &coreFeatures.emplace_back();
    } else if (find(feature, info) == nullptr) {
      auto *rest = static_cast<VkBaseOutStructure *>(const_cast<void *>(info.pNext));
      info.pNext =
          &structures.emplace_back(FeatureStructure{.head = {feature.own.structure, rest}});
    }
    *find(feature, info) = VK_TRUE;
  }
}

} // namespace vkpack
