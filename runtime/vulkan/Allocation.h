// The choice of the memory that a buffer or an image lies in.
#pragma once

#include "runtime/vulkan/Device.h"

#include <vector>

namespace vkpack {

/// Who uses a buffer, which decides the memory that it lies in.
enum class MemoryUse : uint8_t {
  Device,         ///< Kernels alone. In the host's memory if the device's own has no room.
  Local,          ///< Kernels alone, and only if the device's own memory has room.
  DirectUpload,   ///< The host writes and kernels read. Not every device has such memory.
  DirectReadback, ///< Kernels write and the host reads. Not every device has such memory.
  StagedUpload,   ///< The host writes and the device copies.
  StagedReadback, ///< The device copies and the host reads.
};

/// The memory types among `allowedBits` that can hold `byteCount` for this use, the best first.
/// `fullHeaps` has a bit for each heap whose budget that would exceed.
std::vector<uint32_t> rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                                      uint32_t allowedBits, uint64_t byteCount, MemoryUse use,
                                      uint32_t fullHeaps = 0);

/// Memory for a buffer or an image. Empty if there is none for this use, or none left.
struct Allocation {
  struct Release {
    uint64_t byteCount;
    void operator()(std::atomic<uint64_t> *heldBytes) const { *heldBytes -= byteCount; }
  };

  Owned<VkDeviceMemory> memory;
  bool isCoherent = false;
  /// Its part of Device::heldBytes().
  std::unique_ptr<std::atomic<uint64_t>, Release> share{nullptr, Release{0}};
};
Allocation allocate(const Device &device, const VkMemoryRequirements &needs, MemoryUse use,
                    bool isAddressed = false);

} // namespace vkpack
