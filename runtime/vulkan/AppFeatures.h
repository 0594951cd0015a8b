// An app may state a feature in the structure of its Vulkan version or in one of its own.
#pragma once

#include "runtime/vulkan/PhysicalDevice.h"

#include <list>

namespace vkpack {

/// Leaves of what a device offers only what it can use if it is made with `info`.
void keepEnabled(PhysicalDevice &device, const VkDeviceCreateInfo &info);

/// Adds features and extensions to an app's request for a device, which then points into this.
class DeviceRequest {
public:
  void enable(const FeatureSet &features, const std::vector<const char *> &extensions,
              VkDeviceCreateInfo &info);

private:
  std::list<FeatureStructure> structures;
  std::list<VkPhysicalDeviceFeatures> coreFeatures;
  std::list<std::vector<const char *>> extensionLists;
};

} // namespace vkpack
