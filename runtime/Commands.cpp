#include "runtime/Commands.h"

#include "runtime/Error.h"

namespace vkpack {

Commands::Commands(const Device &device) : Recorder(device, VK_NULL_HANDLE) {
  const DeviceFunctions &vk = device.vk();
  pool = device.create(vk.vkCreateCommandPool, vk.vkDestroyCommandPool,
                       {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                        .queueFamilyIndex = device.physical().queueFamily},
                       "create a command pool");
  fence = device.create(vk.vkCreateFence, vk.vkDestroyFence,
                        {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
  if (!device.physical().isPortabilitySubset)
    reachedEnd = device.create(vk.vkCreateEvent, vk.vkDestroyEvent,
                               {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}, "create an event");
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = *pool,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vk.vkAllocateCommandBuffers(device.handle(), &info, &buffer), "allocate a command buffer");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk.vkBeginCommandBuffer(buffer, &begin), "record commands");
}

Commands::~Commands() {
  if (isPending &&
      vk().vkWaitForFences(device.handle(), 1, &*fence, VK_TRUE, UINT64_MAX) != VK_SUCCESS)
    device.drain();
}

void Recorder::barrier(Stage before, Stage after) const {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = before.writes,
                               .dstAccessMask = after.reads | after.writes};
  device.vk().vkCmdPipelineBarrier(buffer, before.bits, after.bits, 0, 1, &memory, 0, nullptr, 0,
                                   nullptr);
}

void Recorder::copy(const Region &from, const Region &to, uint64_t byteCount) const {
  const VkBufferCopy copy{from.byteOffset, to.byteOffset, byteCount};
  if (byteCount != 0)
    device.vk().vkCmdCopyBuffer(buffer, from.buffer, to.buffer, 1, &copy);
}

void Recorder::zero(const Buffer &target, uint64_t byteCount) const {
  if (byteCount != 0)
    device.vk().vkCmdFillBuffer(buffer, target.handle(), 0, byteCount, 0);
}

void Commands::finishRecording() const {
  if (reachedEnd)
    vk().vkCmdSetEvent(buffer, *reachedEnd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  check(device.vk().vkEndCommandBuffer(buffer), "record commands");
}

void Commands::submit() {
  check(vk().vkResetFences(device.handle(), 1, &*fence), "reset a fence");
  if (reachedEnd)
    check(vk().vkResetEvent(device.handle(), *reachedEnd), "reset an event");
  device.submit(buffer, *fence);
  isPending = true;
}

bool Commands::wait(uint64_t timeoutNanoseconds) {
  const VkResult result =
      vk().vkWaitForFences(device.handle(), 1, &*fence, VK_TRUE, timeoutNanoseconds);
  if (result == VK_TIMEOUT && timeoutNanoseconds != UINT64_MAX)
    return false;
  isPending = false;
  if (result != VK_SUCCESS)
    device.drain();
  if (result == VK_TIMEOUT)
    fail(VKPACK_DEVICE_ERROR, "cannot wait for the device: it timed out");
  check(result, "wait for the device");
  const VkResult end = reachedEnd ? vk().vkGetEventStatus(device.handle(), *reachedEnd) : result;
  check(end == VK_EVENT_RESET ? VK_ERROR_DEVICE_LOST : end, "finish the device's work");
  return true;
}

} // namespace vkpack
