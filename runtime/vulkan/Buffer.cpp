#include "runtime/vulkan/Buffer.h"

#include "runtime/support/Error.h"

namespace vkpack {

VkDeviceAddress addressOf(const Device &device, VkBuffer buffer) {
  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = buffer};
  return device.vk().vkGetBufferDeviceAddress(device.handle(), &which);
}

Buffer::Buffer(const Device &device, uint64_t byteCount, MemoryUse use, const char *purpose,
               VkBufferUsageFlags extraUsage)
    : Buffer(ifAvailable(device, byteCount, use, purpose, extraUsage)) {
  if (byteCount != 0 && !buffer)
    fail(VKPACK_OUT_OF_MEMORY, "cannot allocate {} bytes for {}: \"{}\" is out of memory",
         byteCount, purpose, device.physical().name);
}

Buffer Buffer::ifAvailable(const Device &device, uint64_t byteCount, MemoryUse use,
                           const char *purpose, VkBufferUsageFlags extraUsage) {
  if (byteCount == 0)
    return {};
  const PhysicalDevice &physical = device.physical();
  if (byteCount > physical.maxBufferBytes)
    fail(VKPACK_UNSUPPORTED_DEVICE,
         "cannot allocate {} bytes for {}: \"{}\" allows {} at once (maxMemoryAllocationSize)",
         byteCount, purpose, physical.name, physical.maxBufferBytes);

  const bool forKernels = use != MemoryUse::StagedUpload && use != MemoryUse::StagedReadback;
  const bool addressed = forKernels && physical.features.contains("bufferDeviceAddress");
  VkBufferUsageFlags usage =
      extraUsage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (forKernels)
    usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  if (addressed)
    usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

  const DeviceFunctions &vk = device.vk();
  Buffer made;
  made.device = &device;
  made.capacity = byteCount;
  made.buffer = device.create(
      vk.vkCreateBuffer, vk.vkDestroyBuffer,
      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = byteCount, .usage = usage},
      "create a buffer");
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device.handle(), *made.buffer, &needs);

  made.allocation = allocate(device, needs, use, addressed);
  if (!made.allocation.memory)
    return {};
  const VkDeviceMemory &memory = *made.allocation.memory;
  check(vk.vkBindBufferMemory(device.handle(), *made.buffer, memory, 0), "bind memory");
  if (use != MemoryUse::Device && use != MemoryUse::Local) {
    void *mapped = nullptr;
    check(vk.vkMapMemory(device.handle(), memory, 0, VK_WHOLE_SIZE, 0, &mapped), "map memory");
    made.mapped = static_cast<std::byte *>(mapped);
    made.needsFlushing = !made.allocation.isCoherent;
  }
  if (addressed)
    made.address = addressOf(device, *made.buffer);
  return made;
}

// The whole of an allocation is the one range that needs no rounding to nonCoherentAtomSize.
VkMappedMemoryRange Buffer::wholeRange() const {
  return {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
          .memory = *allocation.memory,
          .size = VK_WHOLE_SIZE};
}

void Buffer::flush() const {
  if (!needsFlushing)
    return;
  const VkMappedMemoryRange range = wholeRange();
  check(device->vk().vkFlushMappedMemoryRanges(device->handle(), 1, &range), "flush memory");
}

void Buffer::invalidate() const {
  if (!needsFlushing)
    return;
  const VkMappedMemoryRange range = wholeRange();
  check(device->vk().vkInvalidateMappedMemoryRanges(device->handle(), 1, &range),
        "invalidate memory");
}

} // namespace vkpack
