#include "runtime/PhysicalDevice.h"

#include "runtime/DeviceProfile.h"
#include "runtime/Error.h"
#include "runtime/Work.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <span>

namespace vkpack {
namespace {

vkpack_device_kind kindOf(VkPhysicalDeviceType type) {
  switch (type) {
  case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
    return VKPACK_DEVICE_DISCRETE_GPU;
  case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    return VKPACK_DEVICE_INTEGRATED_GPU;
  case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
    return VKPACK_DEVICE_VIRTUAL_GPU;
  case VK_PHYSICAL_DEVICE_TYPE_CPU:
    return VKPACK_DEVICE_CPU;
  default:
    return VKPACK_DEVICE_OTHER;
  }
}

std::vector<MatrixSides> queryMatrices(const InstanceFunctions &vk, VkPhysicalDevice handle) {
  VkPhysicalDeviceCooperativeMatrixPropertiesKHR support{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &support};
  vk.vkGetPhysicalDeviceProperties2(handle, &properties);
  const auto list = vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR;
  if (list == nullptr ||
      (support.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0)
    return {};

  const auto products = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto *count, auto items) {
        check(list(handle, count, items), "list the device's cooperative matrices");
      },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  std::vector<MatrixSides> matrices;
  for (const VkCooperativeMatrixPropertiesKHR &each : products)
    if (each.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && each.BType == each.AType &&
        each.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && each.ResultType == each.CType &&
        each.scope == VK_SCOPE_SUBGROUP_KHR && each.saturatingAccumulation == VK_FALSE)
      matrices.push_back({.rows = each.MSize, .columns = each.NSize, .depth = each.KSize});
  return matrices;
}

/// Fills in what needs Vulkan 1.1 or later to ask for.
void queryCapabilities(const InstanceFunctions &vk, PhysicalDevice &device) {
  VkPhysicalDeviceVulkan13Properties vulkan13{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
      .pNext = device.apiVersion >= VK_API_VERSION_1_3 ? &vulkan13 : nullptr};
  VkPhysicalDeviceMaintenance3Properties maintenance3{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
      .pNext = device.apiVersion >= VK_API_VERSION_1_2 ? &driver : nullptr};
  VkPhysicalDeviceSubgroupProperties subgroup{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, .pNext = &maintenance3};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &subgroup};
  vk.vkGetPhysicalDeviceProperties2(device.handle, &properties);

