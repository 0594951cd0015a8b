// Work stands for a device's time. Its unit is one float32 addition or multiplication.
#pragma once

#include <cstdint>

namespace vkpack::format {

/// For each byte that is read from the device's memory or written to it.
inline constexpr int64_t kWorkPerByte = 16;
/// A dispatch that can never be more work than this need not be divisible. It is a fraction of the
/// least that any device is given in one submission.
inline constexpr int64_t kSmallWork = int64_t{1} << 30;

} // namespace vkpack::format
