#pragma once

#include "runtime/format/KnownDrivers.h"
#include "runtime/vulkan/Features.h"
#include "runtime/vulkan/FloatControls.h"
#include "runtime/vulkan/Instance.h"

#include <vkpack.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vkpack {

/// The sides of a subgroup's cooperative matmul.
struct MatrixSides {
  uint32_t rows, columns, depth;

  bool operator==(const MatrixSides &) const = default;
};

/// What a device offers, as plain data.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  std::string name;
  std::string driver;
  vkpack_device_kind kind = VKPACK_DEVICE_OTHER;
  uint32_t vendorId = 0;
  /// What a pipeline cache is valid for: the device's id, the driver's version and the cache's
  /// UUID.
  std::array<uint32_t, 2 + (VK_UUID_SIZE / 4)> cacheIdentity{};
  uint32_t apiVersion = 0;
  bool isPortabilitySubset = false;
  format::DriverIdentity identity;
  format::DriverFaults faults;
  FeatureSet features; ///< Without those that are known to be broken.
  VkPhysicalDeviceLimits limits{};
  VkPhysicalDeviceMemoryProperties memory{};
  bool hasMemoryBudget = false;
  uint64_t maxBufferBytes = 0;
  uint64_t maxSubmissionWork = UINT64_MAX; ///< See Work.h.
  uint32_t subgroupSize = 0;
  /// The sizes that its subgroups can have. Both are zero if it does not say.
  uint32_t minSubgroupSize = 0;
  uint32_t maxSubgroupSize = 0;
  bool takesRequiredSubgroupSize = false; ///< In compute pipelines.
  uint32_t maxSubgroupCount = 0;          ///< In a workgroup whose subgroup size is required.
  /// With fp16 operands and fp32 accumulators, and with int8 and int32.
  std::vector<MatrixSides> matrices, int8Matrices;
  bool hasFastDotProduct = false; ///< Of signed bytes, packed in fours.
  std::vector<FloatMode> floatModes;
  uint32_t queueFamily = 0;
  uint32_t timestampBits = 0;
  std::string profile; ///< What writeProfile() makes of the rest.

  /// Looks `identity` up among the known drivers, and drops the features that are broken there.
  void applyKnownFaults();

  [[nodiscard]] bool canRequireSubgroupSize() const {
    return takesRequiredSubgroupSize && features.contains("subgroupSizeControl");
  }
  /// Such a device, as with NVK, need not let a pipeline require the one size that it has.
  [[nodiscard]] bool hasOneSubgroupSize() const {
    return minSubgroupSize != 0 && minSubgroupSize == maxSubgroupSize;
  }

  /// Points into this object.
  [[nodiscard]] vkpack_device_desc describe() const;
  /// What a VkDevice must have enabled to run kernels that use these features.
  [[nodiscard]] std::vector<const char *> extensionsFor(const FeatureSet &used) const;
};

/// Empty unless it has Vulkan 1.1 and a compute queue, in `family` if that is given. It is used as
/// a device of at most the instance's version.
std::optional<PhysicalDevice> queryIfUsable(const InstanceFunctions &vk, VkPhysicalDevice handle,
                                            uint32_t instanceVersion = UINT32_MAX,
                                            std::optional<uint32_t> family = {});

/// The devices that have Vulkan 1.1 and a compute queue.
std::vector<PhysicalDevice> usableDevices(const Instance &instance);

/// The devices whose name contains `name` in either case, the preferred first. Never empty.
std::vector<PhysicalDevice> rankDevices(std::vector<PhysicalDevice> devices, std::string_view name);

/// The one at `index` among those that rankDevices() gives.
PhysicalDevice chooseDevice(std::vector<PhysicalDevice> devices, std::string_view name,
                            uint32_t index);

} // namespace vkpack
