#pragma once

#include "runtime/vulkan/PhysicalDevice.h"

namespace vkpack {

/// A Vulkan Profiles JSON file of what the device offers to packs, in ASCII.
std::string writeProfile(const PhysicalDevice &device);

} // namespace vkpack
