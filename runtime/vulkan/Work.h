// Windows resets a GPU that spends 2 s on one submission, so the work in each is bounded.
#pragma once

#include "runtime/format/Work.h"

#include <vkpack.h>

namespace vkpack {

/// What even an empty dispatch takes.
inline constexpr double kLaunchWork = 1 << 22;
/// A workgroup has one compute unit however large the device, so its bound is the same on all.
inline constexpr uint64_t kMaxWorkgroupWork = uint64_t{1} << 32;

inline constexpr uint64_t kCopyWorkPerByte = 2 * format::kWorkPerByte;
/// A copy is divided no finer.
inline constexpr uint64_t kCopyBlockBytes = uint64_t{1} << 16;

inline double workOfCopy(uint64_t byteCount) {
  return kCopyWorkPerByte * static_cast<double>(byteCount);
}

/// The most that one submission may hold. Vulkan does not tell a device's speed, so this suits the
/// slowest of its class.
uint64_t submissionWorkOf(const vkpack_device_desc &device);

} // namespace vkpack
