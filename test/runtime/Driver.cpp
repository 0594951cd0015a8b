#include "test/runtime/Driver.h"

#include "runtime/Loader.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <string_view>

namespace {
thread_local size_t allocationCount = 0;
} // namespace

void *operator new(size_t byteCount, const std::nothrow_t & /*tag*/) noexcept {
  ++allocationCount;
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

/// Counts the calls of one entry of the function table.
template <auto Entry>
struct Counter;

template <typename Result, typename... Args, Result (VKAPI_PTR *DeviceFunctions::*Entry)(Args...)>
struct Counter<Entry> {
  static inline const char *name = nullptr;

  static Result VKAPI_CALL call(Args... args) {
    struct NotOurs {
      size_t before = allocationCount;
      ~NotOurs() { allocationCount = before; }
    } const notOurs;
    {
      const std::scoped_lock lock(current->mutex);
      ++current->calls[name];
    }
    return real<call>(args...);
  }
};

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
  properties->apiVersion = current->apiVersion;
}

/// The driver's mappable type that backs both of the discrete ones.
uint32_t backingType = 0;

void VKAPI_CALL getMemory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
  real<getMemory>(device, memory);
  backingType = 0;
  while ((memory->memoryTypes[backingType].propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) ==
         0)
    ++backingType;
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

PFN_vkVoidFunction VKAPI_CALL getDeviceFunction(VkDevice device, const char *text) {
  const std::string_view name = text;
  PFN_vkVoidFunction function = real<getDeviceFunction>(device, text);
  if (current->discreteMemory && name == "vkGetBufferMemoryRequirements")
    function = hook<getRequirements>(function);
  if (current->discreteMemory && name == "vkAllocateMemory")
    function = hook<allocate>(function);
#define COUNT(entry)                                                                               \
  if (name == #entry) {                                                                            \
    Counter<&DeviceFunctions::entry>::name = #entry;                                               \
    return hook<Counter<&DeviceFunctions::entry>::call>(function);                                 \
  }
  VKPACK_DEVICE_FUNCTIONS(COUNT)
#undef COUNT
  return function;
}

PFN_vkVoidFunction VKAPI_CALL getInstanceFunction(VkInstance instance, const char *text) {
  static const Loader loader;
  const std::string_view name = text;
  const PFN_vkVoidFunction function = loader.entryPoint()(instance, text);
  if (name == "vkGetDeviceProcAddr")
    return hook<getDeviceFunction>(function);
  if (current->apiVersion != 0 && name == "vkCreateInstance")
    return hook<createInstance>(function);
  if (current->apiVersion != 0 && name == "vkGetPhysicalDeviceProperties")
    return hook<getProperties>(function);
  if (current->discreteMemory && name == "vkGetPhysicalDeviceMemoryProperties")
    return hook<getMemory>(function);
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

} // namespace vkpack::test
