#pragma once

#include "runtime/Vulkan.h"

#include <functional>
#include <set>
#include <string>

namespace vkpack {

/// Features by the names that packs use for them.
using FeatureSet = std::set<std::string, std::less<>>;

/// The feature structures of a Vulkan version, linked for a query or for creating a device.
struct FeatureChain {
  /// Turns on those of `features` that need turning on, and links their extensions' structures.
  explicit FeatureChain(uint32_t apiVersion, const FeatureSet &features = {});
  FeatureChain(const FeatureChain &) = delete;
  FeatureChain &operator=(const FeatureChain &) = delete;

  VkPhysicalDeviceFeatures2 head{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  /// VkPhysicalDeviceVulkan11Features only came with Vulkan 1.2.
  VkPhysicalDevice16BitStorageFeatures storage16{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceVulkan12Features vulkan12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features vulkan13{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR executables{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR};
};

/// The features that a device with these extensions can be asked about, beyond its version's.
FeatureSet featuresOfExtensions(const std::vector<VkExtensionProperties> &extensions);
/// The extensions that must be enabled with these features.
std::vector<const char *> extensionsOfFeatures(const FeatureSet &features);

/// The features that the runtime knows and that a queried chain and subgroup operations offer.
FeatureSet offeredFeatures(const FeatureChain &chain, VkSubgroupFeatureFlags subgroupOperations);

bool isKnownFeature(std::string_view name);

/// How Vulkan itself states a feature: as a member of a structure, or as a subgroup operation.
struct FeatureSpelling {
  std::string_view structure;
  std::string_view subgroupBit;
};

/// Both are empty for an unknown feature.
FeatureSpelling spellingOf(std::string_view name);

} // namespace vkpack
