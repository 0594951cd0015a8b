#include "runtime/Profiler.h"

#include "runtime/Error.h"

namespace vkpack {

Profiler::Profiler(const Device &device, uint32_t dispatchCount)
    : device(device), ticks(size_t{dispatchCount} + 1) {
  if (device.physical().timestampBits == 0)
    fail(VKPACK_UNSUPPORTED_DEVICE, "cannot profile: \"{}\" has no timestamps",
         device.physical().name);
  pool = device.create(device.vk().vkCreateQueryPool, device.vk().vkDestroyQueryPool,
                       {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                        .queryCount = dispatchCount + 1},
                       "create a query pool");
}

void Profiler::recordStart(const Commands &commands) const {
  device.vk().vkCmdResetQueryPool(commands.handle(), *pool, 0, static_cast<uint32_t>(ticks.size()));
  device.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *pool,
                                  0);
}

void Profiler::recordEndOf(const Commands &commands, uint32_t dispatch) const {
  device.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *pool,
                                  dispatch + 1);
}

void Profiler::read(std::span<vkpack_profile_desc> dispatches) {
  check(device.vk().vkGetQueryPoolResults(
            device.handle(), *pool, 0, static_cast<uint32_t>(ticks.size()),
            ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  // A counter may have as few as 36 bits, and then wraps within an hour.
  const uint64_t mask = UINT64_MAX >> (64 - device.physical().timestampBits);
  const double period = device.physical().limits.timestampPeriod;
  for (size_t i = 0; i < dispatches.size(); ++i)
    dispatches[i].nanoseconds = static_cast<double>((ticks[i + 1] - ticks[i]) & mask) * period;
}

} // namespace vkpack
