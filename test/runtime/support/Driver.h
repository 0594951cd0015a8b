#pragma once

#include "runtime/vulkan/Vulkan.h"

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace vkpack::test {

/// Stands between the library and the real Vulkan driver, to watch its calls and to pose as devices
/// that lavapipe is not. One may exist at a time.
class Driver {
public:
  Driver();
  Driver(const Driver &) = delete;
  Driver &operator=(const Driver &) = delete;
  ~Driver();

  /// For vkpack_device_info::get_instance_proc_addr.
  static PFN_vkVoidFunction entryPoint();

  /// How often each function did its work since the last time that this was asked.
  std::map<std::string, int> takeCalls();

  /// How often this thread has used operator new, outside Vulkan's functions.
  static size_t heapAllocations();
  /// Makes the one with this number fail, counting from 1 for the next. 0 is none.
  static void failAllocation(size_t number);

  /// What a call of a function that has a result gives in place of doing its work, if anything.
  VkResult findFailure(std::string_view function);
  /// A lost device stays lost, and only waits time out.
  VkResult failure = VK_SUCCESS;
  size_t callsUntilFailure = 0;
  std::string failedCall;

  /// Signals each submission's fence without doing its work, as a GPU that was reset may.
  bool dropsWork = false;
  /// The same for only the one that has this place in `submittedGroups`.
  std::optional<size_t> droppedSubmission;
  /// The workgroups that each submission has launched.
  std::vector<uint64_t> submittedGroups;
  std::map<VkCommandBuffer, uint64_t> recordedGroups;

  /// If not zero, the version that both the instance and the device are limited to.
  uint32_t apiVersion = 0;
  /// Offers a discrete GPU's memory: local but unmappable, or mappable but not coherent.
  bool discreteMemory = false;
  /// If set, whether the device has VK_KHR_pipeline_executable_properties, with made-up figures.
  std::optional<bool> givesFigures;

  /// What the device says of itself, in place of the truth.
  struct Pose {
    uint32_t vendorId = 0;
    VkDriverId driverId{};
    const char *driverInfo = "";
    uint32_t deviceId = 0;
    VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    bool hasFastMixedDotProduct = false;
    bool takesRequiredSubgroupSize = true;
  };
  std::optional<Pose> pose;

  /// What it gives, unless that is VK_SUCCESS, is the result of creating the pipeline.
  std::function<VkResult(const VkComputePipelineCreateInfo &)> checkPipeline;

  /// The device's own memory is heap 0, and the host's heap 1.
  struct LocalHeap {
    uint64_t size;
    uint64_t budget; ///< 0 for none.
    uint64_t failsBeyond;
  };
  std::optional<LocalHeap> localHeap;
  std::array<uint64_t, 2> heapBytes{}; ///< Allocated now.
  uint64_t peakLocalBytes = 0;
  std::map<VkDeviceMemory, std::pair<size_t, uint64_t>> heapAndBytes;

  std::mutex mutex;
  std::map<std::string, int> calls;
};

} // namespace vkpack::test
