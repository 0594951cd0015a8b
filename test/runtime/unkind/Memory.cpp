// Offers a GPU's memory types and heaps, all backed by one mappable type of the driver's.

#include "test/runtime/unkind/Layer.h"
#include "test/runtime/unkind/Module.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

namespace vkpack::unkind {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr uint32_t kLocalHeap = 0, kHostHeap = 1;

/// Vulkan requires a local type, and one that is visible and coherent.
std::vector<VkMemoryType> listTypes() {
  const VkMemoryPropertyFlags cached = kVisible | kCached | (modes().noncoherent ? 0 : kCoherent);
  return {{kLocal | (modes().discrete ? 0 : cached), kLocalHeap},
          {kVisible | kCoherent, kHostHeap},
          {cached, kHostHeap}};
}

struct Allocation {
  VkMemoryType type;
  VkDeviceSize byteCount;
  std::byte *bytes; ///< What the device sees.
  /// What the host sees of memory that is not coherent.
  Words hostCopy;
};

std::mutex mutex;
std::map<VkDeviceMemory, Allocation> allocations;
VkDeviceSize usedLocalBytes = 0;
std::atomic<uint32_t> backingType = 0;

void replaceTypes(VkPhysicalDeviceMemoryProperties &memory) {
  const auto *backing = std::ranges::find_if(memory.memoryTypes, [](const VkMemoryType &type) {
    return (type.propertyFlags & kCoherent) != 0;
  });
  backingType = backing - memory.memoryTypes;
  const VkDeviceSize ownBytes = memory.memoryHeaps[backing->heapIndex].size;
  memory.memoryHeapCount = 2;
  memory.memoryHeaps[kLocalHeap] = {modes().localHeapBytes.value_or(ownBytes),
                                    VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
  memory.memoryHeaps[kHostHeap] = {ownBytes, 0};
  memory.memoryTypeCount = listTypes().size();
  std::ranges::copy(listTypes(), memory.memoryTypes);
}

void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
  next<getProperties>(device, memory);
  replaceTypes(*memory);
}

void VKAPI_CALL getProperties2(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2 *memory) {
  next<getProperties2>(device, memory);
  replaceTypes(memory->memoryProperties);
  for (auto *link = static_cast<VkBaseOutStructure *>(memory->pNext); link; link = link->pNext) {
    if (link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)
      continue;
    auto *budget = reinterpret_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT *>(link);
    for (const uint32_t heap : {kLocalHeap, kHostHeap})
      budget->heapBudget[heap] = memory->memoryProperties.memoryHeaps[heap].size;
    const std::scoped_lock lock(mutex);
    budget->heapUsage[kLocalHeap] = usedLocalBytes;
  }
}

void VKAPI_CALL getBufferNeeds(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
  NEXT(device, vkGetBufferMemoryRequirements)(device, buffer, needs);
  needs->memoryTypeBits = 0b111;
}

void VKAPI_CALL getImageNeeds(VkDevice device, VkImage image, VkMemoryRequirements *needs) {
  NEXT(device, vkGetImageMemoryRequirements)(device, image, needs);
  needs->memoryTypeBits = 0b011;
}

VkResult VKAPI_CALL allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  const std::scoped_lock lock(mutex);
  const VkMemoryType type = listTypes().at(info->memoryTypeIndex);
  const VkDeviceSize localBytes = type.heapIndex == kLocalHeap ? info->allocationSize : 0;
  if (usedLocalBytes + localBytes > modes().localHeapBytes.value_or(UINT64_MAX))
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (allocations.size() >= modes().maxAllocationCount.value_or(UINT64_MAX))
    return VK_ERROR_TOO_MANY_OBJECTS;

