#include "runtime/vulkan/Work.h"

namespace vkpack {

uint64_t submissionWorkOf(const vkpack_device_desc &device) {
  // A CPU has no watchdog, but a cancelled run ends only between submissions.
  if (device.kind == VKPACK_DEVICE_CPU)
    return uint64_t{1} << 32;
  if (device.kind != VKPACK_DEVICE_DISCRETE_GPU)
    return uint64_t{1} << 33;
  // A fast card would idle at the ends of small submissions, and slow cards have little memory.
  return uint64_t{1} << (device.memory_bytes > uint64_t{5} << 30 ? 38 : 35);
}

} // namespace vkpack
