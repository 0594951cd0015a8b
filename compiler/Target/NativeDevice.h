#pragma once

#include <memory>
#include <string>

struct vkpack_device;

namespace vkmlc {

using NativeDevice = std::unique_ptr<vkpack_device, void (*)(vkpack_device *)>;

/// The device that `vkpack` would run on here. Throws a Refusal with `wayOut` if there is none.
NativeDevice openNativeDevice(const char *wayOut);
/// That device as the text of a Vulkan Profiles JSON file.
std::string describeNativeDevice();

} // namespace vkmlc
