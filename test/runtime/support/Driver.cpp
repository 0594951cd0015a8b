#include "test/runtime/support/Driver.h"

#include "runtime/vulkan/Loader.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

namespace {
thread_local size_t allocationCount = 0, failingAllocation = 0;
thread_local bool isInVulkan = false;

/// The loader's, the layers' and the driver's allocations are not the library's.
struct InVulkan {
  bool before = std::exchange(isInVulkan, true);
  ~InVulkan() { isInVulkan = before; }
};
} // namespace

void *operator new(size_t byteCount, const std::nothrow_t & /*tag*/) noexcept {
  if (!isInVulkan && ++allocationCount == failingAllocation)
    return nullptr;
  return std::malloc(std::max<size_t>(byteCount, 1));
}
void *operator new(size_t byteCount) {
  if (void *memory = operator new(byteCount, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t /*byteCount*/) noexcept { std::free(memory); }

namespace vkpack::test {
namespace {

Driver *current = nullptr;

/// The driver's own version of the function that `Hook` stands in for.
template <auto Hook>
decltype(Hook) real = nullptr;

template <auto Hook>
PFN_vkVoidFunction hook(PFN_vkVoidFunction function) {
  real<Hook> = reinterpret_cast<decltype(Hook)>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(Hook);
}

/// What is left of the functions that come before an instance.
struct GlobalFunctions {
  PFN_vkCreateInstance vkCreateInstance;
  PFN_vkEnumerateInstanceExtensionProperties vkEnumerateInstanceExtensionProperties;
};

/// Counts the calls of one entry of a function table, and fails the one that is to fail.
template <auto Entry>
struct Counter;

template <typename Table, typename Result, typename... Args,
          Result (VKAPI_PTR *Table::*Entry)(Args...)>
struct Counter<Entry> {
  static inline std::string_view name;

  static Result VKAPI_CALL call(Args... args) {
    const InVulkan inVulkan;
    if constexpr (std::is_same_v<Result, VkResult>) {
      if (const VkResult failure = current->findFailure(name); failure != VK_SUCCESS) {
        // The real device must be idle by the time that a lost one is taken apart.
        if (name == "vkWaitForFences" || name == "vkQueueWaitIdle")
          real<call>(args...);
        return failure;
      }
    }
    {
      const std::scoped_lock lock(current->mutex);
      ++current->calls[std::string(name)];
    }
    return real<call>(args...);
  }
};

#define COUNT_IN(Table, entry)                                                                     \
  if (name == #entry && function != nullptr) {                                                     \
    Counter<&Table::entry>::name = #entry;                                                         \
    return hook<Counter<&Table::entry>::call>(function);                                           \
  }

VkResult VKAPI_CALL createInstance(const VkInstanceCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkInstance *instance) {
  // The validation layer then holds the library to that version.
  VkApplicationInfo application = *info->pApplicationInfo;
  application.apiVersion = current->apiVersion;
  VkInstanceCreateInfo limited = *info;
  limited.pApplicationInfo = &application;
  return real<createInstance>(&limited, allocator, instance);
}

void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  real<getProperties>(device, properties);
  if (current->apiVersion != 0)
    properties->apiVersion = current->apiVersion;
  if (current->pose) {
    properties->vendorID = current->pose->vendorId;
    properties->deviceID = current->pose->deviceId;
    properties->deviceType = current->pose->type;
  }
}

/// Null if the chain has none.
template <typename Structure>
Structure *findIn(void *chain, VkStructureType type) {
  auto *link = static_cast<VkBaseOutStructure *>(chain);
  while (link != nullptr && link->sType != type)
    link = link->pNext;
  return reinterpret_cast<Structure *>(link);
}
#define FIND(chain, type, tag)                                                                     \
  findIn<VkPhysicalDevice##type>(chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag)

void VKAPI_CALL getPosedProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *chain) {
  real<getPosedProperties>(device, chain);
  const Driver::Pose &pose = *current->pose;
  if (auto *driver = FIND(chain, DriverProperties, DRIVER_PROPERTIES)) {
    driver->driverID = pose.driverId;
    std::strncpy(driver->driverInfo, pose.driverInfo, sizeof driver->driverInfo - 1);
  }
  if (auto *all = FIND(chain, Vulkan13Properties, VULKAN_1_3_PROPERTIES)) {
    all->integerDotProduct4x8BitPackedMixedSignednessAccelerated = pose.hasFastMixedDotProduct;
    if (!pose.takesRequiredSubgroupSize)
      all->requiredSubgroupSizeStages = 0;
  }
}

VkResult VKAPI_CALL createCheckedPipeline(VkDevice device, VkPipelineCache cache, uint32_t count,
                                          const VkComputePipelineCreateInfo *info,
                                          const VkAllocationCallbacks *allocator,
                                          VkPipeline *pipeline) {
  if (const std::scoped_lock lock(current->mutex); current->checkPipeline)
    if (const VkResult result = current->checkPipeline(*info); result != VK_SUCCESS)
      return result;
  return real<createCheckedPipeline>(device, cache, count, info, allocator, pipeline);
}

VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
  const std::scoped_lock lock(current->mutex);
  const bool drops =
      current->dropsWork || current->droppedSubmission == current->submittedGroups.size();
  current->submittedGroups.push_back(current->recordedGroups[info->pCommandBuffers[0]]);
  return real<submit>(queue, drops ? 0 : count, info, fence);
}

VkResult VKAPI_CALL beginCommands(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
  const std::scoped_lock lock(current->mutex);
  current->recordedGroups[commands] = 0;
  return real<beginCommands>(commands, info);
}

void VKAPI_CALL dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  const std::scoped_lock lock(current->mutex);
  current->recordedGroups[commands] += uint64_t{x} * y * z;
  real<dispatch>(commands, x, y, z);
}

