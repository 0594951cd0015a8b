#include "runtime/Profiler.h"

#include "runtime/Error.h"

namespace vkpack {

void Profiler::checkSupport(const Device &device) {
  if (device.physical().timestampBits == 0)
    fail(VKPACK_UNSUPPORTED_DEVICE, "cannot profile: \"{}\" has no timestamps",
         device.physical().name);
}

Profiler::Profiler(const Device &device, const format::Variant &variant, const Plan &plan)
    : device(device), ticks(plan.work.size() + 1) {
  for (uint32_t i = 0; i < plan.work.size(); ++i) {
    const auto *dispatch = std::get_if<Plan::Dispatch>(&plan.work[i]);
    if (dispatch == nullptr || dispatch->pieces.empty())
      continue;
    const Piece &first = dispatch->pieces[0];
    rows.push_back({.item = i,
                    .dispatch = dispatch->number,
                    .desc = {.kernel = variant.kernels()->Get(first.kernel)->name()->c_str(),
                             .piece_count = dispatch->pieces.size(),
                             .grid = {first.grid[0], first.grid[1], first.grid[2]},
                             .flops = dispatch->flops}});
  }
  pool = device.create(device.vk().vkCreateQueryPool, device.vk().vkDestroyQueryPool,
                       {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                        .queryCount = static_cast<uint32_t>(ticks.size())},
                       "create a query pool");
}

void Profiler::recordStart(const Recorder &commands) const {
  device.vk().vkCmdResetQueryPool(commands.handle(), *pool, 0, static_cast<uint32_t>(ticks.size()));
  device.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *pool,
                                  0);
}

void Profiler::recordEndOf(const Recorder &commands, uint32_t item) const {
  device.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *pool,
                                  item + 1);
}

void Profiler::addTo(std::span<vkpack_profile_desc> totals) {
  check(device.vk().vkGetQueryPoolResults(
            device.handle(), *pool, 0, static_cast<uint32_t>(ticks.size()),
            ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  // A counter may have as few as 36 bits, and then wraps within an hour.
  const uint64_t mask = UINT64_MAX >> (64 - device.physical().timestampBits);
  const double period = device.physical().limits.timestampPeriod;
  for (const auto &[item, dispatch, desc] : rows) {
    vkpack_profile_desc &total = totals[dispatch];
    if (total.kernel == nullptr)
      total = desc;
    else
      total.flops += desc.flops;
    total.nanoseconds += static_cast<double>((ticks[item + 1] - ticks[item]) & mask) * period;
  }
}

} // namespace vkpack