  const size_t wordCount = (info->allocationSize + 3) / 4;
  VkMemoryAllocateInfo backed = *info;
  backed.memoryTypeIndex = backingType;
  backed.allocationSize = wordCount * 4;
  if (const VkResult result = NEXT(device, vkAllocateMemory)(device, &backed, allocator, memory))
    return result;
  void *mapped = nullptr;
  if (NEXT(device, vkMapMemory)(device, *memory, 0, VK_WHOLE_SIZE, 0, &mapped) != VK_SUCCESS) {
    NEXT(device, vkFreeMemory)(device, *memory, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  if (modes().garbage)
    std::fill_n(static_cast<uint32_t *>(mapped), wordCount, kGarbage);
  const bool hasCopy = (type.propertyFlags & (kVisible | kCoherent)) == kVisible;
  allocations[*memory] = {type, info->allocationSize, static_cast<std::byte *>(mapped),
                          Words(hasCopy ? wordCount : 0, kGarbage)};
  usedLocalBytes += localBytes;
  return VK_SUCCESS;
}

void VKAPI_CALL release(VkDevice device, VkDeviceMemory memory,
                        const VkAllocationCallbacks *allocator) {
  const std::scoped_lock lock(mutex);
  if (const auto entry = allocations.extract(memory))
    if (entry.mapped().type.heapIndex == kLocalHeap)
      usedLocalBytes -= entry.mapped().byteCount;
  NEXT(device, vkFreeMemory)(device, memory, allocator);
}

std::byte *hostBytes(Allocation &allocation) {
  return allocation.hostCopy.empty() ? allocation.bytes
                                     : reinterpret_cast<std::byte *>(allocation.hostCopy.data());
}

VkResult VKAPI_CALL map(VkDevice /*device*/, VkDeviceMemory memory, VkDeviceSize offset,
                        VkDeviceSize /*size*/, VkMemoryMapFlags /*flags*/, void **data) {
  const std::scoped_lock lock(mutex);
  Allocation &allocation = allocations.at(memory);
  if ((allocation.type.propertyFlags & kVisible) == 0)
    return VK_ERROR_MEMORY_MAP_FAILED;
  *data = hostBytes(allocation) + offset;
  return VK_SUCCESS;
}

/// The driver's memory stays mapped until it is freed.
void VKAPI_CALL unmap(VkDevice /*device*/, VkDeviceMemory /*memory*/) {}

template <bool Flushes>
VkResult VKAPI_CALL copyRanges(VkDevice /*device*/, uint32_t count,
                               const VkMappedMemoryRange *ranges) {
  const std::scoped_lock lock(mutex);
  for (const VkMappedMemoryRange &range : std::span(ranges, count)) {
    Allocation &allocation = allocations.at(range.memory);
    std::byte *host = hostBytes(allocation) + range.offset, *own = allocation.bytes + range.offset;
    if (host != own)
      std::memcpy(Flushes ? own : host, Flushes ? host : own,
                  std::min(range.size, allocation.byteCount - range.offset));
  }
  return VK_SUCCESS;
}

template <typename Function>
PFN_vkVoidFunction erased(Function *function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

} // namespace

PFN_vkVoidFunction withMemoryHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (!modes().discrete && !modes().noncoherent && !modes().garbage && !modes().localHeapBytes &&
      !modes().maxAllocationCount)
    return function;
  if (name == "vkGetPhysicalDeviceMemoryProperties")
    return hook<getProperties>(function);
  if (name.starts_with("vkGetPhysicalDeviceMemoryProperties2"))
    return hook<getProperties2>(function);
  const std::map<std::string_view, PFN_vkVoidFunction> hooks = {
      {"vkGetBufferMemoryRequirements", erased(getBufferNeeds)},
      {"vkGetImageMemoryRequirements", erased(getImageNeeds)},
      {"vkAllocateMemory", erased(allocate)},
      {"vkFreeMemory", erased(release)},
      {"vkMapMemory", erased(map)},
      {"vkUnmapMemory", erased(unmap)},
      {"vkFlushMappedMemoryRanges", erased(copyRanges<true>)},
      {"vkInvalidateMappedMemoryRanges", erased(copyRanges<false>)}};
  return hooks.contains(name) ? hooks.at(name) : function;
}

} // namespace vkpack::unkind
