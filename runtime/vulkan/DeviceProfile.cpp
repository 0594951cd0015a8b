#include "runtime/vulkan/DeviceProfile.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <map>

namespace vkpack {
namespace {

/// Keys, and their values as JSON text.
using Members = std::vector<std::pair<std::string, std::string>>;

std::string object(const Members &members) {
  std::string lines;
  for (const auto &[key, value] : members)
    appendItem(lines, formatted("\n\"{}\": {}", key, value), ",");
  std::string text = "{";
  for (const char each : lines)
    text.append(1, each).append(each == '\n' ? "  " : "");
  return text + "\n}";
}

std::string number(uint64_t value) { return std::to_string(value); }

std::string boolean(bool value) { return value ? "true" : "false"; }

/// A driver's text, without what would need escaping.
std::string quotedText(std::string value) {
  std::ranges::replace_if(
      value, [](char each) { return each < ' ' || each > '~' || each == '"' || each == '\\'; },
      '?');
  return '"' + value + '"';
}

std::string triple(const uint32_t (&sizes)[3]) {
  return formatted("[{}, {}, {}]", sizes[0], sizes[1], sizes[2]);
}

/// The schema allows few characters in a profile's name, and none of them needs escaping.
std::string identifier(std::string_view name) {
  std::string text;
  for (const char each : name) {
    if ((each >= '0' && each <= '9') || (each >= 'A' && each <= 'Z') ||
        (each >= 'a' && each <= 'z'))
      text += each;
    else if (!text.empty() && text.back() != '_')
      text += '_';
  }
  if (text.ends_with('_'))
    text.pop_back();
  return text.empty() ? "device" : text;
}

std::string extensionsOf(const PhysicalDevice &device) {
  Members extensions;
  for (const char *name : extensionsOfFeatures(device.apiVersion, device.features))
    extensions.emplace_back(name, "1");
  return object(extensions);
}

std::string featuresOf(const PhysicalDevice &device) {
  std::map<std::string_view, Members> byStructure;
  for (const std::string &name : device.features)
    if (const Feature &feature = *findFeature(name); !feature.isProperty())
      byStructure[feature.ownStructure].emplace_back(name, "true");
  Members structures;
  for (const auto &[name, members] : byStructure)
    structures.emplace_back(name, object(members));
  return object(structures);
}

std::string propertiesOf(const PhysicalDevice &device) {
  constexpr const char *kTypes[] = {"DISCRETE_GPU", "INTEGRATED_GPU", "VIRTUAL_GPU", "CPU",
                                    "OTHER"};
  const VkPhysicalDeviceLimits &limits = device.limits;
  const std::string limitsText = object(
      {{"maxComputeSharedMemorySize", number(limits.maxComputeSharedMemorySize)},
       {"maxComputeWorkGroupCount", triple(limits.maxComputeWorkGroupCount)},
       {"maxComputeWorkGroupInvocations", number(limits.maxComputeWorkGroupInvocations)},
       {"maxComputeWorkGroupSize", triple(limits.maxComputeWorkGroupSize)},
       {"maxPerStageDescriptorStorageBuffers", number(limits.maxPerStageDescriptorStorageBuffers)},
       {"maxPushConstantsSize", number(limits.maxPushConstantsSize)},
       {"maxStorageBufferRange", number(limits.maxStorageBufferRange)}});
  std::string operations;
  for (const std::string &name : device.features)
    if (const Feature &feature = *findFeature(name); !feature.subgroupBit.empty())
      appendItem(operations, formatted("\"{}\"", feature.subgroupBit));

  Members structures = {
      {"VkPhysicalDeviceProperties",
       object({{"deviceType", formatted("\"VK_PHYSICAL_DEVICE_TYPE_{}\"", kTypes[device.kind])},
               {"vendorID", number(device.vendorId)},
               {"deviceID", number(device.identity.deviceId)},
               {"deviceName", quotedText(device.name)},
               {"limits", limitsText}})},
      {"VkPhysicalDeviceSubgroupProperties",
       object({{"subgroupSize", number(device.subgroupSize)},
               {"supportedOperations", '[' + operations + ']'}})}};
  if (!device.identity.driverId.empty())
    structures.emplace_back("VkPhysicalDeviceDriverProperties",
                            object({{"driverID", quotedText(device.identity.driverId)},
                                    {"driverInfo", quotedText(device.identity.driverInfo)}}));
  if (device.maxSubgroupSize != 0)
    structures.emplace_back(
        "VkPhysicalDeviceSubgroupSizeControlProperties",
        object({{"minSubgroupSize", number(device.minSubgroupSize)},
                {"maxSubgroupSize", number(device.maxSubgroupSize)},
                {"requiredSubgroupSizeStages",
                 device.canRequireSubgroupSize() ? "[\"VK_SHADER_STAGE_COMPUTE_BIT\"]" : "[]"}}));
  if (device.features.contains("shaderIntegerDotProduct"))
    structures.emplace_back("VkPhysicalDeviceShaderIntegerDotProductProperties",
                            object({{"integerDotProduct4x8BitPackedSignedAccelerated",
                                     boolean(device.hasFastDotProduct)},
                                    {"integerDotProduct4x8BitPackedMixedSignednessAccelerated",
                                     boolean(device.identity.hasFastMixedDotProduct)}}));
  if (device.features.contains(kNearestFp16))
    structures.emplace_back("VkPhysicalDeviceFloatControlsProperties",
                            object({{std::string(kNearestFp16), "true"}}));
  return object(structures);
}

std::string listOf(const std::vector<MatrixSides> &matrices) {
  std::string list;
  for (const MatrixSides &sides : matrices)
    appendItem(list, triple({sides.rows, sides.columns, sides.depth}));
  return '[' + list + ']';
}

} // namespace

std::string writeProfile(const PhysicalDevice &device) {
  const std::string name = identifier(device.name);
  const std::string profile =
      object({{"version", "1"},
              {"api-version", formatted("\"{}.{}.{}\"", VK_API_VERSION_MAJOR(device.apiVersion),
                                        VK_API_VERSION_MINOR(device.apiVersion),
                                        VK_API_VERSION_PATCH(device.apiVersion))},
              {"label", '"' + name + '"'},
              {"description", "\"What the device offers to libvkpack\""},
              {"capabilities", "[\"device\"]"}});
  const std::string capabilities = object({{"extensions", extensionsOf(device)},
                                           {"features", featuresOf(device)},
                                           {"properties", propertiesOf(device)}});
  // The schema has no place for matrix shapes, but allows more members at the top.
  return object({{"$schema", "\"https://schema.khronos.org/vulkan/profiles-0.8-latest.json#\""},
                 {"profiles", object({{"VP_VKPACK_" + name, profile}})},
                 {"capabilities", object({{"device", capabilities}})},
                 {"float16Matrices", listOf(device.matrices)},
                 {"int8Matrices", listOf(device.int8Matrices)}});
}

} // namespace vkpack
