#pragma once

#include <string>

namespace vkmlc {

/// The device that `vkpack` would run on here, as the text of a Vulkan Profiles JSON file.
std::string describeNativeDevice();

} // namespace vkmlc
