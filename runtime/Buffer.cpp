#include "runtime/Buffer.h"

#include "runtime/Error.h"

#include <algorithm>

namespace vkpack {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

struct Wishes {
  VkMemoryPropertyFlags required = 0;
  VkMemoryPropertyFlags preferred = 0;
  VkMemoryPropertyFlags avoided = 0;
};

// Memory that is both local and visible can be as scarce as 256 MiB, so it is kept for those that
// need both. Reading uncached memory from the host is many times slower than a copy on the device.
Wishes wishesOf(MemoryUse use) {
  switch (use) {
  case MemoryUse::DirectUpload:
    return {.required = kLocal | kVisible, .preferred = kCoherent};
  case MemoryUse::DirectReadback:
    return {.required = kLocal | kVisible | kCached, .preferred = kCoherent};
  case MemoryUse::StagedUpload:
    return {.required = kVisible, .preferred = kCoherent, .avoided = kLocal};
  case MemoryUse::StagedReadback:
    return {.required = kVisible, .preferred = kCached, .avoided = kLocal};
  case MemoryUse::Device:
    break;
  }
  return {.required = kLocal, .avoided = kVisible};
}

} // namespace

std::vector<uint32_t> rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                                      uint32_t allowedBits, uint64_t byteCount, MemoryUse use) {
  const Wishes wishes = wishesOf(use);
  std::vector<uint32_t> types;
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType &type = memory.memoryTypes[i];
    // Other properties, such as protected, need features that are not enabled.
    const bool ordinary = (type.propertyFlags & ~(kLocal | kVisible | kCoherent | kCached)) == 0;
    if (((allowedBits >> i) & 1) != 0 && ordinary &&
        (type.propertyFlags & wishes.required) == wishes.required &&
        byteCount <= memory.memoryHeaps[type.heapIndex].size)
      types.push_back(i);
  }
  std::ranges::stable_sort(types, {}, [&](uint32_t i) {
    const VkMemoryPropertyFlags flags = memory.memoryTypes[i].propertyFlags;
    return std::pair(~flags & wishes.preferred, flags & wishes.avoided);
  });
  return types;
}

Allocation allocate(const Device &device, const VkMemoryRequirements &needs, MemoryUse use,
                    bool isAddressed) {
  const VkPhysicalDeviceMemoryProperties &offered = device.physical().memory;
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  for (const uint32_t type : rankMemoryTypes(offered, needs.memoryTypeBits, needs.size, use)) {
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = isAddressed ? &flags : nullptr,
                                    .allocationSize = needs.size,
                                    .memoryTypeIndex = type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    const VkResult result = device.vk().vkAllocateMemory(device.handle(), &info, nullptr, &memory);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
      continue;
    check(result, "allocate memory");
    return {.memory = {device.handle(), memory, device.vk().vkFreeMemory},
            .isCoherent = (offered.memoryTypes[type].propertyFlags & kCoherent) != 0};
  }
  return {};
}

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

  Allocation allocation = allocate(device, needs, use, addressed);
  if (!allocation.memory)
    return {};
  made.memory = std::move(allocation.memory);
  check(vk.vkBindBufferMemory(device.handle(), *made.buffer, *made.memory, 0), "bind memory");
  if (use != MemoryUse::Device) {
    void *mapped = nullptr;
    check(vk.vkMapMemory(device.handle(), *made.memory, 0, VK_WHOLE_SIZE, 0, &mapped),
          "map memory");
    made.mapped = static_cast<std::byte *>(mapped);
    made.needsFlushing = !allocation.isCoherent;
  }
  if (addressed)
    made.address = addressOf(device, *made.buffer);
  return made;
}

// The whole of an allocation is the one range that needs no rounding to nonCoherentAtomSize.
VkMappedMemoryRange Buffer::wholeRange() const {
  return {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = *memory, .size = VK_WHOLE_SIZE};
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
