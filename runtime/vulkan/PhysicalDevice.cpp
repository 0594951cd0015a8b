#include "runtime/vulkan/PhysicalDevice.h"

#include "runtime/support/Error.h"
#include "runtime/vulkan/DeviceProfile.h"
#include "runtime/vulkan/Work.h"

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

template <typename Properties>
Properties query(const InstanceFunctions &vk, VkPhysicalDevice handle, VkStructureType type) {
  Properties wanted{.sType = type};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &wanted};
  vk.vkGetPhysicalDeviceProperties2(handle, &properties);
  return wanted;
}
#define QUERY(type, tag)                                                                           \
  query<VkPhysicalDevice##type>(vk, handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag)

std::vector<MatrixSides> queryMatrices(const InstanceFunctions &vk, VkPhysicalDevice handle,
                                       VkComponentTypeKHR operands, VkComponentTypeKHR sums) {
  const auto support = QUERY(CooperativeMatrixPropertiesKHR, COOPERATIVE_MATRIX_PROPERTIES_KHR);
  const auto list = vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR;
  if (list == nullptr ||
      (support.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0)
    return {};

  const auto matmuls = enumerate<VkCooperativeMatrixPropertiesKHR>(
      [&](auto *count, auto items) {
        check(list(handle, count, items), "list the device's cooperative matrices");
      },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  std::vector<MatrixSides> matrices;
  for (const VkCooperativeMatrixPropertiesKHR &each : matmuls)
    if (each.AType == operands && each.BType == each.AType && each.CType == sums &&
        each.ResultType == each.CType && each.scope == VK_SCOPE_SUBGROUP_KHR &&
        each.saturatingAccumulation == VK_FALSE)
      matrices.push_back({.rows = each.MSize, .columns = each.NSize, .depth = each.KSize});
  return matrices;
}

/// As profiles spell it. Empty for a driver that is newer than this list.
std::string nameOf(VkDriverId id) {
  constexpr const char *kFromOne[] = {"AMD_PROPRIETARY",
                                      "AMD_OPEN_SOURCE",
                                      "MESA_RADV",
                                      "NVIDIA_PROPRIETARY",
                                      "INTEL_PROPRIETARY_WINDOWS",
                                      "INTEL_OPEN_SOURCE_MESA",
                                      "IMAGINATION_PROPRIETARY",
                                      "QUALCOMM_PROPRIETARY",
                                      "ARM_PROPRIETARY",
                                      "GOOGLE_SWIFTSHADER",
                                      "GGP_PROPRIETARY",
                                      "BROADCOM_PROPRIETARY",
                                      "MESA_LLVMPIPE",
                                      "MOLTENVK",
                                      "COREAVI_PROPRIETARY",
                                      "JUICE_PROPRIETARY",
                                      "VERISILICON_PROPRIETARY",
                                      "MESA_TURNIP",
                                      "MESA_V3DV",
                                      "MESA_PANVK",
                                      "SAMSUNG_PROPRIETARY",
                                      "MESA_VENUS",
                                      "MESA_DOZEN",
                                      "MESA_NVK",
                                      "IMAGINATION_OPEN_SOURCE_MESA",
                                      "MESA_HONEYKRISP"};
  const size_t index = static_cast<size_t>(id) - 1;
  return index < std::size(kFromOne) ? formatted("VK_DRIVER_ID_{}", kFromOne[index]) : "";
}

void queryDriver(const InstanceFunctions &vk, VkPhysicalDevice handle, PhysicalDevice &device) {
  const auto driver = QUERY(DriverProperties, DRIVER_PROPERTIES);
  device.driver = driver.driverName;
  if (driver.driverInfo[0] != '\0')
    appendItem(device.driver, driver.driverInfo);
  device.identity.driverId = nameOf(driver.driverID);
  device.identity.driverInfo = driver.driverInfo;
}

/// What Vulkan 1.3 took over from the extensions of these features, under the same names.
void queryPromoted(const InstanceFunctions &vk, VkPhysicalDevice handle,
                   const FeatureSet &queriable, PhysicalDevice &device) {
  const auto takeSizes = [&](const auto &sizes) {
    device.minSubgroupSize = sizes.minSubgroupSize;
    device.maxSubgroupSize = sizes.maxSubgroupSize;
    device.maxSubgroupCount = sizes.maxComputeWorkgroupSubgroups;
    device.takesRequiredSubgroupSize =
        (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  };
  const auto takeDots = [&](const auto &dots) {
    device.hasFastDotProduct = dots.integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE;
    device.identity.hasFastMixedDotProduct =
        dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated != VK_FALSE;
  };
  const auto takeBuffers = [&](const auto &buffers) {
    if (buffers.maxBufferSize != 0)
      device.maxBufferBytes = std::min<uint64_t>(device.maxBufferBytes, buffers.maxBufferSize);
  };
  if (device.apiVersion >= VK_API_VERSION_1_3) {
    const auto all = QUERY(Vulkan13Properties, VULKAN_1_3_PROPERTIES);
    takeSizes(all);
    takeDots(all);
    takeBuffers(all);
    return;
  }
  if (queriable.contains("subgroupSizeControl"))
    takeSizes(QUERY(SubgroupSizeControlProperties, SUBGROUP_SIZE_CONTROL_PROPERTIES));
  if (queriable.contains("shaderIntegerDotProduct"))
    takeDots(QUERY(ShaderIntegerDotProductProperties, SHADER_INTEGER_DOT_PRODUCT_PROPERTIES));
  if (queriable.contains("maintenance4"))
    takeBuffers(QUERY(Maintenance4Properties, MAINTENANCE_4_PROPERTIES));
}

/// Fills in what needs Vulkan 1.1 or later to ask for.
void queryCapabilities(const InstanceFunctions &vk, PhysicalDevice &device) {
  const VkPhysicalDevice &handle = device.handle;
  const auto extensions = enumerate<VkExtensionProperties>([&](auto *count, auto items) {
    check(vk.vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items),
          "list the device's extensions");
  });
  device.isPortabilitySubset = hasExtension(extensions, kPortabilitySubset);
  device.hasMemoryBudget = hasExtension(extensions, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  const bool isVulkan12 = device.apiVersion >= VK_API_VERSION_1_2;
  if (isVulkan12 || hasExtension(extensions, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME))
    queryDriver(vk, handle, device);
  if (isVulkan12 || hasExtension(extensions, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    device.floatModes = chooseFloatModes(QUERY(FloatControlsProperties, FLOAT_CONTROLS_PROPERTIES));
  device.maxBufferBytes =
      QUERY(Maintenance3Properties, MAINTENANCE_3_PROPERTIES).maxMemoryAllocationSize;
  const FeatureSet queriable = queriableFeatures(device.apiVersion, extensions);
  queryPromoted(vk, handle, queriable, device);

  const auto subgroup = QUERY(SubgroupProperties, SUBGROUP_PROPERTIES);
  device.identity.subgroupSize = device.subgroupSize = subgroup.subgroupSize;
  FeatureChain chain(device.apiVersion, queriable, VK_FALSE);
  vk.vkGetPhysicalDeviceFeatures2(handle, &chain.head);
  const bool inCompute = (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  device.features = offeredFeatures(chain, inCompute ? subgroup.supportedOperations : 0);
  if (std::ranges::count(device.floatModes, FloatMode{FloatMode::RoundToNearest, 16}) != 0)
    device.features.emplace(kNearestFp16);
  device.identity.lacks16BitStorage = !device.features.contains("storageBuffer16BitAccess");
  device.applyKnownFaults();
  if (!device.features.contains("cooperativeMatrix"))
    return;
  device.matrices =
      queryMatrices(vk, handle, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR);
  device.int8Matrices =
      queryMatrices(vk, handle, VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR);
}
#undef QUERY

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

void PhysicalDevice::applyKnownFaults() {
  faults = format::DriverFaults(identity);
  std::erase_if(features, [&](const std::string &each) { return faults.against(each) != nullptr; });
}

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
          .profile = profile.c_str(),
          .vendor_id = vendorId,
          .device_id = identity.deviceId};
}

std::vector<const char *> PhysicalDevice::extensionsFor(const FeatureSet &used) const {
  std::vector<const char *> names = extensionsOfFeatures(apiVersion, used);
  if (apiVersion < VK_API_VERSION_1_2 && !floatModes.empty())
    names.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  if (isPortabilitySubset)
    names.push_back(kPortabilitySubset);
  return names;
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
                        .identity = {.vendorId = properties.vendorID,
                                     .deviceId = properties.deviceID,
                                     .deviceName = properties.deviceName},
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
