#include "runtime/vulkan/Commands.h"

#include "runtime/support/Error.h"
#include "runtime/vulkan/Work.h"

#include <algorithm>

namespace vkpack {

uint64_t Deadline::nanosecondsLeft() const {
  if (timeout == UINT64_MAX)
    return timeout;
  const std::chrono::nanoseconds spent = std::chrono::steady_clock::now() - start;
  return timeout - std::min<uint64_t>(timeout, spent.count());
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

Commands::Commands(const Device &device) : Recorder(device, VK_NULL_HANDLE) {
  pool = device.create(vk().vkCreateCommandPool, vk().vkDestroyCommandPool,
                       {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                        .queueFamilyIndex = device.physical().queueFamily},
                       "create a command pool");
  beginSubmission();
}

void Commands::beginSubmission() {
  Submission &made = submissions.emplace_back();
  made.fence = device.create(vk().vkCreateFence, vk().vkDestroyFence,
                             {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence");
  if (!device.physical().isPortabilitySubset)
    made.reachedEnd =
        device.create(vk().vkCreateEvent, vk().vkDestroyEvent,
                      {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}, "create an event");
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = *pool,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vk().vkAllocateCommandBuffers(device.handle(), &info, &buffer),
        "allocate a command buffer");
  made.buffer = buffer;
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk().vkBeginCommandBuffer(buffer, &begin), "record commands");
}

void Commands::makeRoom(double work) {
  if (work > 0 && latestWork > 0 &&
      latestWork + work > static_cast<double>(device.physical().maxSubmissionWork)) {
    finishRecording();
    beginSubmission();
    latestWork = 0;
  }
  latestWork += work;
}

void Commands::copyInParts(const Region &from, const Region &to, uint64_t byteCount) {
  const uint64_t most =
      std::max(device.physical().maxSubmissionWork / kCopyWorkPerByte, kCopyBlockBytes);
  for (uint64_t offset = 0; offset < byteCount; offset += most) {
    const uint64_t partBytes = std::min(byteCount - offset, most);
    makeRoom(workOfCopy(partBytes));
    copy(from.part(offset, partBytes), to.part(offset, partBytes), partBytes);
  }
}

void Commands::finishRecording() const {
  if (const Owned<VkEvent> &reachedEnd = submissions.back().reachedEnd)
    vk().vkCmdSetEvent(buffer, *reachedEnd, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  check(device.vk().vkEndCommandBuffer(buffer), "record commands");
}

void Commands::submit(size_t depth) {
  queueDepth = depth;
  submittedCount = finishedCount = 0;
  fillQueue();
}

void Commands::fillQueue() try {
  // A driver may run all that one vkQueueSubmit gives it as one job.
  for (; !wasAllSubmitted() && submittedCount - finishedCount < queueDepth; ++submittedCount) {
    const Submission &next = submissions[submittedCount];
    check(vk().vkResetFences(device.handle(), 1, &*next.fence), "reset a fence");
    if (next.reachedEnd)
      check(vk().vkResetEvent(device.handle(), *next.reachedEnd), "reset an event");
    device.submit(next.buffer, *next.fence);
  }
} catch (...) {
  abandon();
  throw;
}

bool Commands::wait(const Deadline &deadline) {
  while (finishedCount < submittedCount) {
    if (!waitForNext(deadline.nanosecondsLeft()))
      return false;
    fillQueue();
    if (!wasAllSubmitted() && deadline.nanosecondsLeft() == 0)
      return false;
  }
  return true;
}

void Commands::cancel() {
  while (finishedCount < submittedCount)
    waitForNext(UINT64_MAX);
}

bool Commands::waitForNext(uint64_t timeoutNanoseconds) try {
  const Submission &next = submissions[finishedCount];
  const VkResult result =
      vk().vkWaitForFences(device.handle(), 1, &*next.fence, VK_TRUE, timeoutNanoseconds);
  if (result == VK_TIMEOUT && timeoutNanoseconds != UINT64_MAX)
    return false;
  if (result == VK_TIMEOUT)
    fail(VKPACK_DEVICE_ERROR, "cannot wait for the device: it timed out");
  check(result, "wait for the device");
  ++finishedCount;
  const VkResult end =
      next.reachedEnd ? vk().vkGetEventStatus(device.handle(), *next.reachedEnd) : result;
  check(end == VK_EVENT_RESET ? VK_ERROR_DEVICE_LOST : end, "finish the device's work");
  return true;
} catch (...) {
  abandon();
  throw;
}

void Commands::abandon() noexcept {
  for (; finishedCount < submittedCount; ++finishedCount)
    if (vk().vkWaitForFences(device.handle(), 1, &*submissions[finishedCount].fence, VK_TRUE,
                             UINT64_MAX) != VK_SUCCESS)
      device.drain();
}

} // namespace vkpack