/// The driver's mappable type that backs both of the discrete ones.
uint32_t backingType = 0;

void findBackingType(const VkPhysicalDeviceMemoryProperties *memory) {
  backingType = 0;
  while ((memory->memoryTypes[backingType].propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) ==
         0)
    ++backingType;
}

void VKAPI_CALL getMemory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
  real<getMemory>(device, memory);
  findBackingType(memory);
  const uint32_t heap = memory->memoryTypes[backingType].heapIndex;
  memory->memoryTypeCount = 2;
  memory->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, heap};
  memory->memoryTypes[1] = {
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, heap};
}

void VKAPI_CALL getRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
  real<getRequirements>(device, buffer, needs);
  needs->memoryTypeBits = 0b11;
}

VkResult VKAPI_CALL allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                             const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  VkMemoryAllocateInfo backed = *info;
  backed.memoryTypeIndex = backingType;
  return real<allocate>(device, &backed, allocator, memory);
}

void VKAPI_CALL getTwoHeaps(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
  real<getTwoHeaps>(device, memory);
  findBackingType(memory);
  constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                              VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                              VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  *memory = {.memoryTypeCount = 2,
             .memoryTypes = {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | kMappable, 0}, {kMappable, 1}},
             .memoryHeapCount = 2,
             .memoryHeaps = {{current->localHeap->size, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                             {uint64_t{1} << 32}}};
}

void VKAPI_CALL getBudget(VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties2 *chain) {
  auto &budget = *FIND(chain, MemoryBudgetPropertiesEXT, MEMORY_BUDGET_PROPERTIES_EXT);
  // Other parts of the process have a share too.
  const uint64_t others = current->localHeap->budget;
  budget.heapBudget[0] = others + current->localHeap->budget;
  budget.heapUsage[0] = others + current->heapBytes[0];
}

void VKAPI_CALL getImageRequirements(VkDevice device, VkImage image, VkMemoryRequirements *needs) {
  real<getImageRequirements>(device, image, needs);
  needs->memoryTypeBits = 0b11;
}

