#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace vkpack {

/// Gives a kernel the execution mode SignedZeroInfNanPreserve for each of its float types whose
/// bits are among `widths`. Without it a driver may fold `x * 0` to 0, and `x != x` to false.
/// Unlike the modes for rounding and denormals, it may be set for each width independently.
void preserveSpecialFloats(std::vector<uint32_t> &spirv, std::span<const uint32_t> widths);

} // namespace vkpack
