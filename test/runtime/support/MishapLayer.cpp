// A Vulkan layer for a driver that fails at the pipeline that MISHAP_AT counts to. MISHAP says how:
// it makes the file "hung" and hangs, crashes, loses the device, or rejects that pipeline.

#include "test/runtime/support/LayerLink.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <string>
#include <thread>

namespace {

using vkpack::takeLink;

std::atomic<int> pipelineCount;
std::atomic<bool> isLost;

PFN_vkGetInstanceProcAddr nextInInstance = nullptr;
PFN_vkGetDeviceProcAddr nextInDevice = nullptr;
VkInstance latestInstance = VK_NULL_HANDLE;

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

VkResult VKAPI_CALL createPipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                    const VkComputePipelineCreateInfo *infos,
                                    const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
  if (++pipelineCount == std::stoi(std::getenv("MISHAP_AT"))) {
    const std::string_view mishap = std::getenv("MISHAP");
    if (mishap == "hang") {
      std::ofstream("hung").close();
      std::this_thread::sleep_for(std::chrono::minutes(10));
    } else if (mishap == "crash") {
      std::raise(SIGKILL);
    } else if (mishap == "lose") {
      isLost = true;
    } else {
      std::fill_n(pipelines, count, VK_NULL_HANDLE);
      return VK_ERROR_UNKNOWN;
    }
  }
  return reinterpret_cast<PFN_vkCreateComputePipelines>(nextInDevice(
      device, "vkCreateComputePipelines"))(device, cache, count, infos, allocator, pipelines);
}

PFN_vkQueueSubmit nextSubmit = nullptr;

VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                           VkFence fence) {
  return isLost ? VK_ERROR_DEVICE_LOST : nextSubmit(queue, count, infos, fence);
}

} // namespace

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInDevice(VkDevice device, const char *name) {
  if (std::string_view(name) == "vkCreateComputePipelines")
    return reinterpret_cast<PFN_vkVoidFunction>(createPipelines);
  if (std::string_view(name) == "vkQueueSubmit") {
    nextSubmit = reinterpret_cast<PFN_vkQueueSubmit>(nextInDevice(device, name));
    return reinterpret_cast<PFN_vkVoidFunction>(submit);
  }
  return nextInDevice(device, name);
}

extern "C" PFN_vkVoidFunction VKAPI_CALL lookUpInInstance(VkInstance instance, const char *name) {
  if (std::string_view(name) == "vkCreateInstance")
    return reinterpret_cast<PFN_vkVoidFunction>(createInstance);
  if (std::string_view(name) == "vkCreateDevice")
    return reinterpret_cast<PFN_vkVoidFunction>(createDevice);
  return nextInInstance(instance, name);
}
