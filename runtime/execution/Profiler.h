#pragma once

#include "runtime/execution/Plan.h"
#include "runtime/vulkan/Commands.h"

#include <span>
#include <vector>

namespace vkpack {

/// Times the work of a plan, with a timestamp ahead of each chunk and one after each item in it.
/// What passes between submissions is thus no dispatch's time.
class Profiler {
public:
  /// Fails if the device has no timestamps.
  static void checkSupport(const Device &device);

  Profiler(const Device &device, const format::Variant &variant, const Plan &plan,
           uint32_t chunkCount);

  void recordStart(const Recorder &commands);
  void recordEndOf(const Recorder &commands, uint32_t item);
  void countLaunch(uint32_t item, const std::array<uint32_t, 3> &grid);

  /// Adds the recording that has just finished to the totals of the variant's dispatches.
  void addTo(std::span<vkpack_profile_desc> totals);

private:
  /// An item of the plan. It has a kernel if it is a dispatch with something to do.
  struct Row {
    uint32_t dispatch;
    vkpack_profile_desc desc;
  };

  void recordTick(const Recorder &commands, std::optional<uint32_t> owner);

  const Device &device;
  Owned<VkQueryPool> pool;
  std::vector<uint64_t> ticks;
  std::vector<Row> rows;
  /// For each timestamp that was recorded, the item whose time it ends.
  std::vector<std::optional<uint32_t>> owners;
};

} // namespace vkpack
