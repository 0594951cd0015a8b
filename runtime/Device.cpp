#include "runtime/Device.h"

namespace vkpack {

Device::Device(std::unique_ptr<Instance> owner, PhysicalDevice chosen, bool forceStaging)
    : Device() {
  instance = std::move(owner);
  facts = std::move(chosen);
  deviceDesc = facts.describe();
  staging = forceStaging;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = facts.queueFamily,
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
  const FeatureChain features(facts.apiVersion, facts.features);
  std::vector<const char *> extensions = extensionsOfFeatures(facts.features);
  if (facts.isPortabilitySubset)
    extensions.push_back(kPortabilitySubset);
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.head,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queueInfo,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};

  VkDevice created = VK_NULL_HANDLE;
  check(instance->vk().vkCreateDevice(facts.handle, &info, nullptr, &created), "open the device");
  device = created;
  functions.load(instance->vk().vkGetDeviceProcAddr, device);
  functions.vkGetDeviceQueue(device, facts.queueFamily, 0, &queue);
}

Device::~Device() {
  if (functions.vkDestroyDevice != nullptr)
    functions.vkDestroyDevice(device, nullptr);
}

void Device::submit(VkCommandBuffer commands, VkFence fence) const {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  const std::scoped_lock lock(queueMutex);
  check(functions.vkQueueSubmit(queue, 1, &info, fence), "submit commands");
}

} // namespace vkpack
