#pragma once

#include "runtime/vulkan/Buffer.h"

#include <functional>
#include <span>

// Copies outside a run. Each waits for the device, and holds only a small staging buffer.

namespace vkpack {

/// Fills or takes the bytes that lie at `byteOffset` in a device's buffer.
using ChunkVisitor = std::function<void(uint64_t byteOffset, std::span<std::byte> chunk)>;

/// Writes directly if the buffer is mapped.
void upload(const Device &device, const Buffer &to, uint64_t byteCount, const ChunkVisitor &fill);
void download(const Device &device, const Buffer &from, uint64_t byteCount,
              const ChunkVisitor &take);
void copyOnDevice(const Device &device, const Region &from, const Region &to, uint64_t byteCount);

} // namespace vkpack
