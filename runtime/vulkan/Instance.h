#pragma once

#include "runtime/vulkan/Loader.h"
#include "runtime/vulkan/Vulkan.h"

#include <optional>

namespace vkpack {

/// A VkInstance and its functions.
class Instance {
public:
  /// Opens the system's loader if `lookUp` is null.
  explicit Instance(PFN_vkGetInstanceProcAddr lookUp);
  /// Borrows the app's.
  Instance(PFN_vkGetInstanceProcAddr lookUp, VkInstance borrowed, bool hasLabels);
  Instance(const Instance &) = delete;
  Instance &operator=(const Instance &) = delete;
  ~Instance();

  [[nodiscard]] const InstanceFunctions &vk() const { return functions; }
  [[nodiscard]] std::vector<VkPhysicalDevice> physicalDevices() const;

private:
  /// Delegated to, so that the destructor runs if the rest of the construction fails.
  Instance() = default;

  std::optional<Loader> loader;
  InstanceFunctions functions;
  VkInstance handle = VK_NULL_HANDLE;
  bool isOwned = true;
};

} // namespace vkpack
