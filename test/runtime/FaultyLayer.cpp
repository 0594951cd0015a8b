// A Vulkan layer that stands for a driver with a fault: it makes every square root an absolute
// value.

#include <vulkan/vk_layer.h>

#include <string_view>
#include <vector>

namespace {

PFN_vkGetInstanceProcAddr nextInInstance = nullptr;
PFN_vkGetDeviceProcAddr nextInDevice = nullptr;
VkInstance latestInstance = VK_NULL_HANDLE;

/// Takes the link to the next layer out of the loader's chain.
template <typename LayerInfo>
auto *takeLink(const void *chain, VkStructureType type) {
  auto *info = static_cast<LayerInfo *>(const_cast<void *>(chain));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) {
    chain = info->pNext;
    info = static_cast<LayerInfo *>(const_cast<void *>(chain));
  }
  auto *link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VkResult VKAPI_CALL createInstance(const VkInstanceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkInstance *instance) {
  nextInInstance = takeLink<VkLayerInstanceCreateInfo>(
                       info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                       ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(
      nextInInstance(nullptr, "vkCreateInstance"))(info, allocator, instance);
  latestInstance = *instance;
  return result;
}

VkResult VKAPI_CALL createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *device) {
  nextInDevice =
      takeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
          ->pfnNextGetDeviceProcAddr;
  return reinterpret_cast<PFN_vkCreateDevice>(nextInInstance(latestInstance, "vkCreateDevice"))(
      physical, info, allocator, device);
}

VkResult VKAPI_CALL createShader(VkDevice device, const VkShaderModuleCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkShaderModule *shader) {
  constexpr uint32_t kHeaderWords = 5, kOpExtInst = 12, kSqrt = 31, kFAbs = 4;
  std::vector<uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16)
    if ((words[at] & 0xFFFF) == kOpExtInst && words[at + 4] == kSqrt)
      words[at + 4] = kFAbs;
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = words.data();
  return reinterpret_cast<PFN_vkCreateShaderModule>(nextInDevice(device, "vkCreateShaderModule"))(
      device, &changed, allocator, shader);
}

} // namespace

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInDevice(VkDevice device, const char *name) {
  if (std::string_view(name) == "vkCreateShaderModule")
    return reinterpret_cast<PFN_vkVoidFunction>(createShader);
  return nextInDevice(device, name);
}

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInInstance(VkInstance instance, const char *name) {
  if (std::string_view(name) == "vkCreateInstance")
    return reinterpret_cast<PFN_vkVoidFunction>(createInstance);
  if (std::string_view(name) == "vkCreateDevice")
    return reinterpret_cast<PFN_vkVoidFunction>(createDevice);
  return nextInInstance(instance, name);
}
