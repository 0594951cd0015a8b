#include "runtime/vulkan/Vulkan.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>

namespace vkpack {
namespace {

PFN_vkVoidFunction required(PFN_vkVoidFunction function, const char *name) {
  if (function == nullptr)
    fail(VKPACK_NO_DEVICE, "the Vulkan driver lacks {}", name);
  return function;
}

} // namespace

#define VKPACK_LOAD(name) name = reinterpret_cast<PFN_##name>(find(#name));
#define VKPACK_LOAD_OPTIONAL(owner, name) name = reinterpret_cast<PFN_##name>(lookUp(owner, #name));
void InstanceFunctions::load(PFN_vkGetInstanceProcAddr lookUp, VkInstance instance,
                             bool hasLabels) {
  const auto find = [&](const char *name) { return required(lookUp(instance, name), name); };
  VKPACK_INSTANCE_FUNCTIONS(VKPACK_LOAD)
  VKPACK_LOAD_OPTIONAL(instance, vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
  if (hasLabels) {
    VKPACK_LOAD(vkCmdBeginDebugUtilsLabelEXT)
    VKPACK_LOAD(vkCmdEndDebugUtilsLabelEXT)
  }
}

void DeviceFunctions::load(PFN_vkGetDeviceProcAddr lookUp, VkDevice device) {
  const auto find = [&](const char *name) { return required(lookUp(device, name), name); };
  VKPACK_DEVICE_FUNCTIONS(VKPACK_LOAD)
  // The extension's name is there only if it is enabled, and the core's may then be of no use.
  vkGetBufferDeviceAddress =
      reinterpret_cast<PFN_vkGetBufferDeviceAddress>(lookUp(device, "vkGetBufferDeviceAddressKHR"));
  if (vkGetBufferDeviceAddress == nullptr)
    VKPACK_LOAD_OPTIONAL(device, vkGetBufferDeviceAddress)
  VKPACK_LOAD_OPTIONAL(device, vkGetPipelineExecutablePropertiesKHR)
  VKPACK_LOAD_OPTIONAL(device, vkGetPipelineExecutableStatisticsKHR)
}
#undef VKPACK_LOAD
#undef VKPACK_LOAD_OPTIONAL

void check(VkResult result, const char *action) {
  if (result >= VK_SUCCESS)
    return;
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    fail(VKPACK_OUT_OF_MEMORY, "cannot {}: out of host memory", action);
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    fail(VKPACK_OUT_OF_MEMORY, "cannot {}: out of device memory", action);
  case VK_ERROR_DEVICE_LOST:
    fail(VKPACK_DEVICE_ERROR, "cannot {}: the device was lost", action);
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    fail(VKPACK_NO_DEVICE, "cannot {}: no Vulkan driver was found", action);
  case VK_ERROR_INITIALIZATION_FAILED:
    fail(VKPACK_DEVICE_ERROR, "cannot {}: the Vulkan driver failed to initialise", action);
  case VK_ERROR_LAYER_NOT_PRESENT:
    fail(VKPACK_DEVICE_ERROR, "cannot {}: a Vulkan layer is missing", action);
  default:
    fail(VKPACK_DEVICE_ERROR, "cannot {}: VkResult {}", action, static_cast<int>(result));
  }
}

bool hasExtension(const std::vector<VkExtensionProperties> &extensions, const char *name) {
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties &each) {
    return std::strcmp(each.extensionName, name) == 0;
  });
}

} // namespace vkpack
