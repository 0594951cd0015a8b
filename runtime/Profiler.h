#pragma once

#include "runtime/Commands.h"
#include "runtime/Plan.h"

#include <span>
#include <vector>

namespace vkpack {

/// Times the work of a plan, with a timestamp ahead of the first item and one after each.
class Profiler {
public:
  /// Fails if the device has no timestamps.
  static void checkSupport(const Device &device);

  Profiler(const Device &device, const format::Variant &variant, const Plan &plan);

  void recordStart(const Recorder &commands) const;
  void recordEndOf(const Recorder &commands, uint32_t item) const;

  /// Adds the submission that has just finished to the totals of the variant's dispatches.
  void addTo(std::span<vkpack_profile_desc> totals);

private:
  /// A dispatch that has something to do.
  struct Row {
    uint32_t item;
    uint32_t dispatch;
    vkpack_profile_desc desc;
  };

  const Device &device;
  Owned<VkQueryPool> pool;
  std::vector<uint64_t> ticks;
  std::vector<Row> rows;
};

} // namespace vkpack
