#include "runtime/vulkan/Device.h"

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
  const FeatureChain features(facts.apiVersion, facts.features, VK_TRUE);
  const std::vector<const char *> extensions = facts.extensionsFor(facts.features);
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

Device::Device(std::unique_ptr<Instance> owner, PhysicalDevice enabled, const vkpack_wrap_info &app)
    : instance(std::move(owner)), facts(std::move(enabled)), deviceDesc(facts.describe()),
      device(app.device), queue(app.queue), app(app) {
  functions.load(instance->vk().vkGetDeviceProcAddr, device);
}

Device::~Device() {
  if (app.device == VK_NULL_HANDLE && functions.vkDestroyDevice != nullptr)
    functions.vkDestroyDevice(device, nullptr);
}

template <typename Use>
VkResult Device::withQueue(Use use) const {
  const std::scoped_lock lock(queueMutex);
  if (app.lock_queue != nullptr)
    app.lock_queue(app.queue_context);
  const VkResult result = use();
  if (app.unlock_queue != nullptr)
    app.unlock_queue(app.queue_context);
  return result;
}

void Device::submit(VkCommandBuffer commands, VkFence fence) const {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  check(withQueue([&] { return functions.vkQueueSubmit(queue, 1, &info, fence); }),
        "submit commands");
}

void Device::drain() const noexcept {
  withQueue([&] { return functions.vkQueueWaitIdle(queue); });
}

} // namespace vkpack