VkResult VKAPI_CALL allocateInHeap(VkDevice device, const VkMemoryAllocateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  const size_t heap = info->memoryTypeIndex;
  if (heap == 0 && current->heapBytes[0] + info->allocationSize > current->localHeap->failsBeyond)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkResult result = real<allocateInHeap>(device, info, allocator, memory);
  current->heapBytes[heap] += info->allocationSize;
  current->peakLocalBytes = std::max(current->peakLocalBytes, current->heapBytes[0]);
  current->heapAndBytes[*memory] = {heap, info->allocationSize};
  return result;
}

void VKAPI_CALL freeInHeap(VkDevice device, VkDeviceMemory memory,
                           const VkAllocationCallbacks *allocator) {
  const auto [heap, byteCount] = current->heapAndBytes.at(memory);
  current->heapBytes[heap] -= byteCount;
  real<freeInHeap>(device, memory, allocator);
}

/// What stands in for a function so that the device has a heap of its own and the host's.
PFN_vkVoidFunction withTwoHeaps(std::string_view name, PFN_vkVoidFunction function) {
  if (!current->localHeap)
    return function;
  if (name == "vkGetPhysicalDeviceMemoryProperties")
    return hook<getTwoHeaps>(function);
  if (name == "vkGetPhysicalDeviceMemoryProperties2")
    return hook<getBudget>(function);
  if (name == "vkGetBufferMemoryRequirements")
    return hook<getRequirements>(function);
  if (name == "vkGetImageMemoryRequirements")
    return hook<getImageRequirements>(function);
  if (name == "vkAllocateMemory")
    return hook<allocateInHeap>(hook<allocate>(function));
  if (name == "vkFreeMemory")
    return hook<freeInHeap>(function);
  return function;
}

/// Answers either call of Vulkan's two-call idiom.
template <typename Item>
VkResult give(const std::vector<Item> &items, uint32_t *count, Item *into) {
  *count = items.size();
  if (into != nullptr)
    std::ranges::copy(items, into);
  return VK_SUCCESS;
}

VkResult VKAPI_CALL listExtensions(VkPhysicalDevice /*device*/, const char * /*layer*/,
                                   uint32_t *count, VkExtensionProperties *extensions) {
  const VkExtensionProperties figures{VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, 1};
  return give(std::vector(*current->givesFigures ? 1 : 0, figures), count, extensions);
}

/// Offers no other feature.
void VKAPI_CALL getFeatures(VkPhysicalDevice /*device*/, VkPhysicalDeviceFeatures2 *features) {
  FIND(features, PipelineExecutablePropertiesFeaturesKHR,
       PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)
      ->pipelineExecutableInfo = VK_TRUE;
}
#undef FIND

VkResult VKAPI_CALL createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *device) {
  VkDeviceCreateInfo plain = *info;
  plain.pNext = nullptr;
  plain.enabledExtensionCount = 0;
  return real<createDevice>(physical, &plain, allocator, device);
}

VkResult VKAPI_CALL createPipeline(VkDevice device, VkPipelineCache cache, uint32_t /*count*/,
                                   const VkComputePipelineCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
  if (info->flags != VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR)
    return VK_ERROR_UNKNOWN;
  VkComputePipelineCreateInfo plain = *info;
  plain.flags = 0;
  return real<createPipeline>(device, cache, 1, &plain, allocator, pipeline);
}

VkResult VKAPI_CALL listExecutables(VkDevice /*device*/, const VkPipelineInfoKHR * /*info*/,
                                    uint32_t *count, VkPipelineExecutablePropertiesKHR *items) {
  return give({{.subgroupSize = 32}}, count, items);
}

VkResult VKAPI_CALL listFigures(VkDevice /*device*/, const VkPipelineExecutableInfoKHR * /*info*/,
                                uint32_t *count, VkPipelineExecutableStatisticKHR *items) {
  return give({{.name = "Registers",
                .format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR,
                .value = {.u64 = 24}},
               {.name = "Occupancy",
                .format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR,
                .value = {.f64 = 0.5}}},
              count, items);
}

