#pragma once

#include "runtime/vulkan/Vulkan.h"

#include <span>
#include <vector>

namespace vkpack {

/// An execution mode for the float type of `bitCount` bits, in kernels that have that type.
struct FloatMode {
  /// SPIR-V's numbers.
  enum Kind : uint16_t {
    KeepDenormals = 4459,
    KeepSpecials = 4461, ///< Without it a driver may fold `x * 0` to 0, and `x != x` to false.
    RoundToNearest = 4462,
  };

  Kind kind;
  uint16_t bitCount;
  /// Only in kernels that have this type too. Some devices tie one width's mode to another's.
  uint16_t besideBitCount = bitCount;

  bool operator==(const FloatMode &) const = default;
};

/// What the device can be asked for: to keep infinities, NaN and signed zeros, and for fp16 to
/// round to nearest even and to keep denormals.
std::vector<FloatMode> chooseFloatModes(const VkPhysicalDeviceFloatControlsProperties &controls);

void addFloatModes(std::vector<uint32_t> &spirv, std::span<const FloatMode> modes);

} // namespace vkpack
