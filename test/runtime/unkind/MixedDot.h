#pragma once

#include <vulkan/vulkan_core.h>

namespace vkpack::unkind {

// The extension is newer than the Vulkan headers.
inline constexpr VkExtensionProperties kMixedDot = {"VK_VALVE_shader_mixed_float_dot_product", 1};

struct MixedDotFeatures {
  static constexpr auto kType = static_cast<VkStructureType>(1000673000);

  VkStructureType sType = kType;
  void *pNext = nullptr;
  VkBool32 float16AccFloat32 = VK_FALSE, float16AccFloat16 = VK_FALSE;
  VkBool32 bfloat16Acc = VK_FALSE, float8AccFloat32 = VK_FALSE;
};

} // namespace vkpack::unkind
