#pragma once

#include <vkpack.h>

#include <cstddef>

// On the device the growth axis of a KV cache, or any state that grows, is the slowest, so that a
// run only appends to it. Both functions take the state's actual shape, and two arrays of its
// byte_count. A `growthAxis` of VKPACK_NONE makes them plain copies.

namespace vkpack {

void toDeviceOrder(const vkpack_tensor_desc &state, int64_t growthAxis, const std::byte *rowMajor,
                   std::byte *onDevice);
void toRowMajor(const vkpack_tensor_desc &state, int64_t growthAxis, const std::byte *onDevice,
                std::byte *rowMajor);

} // namespace vkpack
