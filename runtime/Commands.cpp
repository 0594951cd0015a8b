#include "runtime/Commands.h"

namespace vkpack {

Commands::Commands(const Device &device) : device(device) {
  const DeviceFunctions &vk = device.vk();
  pool = device.create(vk.vkCreateCommandPool, vk.vkDestroyCommandPool,
                       {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                        .queueFamilyIndex = device.physical().queueFamily},
                       "create a command pool");
  fence = device.create(vk.vkCreateFence, vk.vkDestroyFence,
                        {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = *pool,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vk.vkAllocateCommandBuffers(device.handle(), &info, &buffer), "allocate a command buffer");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk.vkBeginCommandBuffer(buffer, &begin), "record commands");
}

void Commands::barrier(Stage before, Stage after) const {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = before.writes,
                               .dstAccessMask = after.reads | after.writes};
  device.vk().vkCmdPipelineBarrier(buffer, before.bits, after.bits, 0, 1, &memory, 0, nullptr, 0,
                                   nullptr);
}

void Commands::copy(const Buffer &from, const Buffer &to, const VkBufferCopy &region) const {
  if (region.size != 0)
    device.vk().vkCmdCopyBuffer(buffer, from.handle(), to.handle(), 1, &region);
}

void Commands::zero(const Buffer &target, uint64_t byteCount) const {
  if (byteCount != 0)
    device.vk().vkCmdFillBuffer(buffer, target.handle(), 0, byteCount, 0);
}

void Commands::finishRecording() const {
  check(device.vk().vkEndCommandBuffer(buffer), "record commands");
}

void Commands::runAndWait() const {
  const DeviceFunctions &vk = device.vk();
  check(vk.vkResetFences(device.handle(), 1, &*fence), "reset a fence");
  device.submit(buffer, *fence);
  check(vk.vkWaitForFences(device.handle(), 1, &*fence, VK_TRUE, UINT64_MAX),
        "wait for the device");
}

} // namespace vkpack
