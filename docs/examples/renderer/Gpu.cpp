#include "Gpu.h"

#include <algorithm>

namespace example {
namespace {

constexpr VkImageSubresourceRange kWholeImage{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

VkPhysicalDevice choosePhysicalDevice(VkInstance instance) {
  uint32_t count = 0;
  check(vkEnumeratePhysicalDevices(instance, &count, nullptr));
  std::vector<VkPhysicalDevice> all(count);
  check(vkEnumeratePhysicalDevices(instance, &count, all.data()));
  if (all.empty())
    throw std::runtime_error("there is no Vulkan device");
  return *std::ranges::min_element(all, {}, [](VkPhysicalDevice device) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(device, &properties);
    return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  });
}

uint32_t findQueueFamily(VkPhysicalDevice physical) {
  constexpr VkQueueFlags kWanted = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families.data());
  for (uint32_t family = 0; family < count; ++family)
    if ((families[family].queueFlags & kWanted) == kWanted)
      return family;
  throw std::runtime_error("the device cannot draw");
}

} // namespace

void check(VkResult result) {
  if (result < VK_SUCCESS)
    throw std::runtime_error("Vulkan error " + std::to_string(result));
}

Gpu::Gpu(const vkpack::Pack &pack, PFN_vkGetInstanceProcAddr lookUp) {
  const VkApplicationInfo app{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                              .apiVersion = VK_API_VERSION_1_3};
  const char *labels = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkInstanceCreateInfo instanceInfo{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                          .pApplicationInfo = &app,
                                          .enabledExtensionCount = 1,
                                          .ppEnabledExtensionNames = &labels};
  VkInstance instance = VK_NULL_HANDLE;
  check(vkCreateInstance(&instanceInfo, nullptr, &instance));
  atExit([instance] { vkDestroyInstance(instance, nullptr); });
  physical = choosePhysicalDevice(instance);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queueInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueFamilyIndex = findQueueFamily(physical),
                                          .queueCount = 1,
                                          .pQueuePriorities = &priority};
  VkPhysicalDeviceVulkan13Features features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .dynamicRendering = VK_TRUE};
  VkDeviceCreateInfo deviceInfo{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queueInfo};

  // Before the device is made: add what the pack wants to what the app wants.
  vkpack::Needs needs(pack, {.struct_size = sizeof(vkpack_needs_info),
                             .get_instance_proc_addr = lookUp,
                             .instance = instance,
                             .api_version = app.apiVersion,
                             .physical_device = physical});
  needs.enable(deviceInfo);

  check(vkCreateDevice(physical, &deviceInfo, nullptr, &device));
  atExit([this] { vkDestroyDevice(device, nullptr); });
  vkGetDeviceQueue(device, queueInfo.queueFamilyIndex, 0, &queue);
  pool = create(vkCreateCommandPool, vkDestroyCommandPool,
                {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                 .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                 .queueFamilyIndex = queueInfo.queueFamilyIndex});

  // After it: lend it to libvkpack.
  wrapped.emplace(vkpack_wrap_info{.struct_size = sizeof(vkpack_wrap_info),
                                   .get_instance_proc_addr = lookUp,
                                   .instance = instance,
                                   .api_version = app.apiVersion,
                                   .physical_device = physical,
                                   .device = device,
                                   .create_info = &deviceInfo,
                                   .queue_family = queueInfo.queueFamilyIndex,
                                   .queue = queue,
                                   .flags = VKPACK_WRAP_DEBUG_LABELS});
}

VkDeviceMemory Gpu::allocate(const VkMemoryRequirements &needs, bool isForHost, bool hasAddress) {
  const VkMemoryPropertyFlags wanted =
      isForHost ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
                : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkMemoryAllocateFlagsInfo address{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(physical, &memory);
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
    if ((needs.memoryTypeBits >> type & 1) != 0 &&
        (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
      return create(vkAllocateMemory, vkFreeMemory,
                    {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                     .pNext = hasAddress ? &address : nullptr,
                     .allocationSize = needs.size,
                     .memoryTypeIndex = type});
  throw std::runtime_error("no memory type fits");
}

Image Gpu::createImage(VkExtent2D size, VkImageUsageFlags usage) {
  VkImage image = create(vkCreateImage, vkDestroyImage,
                         {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                          .imageType = VK_IMAGE_TYPE_2D,
                          .format = kFormat,
                          .extent = {size.width, size.height, 1},
                          .mipLevels = 1,
                          .arrayLayers = 1,
                          .samples = VK_SAMPLE_COUNT_1_BIT,
                          .usage = usage});
  VkMemoryRequirements needs;
  vkGetImageMemoryRequirements(device, image, &needs);
  check(vkBindImageMemory(device, image, allocate(needs, false, false), 0));
  VkImageView view = create(vkCreateImageView, vkDestroyImageView,
                            {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                             .image = image,
                             .viewType = VK_IMAGE_VIEW_TYPE_2D,
                             .format = kFormat,
                             .subresourceRange = kWholeImage});
  return {image, view, size};
}

Buffer Gpu::createBuffer(VkDeviceSize byteCount, VkBufferUsageFlags usage, bool isForHost) {
  VkBuffer buffer =
      create(vkCreateBuffer, vkDestroyBuffer,
             {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = byteCount, .usage = usage});
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  VkDeviceMemory memory =
      allocate(needs, isForHost, (usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT) != 0);
  check(vkBindBufferMemory(device, buffer, memory, 0));
  void *mapped = nullptr;
  if (isForHost)
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  return {buffer, byteCount, static_cast<char *>(mapped)};
}

VkCommandBuffer Gpu::createCommands() {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool,
                                         .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  check(vkAllocateCommandBuffers(device, &info, &commands));
  return commands;
}

VkFence Gpu::createFence() {
  return create(
      vkCreateFence, vkDestroyFence,
      {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, .flags = VK_FENCE_CREATE_SIGNALED_BIT});
}

void Gpu::submit(std::span<const VkCommandBuffer> commands, VkFence fence) const {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = uint32_t(commands.size()),
                          .pCommandBuffers = commands.data()};
  check(vkResetFences(device, 1, &fence));
  check(vkQueueSubmit(queue, 1, &info, fence));
}

void Gpu::wait(VkFence fence) const {
  check(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
}

void barrier(VkCommandBuffer commands, const Image &image, const Use &before, const Use &after) {
  const VkImageMemoryBarrier info{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                  .srcAccessMask = before.access,
                                  .dstAccessMask = after.access,
                                  .oldLayout = before.layout,
                                  .newLayout = after.layout,
                                  .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                  .image = image.image,
                                  .subresourceRange = kWholeImage};
  vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 0, nullptr, 0, nullptr, 1, &info);
}

void begin(VkCommandBuffer commands) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vkBeginCommandBuffer(commands, &info));
}

void end(VkCommandBuffer commands) {
  const VkMemoryBarrier info{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask =
                                 VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                             .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(commands,
                       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                       VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &info, 0, nullptr, 0, nullptr);
  check(vkEndCommandBuffer(commands));
}

} // namespace example