/// What stands in for a function so that the device does or does not give figures.
PFN_vkVoidFunction withFigures(std::string_view name, PFN_vkVoidFunction function) {
  if (current->givesFigures && name == "vkEnumerateDeviceExtensionProperties")
    return hook<listExtensions>(function);
  if (!current->givesFigures.value_or(false))
    return function;
  if (name == "vkGetPhysicalDeviceFeatures2")
    return hook<getFeatures>(function);
  if (name == "vkCreateDevice")
    return hook<createDevice>(function);
  if (name == "vkCreateComputePipelines")
    return hook<createPipeline>(function);
  if (name == "vkGetPipelineExecutablePropertiesKHR")
    return hook<listExecutables>(function);
  if (name == "vkGetPipelineExecutableStatisticsKHR")
    return hook<listFigures>(function);
  return function;
}

PFN_vkVoidFunction VKAPI_CALL getDeviceFunction(VkDevice device, const char *text) {
  const InVulkan inVulkan;
  const std::string_view name = text;
  PFN_vkVoidFunction function = withFigures(name, real<getDeviceFunction>(device, text));
  function = withTwoHeaps(name, function);
  if (name == "vkCreateComputePipelines")
    function = hook<createCheckedPipeline>(function);
  if (name == "vkQueueSubmit")
    function = hook<submit>(function);
  if (name == "vkBeginCommandBuffer")
    function = hook<beginCommands>(function);
  if (name == "vkCmdDispatch")
    function = hook<dispatch>(function);
  if (current->discreteMemory && name == "vkGetBufferMemoryRequirements")
    function = hook<getRequirements>(function);
  if (current->discreteMemory && name == "vkAllocateMemory")
    function = hook<allocate>(function);
#define COUNT(entry) COUNT_IN(DeviceFunctions, entry)
  VKPACK_DEVICE_FUNCTIONS(COUNT)
#undef COUNT
  return function;
}

PFN_vkVoidFunction VKAPI_CALL getInstanceFunction(VkInstance instance, const char *text) {
  const InVulkan inVulkan;
  static const Loader loader;
  const std::string_view name = text;
  PFN_vkVoidFunction function = withFigures(name, loader.entryPoint()(instance, text));
  if (name == "vkGetDeviceProcAddr")
    return hook<getDeviceFunction>(function);
  if (current->apiVersion != 0 && name == "vkCreateInstance")
    function = hook<createInstance>(function);
  if (name == "vkGetPhysicalDeviceProperties")
    function = hook<getProperties>(function);
  if (current->pose && name == "vkGetPhysicalDeviceProperties2")
    function = hook<getPosedProperties>(function);
  function = withTwoHeaps(name, function);
  if (current->discreteMemory && name == "vkGetPhysicalDeviceMemoryProperties")
    function = hook<getMemory>(function);
#define COUNT(entry) COUNT_IN(InstanceFunctions, entry)
  VKPACK_INSTANCE_FUNCTIONS(COUNT)
  COUNT(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
#undef COUNT
  COUNT_IN(GlobalFunctions, vkCreateInstance)
  COUNT_IN(GlobalFunctions, vkEnumerateInstanceExtensionProperties)
  return function;
}

} // namespace

Driver::Driver() { current = this; }
Driver::~Driver() { current = nullptr; }

PFN_vkVoidFunction Driver::entryPoint() {
  return reinterpret_cast<PFN_vkVoidFunction>(getInstanceFunction);
}

std::map<std::string, int> Driver::takeCalls() {
  const std::scoped_lock lock(mutex);
  return std::exchange(calls, {});
}

size_t Driver::heapAllocations() { return allocationCount; }

void Driver::failAllocation(size_t number) {
  failingAllocation = number == 0 ? 0 : allocationCount + number;
}

VkResult Driver::findFailure(std::string_view function) {
  const std::scoped_lock lock(mutex);
  const bool waits = function == "vkWaitForFences";
  const bool usesQueue = waits || function.starts_with("vkQueue");
  if (failure == VK_ERROR_DEVICE_LOST && !failedCall.empty() && usesQueue)
    return failure;
  if ((failure == VK_TIMEOUT && !waits) || callsUntilFailure == 0)
    return VK_SUCCESS;
  if (--callsUntilFailure != 0)
    return VK_SUCCESS;
  failedCall = function;
  return failure;
}

} // namespace vkpack::test
