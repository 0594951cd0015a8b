#include "runtime/vulkan/Allocation.h"

#include <algorithm>
#include <span>
#include <tuple>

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
  case MemoryUse::Local:
    return {.required = kLocal, .avoided = kVisible};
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
  return {.preferred = kLocal, .avoided = kVisible};
}

bool isLocal(const VkMemoryHeap &heap) {
  return (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0;
}

/// A bit for each local heap whose budget has no room for `byteCount` more. Many drivers allow that
/// allocation, and then page in every run or fail a submission.
uint32_t findFullHeaps(const Device &device, uint64_t byteCount) {
  const PhysicalDevice &physical = device.physical();
  const std::span heaps(physical.memory.memoryHeaps, physical.memory.memoryHeapCount);
  if (std::ranges::all_of(heaps, isLocal)) // There is nowhere else to go.
    return 0;
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  if (physical.hasMemoryBudget) {
    VkPhysicalDeviceMemoryProperties2 properties{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};
    device.instanceVk().vkGetPhysicalDeviceMemoryProperties2(physical.handle, &properties);
  }
  uint32_t full = 0;
  for (uint32_t i = 0; i < heaps.size(); ++i) {
    // With no budget to go by, an eighth is left to the driver and to other programs.
    const uint64_t limit = budget.heapBudget[i] != 0 ? std::min(budget.heapBudget[i], heaps[i].size)
                                                     : heaps[i].size / 8 * 7;
    const uint64_t used = std::max<uint64_t>(budget.heapUsage[i], device.heldBytes(i));
    if (isLocal(heaps[i]) && used + byteCount > limit)
      full |= 1U << i;
  }
  return full;
}

} // namespace

std::vector<uint32_t> rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                                      uint32_t allowedBits, uint64_t byteCount, MemoryUse use,
                                      uint32_t fullHeaps) {
  const Wishes wishes = wishesOf(use);
  const auto isFull = [&](const VkMemoryType &type) {
    return ((fullHeaps >> type.heapIndex) & 1) != 0;
  };
  // Whoever insists on local memory has another way; for the others a full heap is the last resort.
  const bool needsRoom = (wishes.required & kLocal) != 0;
  std::vector<uint32_t> types;
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType &type = memory.memoryTypes[i];
    // Other properties, such as protected, need features that are not enabled.
    const bool ordinary = (type.propertyFlags & ~(kLocal | kVisible | kCoherent | kCached)) == 0;
    if (((allowedBits >> i) & 1) != 0 && ordinary &&
        (type.propertyFlags & wishes.required) == wishes.required &&
        byteCount <= memory.memoryHeaps[type.heapIndex].size && !(needsRoom && isFull(type)))
      types.push_back(i);
  }
  std::ranges::stable_sort(types, {}, [&](uint32_t i) {
    const VkMemoryType &type = memory.memoryTypes[i];
    return std::tuple(isFull(type), ~type.propertyFlags & wishes.preferred,
                      type.propertyFlags & wishes.avoided);
  });
  return types;
}

Allocation allocate(const Device &device, const VkMemoryRequirements &needs, MemoryUse use,
                    bool isAddressed) {
  const VkPhysicalDeviceMemoryProperties &offered = device.physical().memory;
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  for (const uint32_t type : rankMemoryTypes(offered, needs.memoryTypeBits, needs.size, use,
                                             findFullHeaps(device, needs.size))) {
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = isAddressed ? &flags : nullptr,
                                    .allocationSize = needs.size,
                                    .memoryTypeIndex = type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    const VkResult result = device.vk().vkAllocateMemory(device.handle(), &info, nullptr, &memory);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY)
      continue;
    check(result, "allocate memory");
    std::atomic<uint64_t> &held = device.heldBytes(offered.memoryTypes[type].heapIndex);
    held += needs.size;
    return {.memory = {device.handle(), memory, device.vk().vkFreeMemory},
            .isCoherent = (offered.memoryTypes[type].propertyFlags & kCoherent) != 0,
            .share = {&held, {needs.size}}};
  }
  return {};
}

} // namespace vkpack