  device.driver = driver.driverName;
  if (driver.driverInfo[0] != '\0')
    appendItem(device.driver, driver.driverInfo);
  device.subgroupSize = subgroup.subgroupSize;
  device.maxBufferBytes = maintenance3.maxMemoryAllocationSize;
  if (vulkan13.maxBufferSize != 0)
    device.maxBufferBytes = std::min<uint64_t>(device.maxBufferBytes, vulkan13.maxBufferSize);
  if ((vulkan13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
    device.minRequiredSubgroupSize = vulkan13.minSubgroupSize;
    device.maxRequiredSubgroupSize = vulkan13.maxSubgroupSize;
    device.maxSubgroupCount = vulkan13.maxComputeWorkgroupSubgroups;
  }
  device.hasFastDotProduct = vulkan13.integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE;

  const auto extensions = enumerate<VkExtensionProperties>([&](auto *count, auto items) {
    check(vk.vkEnumerateDeviceExtensionProperties(device.handle, nullptr, count, items),
          "list the device's extensions");
  });
  device.isPortabilitySubset = hasExtension(extensions, kPortabilitySubset);
  FeatureChain chain(device.apiVersion, featuresOfExtensions(extensions));
  vk.vkGetPhysicalDeviceFeatures2(device.handle, &chain.head);
  const bool inCompute = (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  device.features = offeredFeatures(chain, inCompute ? subgroup.supportedOperations : 0);
  if (device.features.contains("cooperativeMatrix"))
    device.matrices = queryMatrices(vk, device.handle);
}

/// Lets tests cut work up without tensors of hundreds of megabytes.
template <typename Limit>
void lowerLimit(const char *variable, Limit &limit) {
  const char *given = std::getenv(variable);
  if (given == nullptr || *given == '\0')
    return;
  const char *end = given + std::strlen(given);
  uint64_t amount = 0;
  const auto parsed = std::from_chars(given, end, amount);
  if (parsed.ec != std::errc() || parsed.ptr != end || amount == 0)
    fail(VKPACK_INVALID_ARGUMENT, "{} is \"{}\", not a positive number", variable, given);
  if (amount < limit)
    limit = static_cast<Limit>(amount);
}

bool containsInEitherCase(std::string_view text, std::string_view part) {
  const auto lower = [](unsigned char each) { return std::tolower(each); };
  return part.empty() || !std::ranges::search(text, part, {}, lower, lower).empty();
}

std::string listOf(const std::vector<PhysicalDevice> &devices) {
  std::string list;
  for (size_t i = 0; i < devices.size(); ++i)
    appendItem(list, formatted("{} \"{}\"", i, devices[i].name));
  return list;
}

} // namespace

vkpack_device_desc PhysicalDevice::describe() const {
  uint64_t memoryBytes = 0;
  for (const VkMemoryHeap &heap : std::span(memory.memoryHeaps, memory.memoryHeapCount))
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      memoryBytes = std::max<uint64_t>(memoryBytes, heap.size);
  return {.name = name.c_str(),
          .driver = driver.c_str(),
          .kind = kind,
          .api_version = apiVersion,
          .subgroup_size = subgroupSize,
          .memory_bytes = memoryBytes,
          .profile = profile.c_str()};
}

std::optional<PhysicalDevice> queryIfUsable(const InstanceFunctions &vk, VkPhysicalDevice handle,
                                            uint32_t instanceVersion,
                                            std::optional<uint32_t> family) {
  VkPhysicalDeviceProperties properties{};
  vk.vkGetPhysicalDeviceProperties(handle, &properties);
  const auto families = enumerate<VkQueueFamilyProperties>([&](auto *count, auto items) {
    vk.vkGetPhysicalDeviceQueueFamilyProperties(handle, count, items);
  });
  const auto computes = [](const VkQueueFamilyProperties &each) {
    return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  };
  const auto first = std::ranges::find_if(families, computes) - families.begin();
  const uint32_t chosen = family.value_or(static_cast<uint32_t>(first));
  const uint32_t version = std::min(properties.apiVersion, instanceVersion);
  if (version < VK_API_VERSION_1_1 || chosen >= families.size() || !computes(families[chosen]))
    return std::nullopt;

  PhysicalDevice device{.handle = handle,
                        .name = properties.deviceName,
                        .kind = kindOf(properties.deviceType),
                        .vendorId = properties.vendorID,
                        .cacheIdentity = {properties.deviceID, properties.driverVersion},
                        .apiVersion = version,
                        .limits = properties.limits,
                        .queueFamily = chosen,
                        .timestampBits = families[chosen].timestampValidBits};
  std::memcpy(&device.cacheIdentity[2], properties.pipelineCacheUUID, VK_UUID_SIZE);
  vk.vkGetPhysicalDeviceMemoryProperties(handle, &device.memory);
  queryCapabilities(vk, device);
  device.profile = writeProfile(device);
  lowerLimit("VKPACK_MAX_BINDING_BYTES", device.limits.maxStorageBufferRange);
  device.maxSubmissionWork = submissionWorkOf(device.describe());
  lowerLimit("VKPACK_MAX_SUBMISSION_WORK", device.maxSubmissionWork);
  return device;
}

std::vector<PhysicalDevice> usableDevices(const Instance &instance) {
  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : instance.physicalDevices())
    if (std::optional<PhysicalDevice> device = queryIfUsable(instance.vk(), handle))
      devices.push_back(std::move(*device));
  return devices;
}

std::vector<PhysicalDevice> rankDevices(std::vector<PhysicalDevice> devices,
                                        std::string_view name) {
  if (devices.empty())
    fail(VKPACK_NO_DEVICE, "no Vulkan driver offers a device with Vulkan 1.1 and a compute queue");
  // Among equals the loader's order holds, since users can set it.
  std::ranges::stable_sort(devices, {}, &PhysicalDevice::kind);
  const std::string all = listOf(devices);
  std::erase_if(devices,
                [&](const PhysicalDevice &each) { return !containsInEitherCase(each.name, name); });
  if (devices.empty())
    fail(VKPACK_NO_DEVICE, "no Vulkan device is named \"{}\"; the devices are {}", name, all);
  return devices;
}

PhysicalDevice chooseDevice(std::vector<PhysicalDevice> devices, std::string_view name,
                            uint32_t index) {
  std::vector<PhysicalDevice> ranked = rankDevices(std::move(devices), name);
  if (index >= ranked.size())
    fail(VKPACK_NO_DEVICE, "there is no Vulkan device {}; the devices are {}", index,
         listOf(ranked));
  return std::move(ranked[index]);
}

} // namespace vkpack
