// Faults that drivers are known to have in recording commands.

#include "test/runtime/unkind/Layer.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace vkpack::unkind {
namespace {

enum class Progress : uint8_t { Fresh, HasRendered, HasCrashed };

std::mutex mutex;
std::map<VkCommandBuffer, Progress> progress;

/// Recording must not allocate, since tests count an app's allocations in each frame.
VkResult VKAPI_CALL allocate(VkDevice device, const VkCommandBufferAllocateInfo *info,
                             VkCommandBuffer *made) {
  const std::scoped_lock lock(mutex);
  const VkResult result = next<allocate>(device, info, made);
  for (uint32_t i = 0; i < info->commandBufferCount; ++i)
    progress[made[i]] = Progress::Fresh;
  return result;
}

VkResult VKAPI_CALL begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
  const std::scoped_lock lock(mutex);
  progress[commands] = Progress::Fresh;
  return next<begin>(commands, info);
}

template <bool IsDynamic>
void VKAPI_CALL endRendering(VkCommandBuffer commands) {
  const std::scoped_lock lock(mutex);
  progress[commands] = std::max(progress[commands], Progress::HasRendered);
  next<endRendering<IsDynamic>>(commands);
}

/// Adreno's driver crashes on a dispatch that follows a render pass in one command buffer.
void VKAPI_CALL dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  const std::scoped_lock lock(mutex);
  if (progress[commands] == Progress::Fresh)
    next<dispatch>(commands, x, y, z);
  else
    progress[commands] = Progress::HasCrashed;
}

VkResult VKAPI_CALL end(VkCommandBuffer commands) {
  const std::scoped_lock lock(mutex);
  const VkResult result = next<end>(commands);
  return progress[commands] == Progress::HasCrashed ? VK_ERROR_UNKNOWN : result;
}

/// NVIDIA's fills the wrong bytes of a long range whose offset is not a multiple of 16.
void VKAPI_CALL fill(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset,
                     VkDeviceSize byteCount, uint32_t word) {
  next<fill>(commands, buffer, byteCount >= 4096 ? offset / 16 * 16 : offset, byteCount, word);
}

} // namespace

PFN_vkVoidFunction withCommandHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (!modes().faults)
    return function;
  if (name == "vkAllocateCommandBuffers")
    return hook<allocate>(function);
  if (name == "vkBeginCommandBuffer")
    return hook<begin>(function);
  if (name == "vkCmdEndRenderPass")
    return hook<endRendering<false>>(function);
  if (name == "vkCmdEndRendering")
    return hook<endRendering<true>>(function);
  if (name == "vkCmdDispatch")
    return hook<dispatch>(function);
  if (name == "vkEndCommandBuffer")
    return hook<end>(function);
  return name == "vkCmdFillBuffer" ? hook<fill>(function) : function;
}

} // namespace vkpack::unkind
