#pragma once

#include "runtime/Commands.h"

#include <span>
#include <vector>

namespace vkpack {

/// Times consecutive dispatches with a timestamp ahead of the first and one after each.
class Profiler {
public:
  Profiler(const Device &device, uint32_t dispatchCount);

  void recordStart(const Commands &commands) const;
  void recordEndOf(const Commands &commands, uint32_t dispatch) const;

  /// Fills in the time of each dispatch in the run that has just finished.
  void read(std::span<vkpack_profile_desc> dispatches);

private:
  const Device &device;
  Owned<VkQueryPool> pool;
  std::vector<uint64_t> ticks;
};

} // namespace vkpack
