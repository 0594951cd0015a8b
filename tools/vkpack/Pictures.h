// Picture files, for the tensors that are images.
#pragma once

#include "tools/support/Npy.h"

namespace vkpack::tool {

/// A PNG or a JPEG as uint8[height, width, 4], upright.
Array decodePicture(std::span<const char> bytes);

/// `pixels` are RGBA8.
std::string encodePng(const vkpack_tensor_desc &image, const void *pixels);

} // namespace vkpack::tool
