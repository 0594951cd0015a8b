#include "runtime/execution/Profiler.h"

#include "runtime/support/Error.h"

#include <algorithm>

namespace vkpack {

void Profiler::checkSupport(const Device &device) {
  if (device.physical().timestampBits == 0)
    fail(VKPACK_UNSUPPORTED_DEVICE, "cannot profile: \"{}\" has no timestamps",
         device.physical().name);
}

Profiler::Profiler(const Device &device, const format::Variant &variant, const Plan &plan,
                   uint32_t chunkCount)
    : device(device), ticks(plan.work.size() + (size_t{2} * chunkCount)), rows(plan.work.size()) {
  for (uint32_t i = 0; i < plan.work.size(); ++i) {
    const auto *dispatch = std::get_if<Plan::Dispatch>(&plan.work[i]);
    if (dispatch == nullptr || dispatch->pieces.empty())
      continue;
    const format::Kernel &kernel = *variant.kernels()->Get(dispatch->pieces[0].kernel);
    rows[i] = {.dispatch = dispatch->number,
               .desc = {.kernel = kernel.name()->c_str(), .flops = dispatch->flops}};
  }
  pool = device.create(device.vk().vkCreateQueryPool, device.vk().vkDestroyQueryPool,
                       {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                        .queryCount = static_cast<uint32_t>(ticks.size())},
                       "create a query pool");
}

void Profiler::recordTick(const Recorder &commands, std::optional<uint32_t> owner) {
  device.vk().vkCmdWriteTimestamp(commands.handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *pool,
                                  static_cast<uint32_t>(owners.size()));
  owners.push_back(owner);
}

void Profiler::recordStart(const Recorder &commands) {
  if (owners.empty())
    device.vk().vkCmdResetQueryPool(commands.handle(), *pool, 0,
                                    static_cast<uint32_t>(ticks.size()));
  recordTick(commands, std::nullopt);
}

void Profiler::recordEndOf(const Recorder &commands, uint32_t item) { recordTick(commands, item); }

void Profiler::countLaunch(uint32_t item, const std::array<uint32_t, 3> &grid) {
  if (vkpack_profile_desc &desc = rows[item].desc; desc.piece_count++ == 0)
    std::ranges::copy(grid, desc.grid);
}

void Profiler::addTo(std::span<vkpack_profile_desc> totals) {
  check(device.vk().vkGetQueryPoolResults(
            device.handle(), *pool, 0, static_cast<uint32_t>(owners.size()),
            owners.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  // A counter may have as few as 36 bits, and then wraps within an hour.
  const uint64_t mask = UINT64_MAX >> (64 - device.physical().timestampBits);
  const double period = device.physical().limits.timestampPeriod;
  for (const auto &[dispatch, desc] : rows) {
    if (desc.kernel == nullptr)
      continue;
    vkpack_profile_desc &total = totals[dispatch];
    if (total.kernel == nullptr)
      total = desc;
    else
      total.flops += desc.flops;
  }
  for (size_t i = 0; i < owners.size(); ++i)
    if (owners[i] && rows[*owners[i]].desc.kernel != nullptr)
      totals[rows[*owners[i]].dispatch].nanoseconds +=
          static_cast<double>((ticks[i] - ticks[i - 1]) & mask) * period;
}

} // namespace vkpack
