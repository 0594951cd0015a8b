// A Vulkan layer that makes lavapipe do what the specification allows and GPUs do. This file takes
// its place in the loader's chain.

#include "test/runtime/unkind/Layer.h"

#include "test/runtime/support/LayerLink.h"

#include <atomic>

namespace vkpack::unkind {
namespace {

// Every instance and device of a process has the same layers below this one.
std::atomic<PFN_vkGetInstanceProcAddr> lookUpNextInInstance = nullptr;
std::atomic<PFN_vkGetDeviceProcAddr> lookUpNextInDevice = nullptr;
Modes chosenModes;

VkResult VKAPI_CALL createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *device) {
  lookUpNextInDevice =
      takeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  return next<createDevice>(physical, info, allocator, device);
}

VkResult VKAPI_CALL createInstance(const VkInstanceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkInstance *instance) {
  const std::optional<Modes> modes = readModes();
  if (!modes)
    return VK_ERROR_INITIALIZATION_FAILED;
  chosenModes = *modes;
  const PFN_vkGetInstanceProcAddr lookUp =
      takeLink<VkLayerInstanceCreateInfo>(info->pNext,
                                          VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          ->pfnNextGetInstanceProcAddr;
  lookUpNextInInstance = lookUp;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      lookUp(nullptr, "vkCreateInstance"))(info, allocator, instance);
  if (result == VK_SUCCESS)
    hook<createDevice>(withMixedDotHooks("vkCreateDevice", lookUp(*instance, "vkCreateDevice")));
  return result;
}

} // namespace

const Modes &modes() { return chosenModes; }

PFN_vkVoidFunction nextInDevice(VkDevice device, const char *name) {
  return lookUpNextInDevice.load()(device, name);
}

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInDevice(VkDevice device, const char *name) {
  if (std::string_view(name) == "vkGetDeviceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(lookUpInDevice);
  return withCommandHooks(name,
                          withShaderHooks(name, withMemoryHooks(name, nextInDevice(device, name))));
}

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInInstance(VkInstance instance, const char *name) {
  if (std::string_view(name) == "vkGetInstanceProcAddr")
    return reinterpret_cast<PFN_vkVoidFunction>(lookUpInInstance);
  if (std::string_view(name) == "vkCreateInstance")
    return reinterpret_cast<PFN_vkVoidFunction>(createInstance);
  if (std::string_view(name) == "vkCreateDevice")
    return reinterpret_cast<PFN_vkVoidFunction>(createDevice);
  const PFN_vkVoidFunction function = lookUpNextInInstance.load()(instance, name);
  return withPropertyHooks(name, withMixedDotHooks(name, withMemoryHooks(name, function)));
}

} // namespace vkpack::unkind
