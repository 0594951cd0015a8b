#pragma once

#include "runtime/Device.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace vkpack {

/// Who uses a buffer, which decides the memory that it lies in.
enum class MemoryUse : uint8_t {
  Device,         ///< Kernels alone.
  DirectUpload,   ///< The host writes and kernels read. Not every device has such memory.
  DirectReadback, ///< Kernels write and the host reads. Not every device has such memory.
  StagedUpload,   ///< The host writes and the device copies.
  StagedReadback, ///< The device copies and the host reads.
};

/// The memory types among `allowedBits` that can hold `byteCount` for this use, the best first.
std::vector<uint32_t> rankMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                                      uint32_t allowedBits, uint64_t byteCount, MemoryUse use);

/// Memory for a buffer or an image. Empty if there is none for this use, or none left.
struct Allocation {
  Owned<VkDeviceMemory> memory;
  bool isCoherent = false;
};
Allocation allocate(const Device &device, const VkMemoryRequirements &needs, MemoryUse use,
                    bool isAddressed = false);

/// What kernels can be given: part of a buffer, or an image.
struct Region {
  VkBuffer buffer = VK_NULL_HANDLE;
  uint64_t byteOffset = 0;
  uint64_t byteCount = 0;
  VkDeviceAddress address = 0; ///< Of its first byte, if the device has addresses.
  VkImageView view = VK_NULL_HANDLE;
  VkImageLayout layout = VK_IMAGE_LAYOUT_GENERAL;

  /// No more than there is.
  [[nodiscard]] Region part(uint64_t start, uint64_t length) const {
    return {buffer, byteOffset + start, std::min(length, byteCount - std::min(start, byteCount)),
            address + start};
  }
};

VkDeviceAddress addressOf(const Device &device, VkBuffer buffer);

/// A VkBuffer with memory of its own, mapped if the host uses it. An empty one has neither.
class Buffer {
public:
  Buffer() = default;
  /// `purpose` names the buffer in errors, as "the weights".
  Buffer(const Device &device, uint64_t byteCount, MemoryUse use, const char *purpose,
         VkBufferUsageFlags extraUsage = 0);
  /// The same, but empty if there is no memory for this use, or none left.
  static Buffer ifAvailable(const Device &device, uint64_t byteCount, MemoryUse use,
                            const char *purpose, VkBufferUsageFlags extraUsage = 0);

  explicit operator bool() const { return static_cast<bool>(buffer); }
  [[nodiscard]] VkBuffer handle() const { return *buffer; }
  [[nodiscard]] uint64_t size() const { return capacity; }
  [[nodiscard]] std::byte *data() const { return mapped; }
  [[nodiscard]] Region region() const { return {*buffer, 0, capacity, address}; }

  /// Call after the host has written, and before it reads what the device wrote.
  void flush() const;
  void invalidate() const;

private:
  [[nodiscard]] VkMappedMemoryRange wholeRange() const;

  const Device *device = nullptr;
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  uint64_t capacity = 0;
  std::byte *mapped = nullptr;
  VkDeviceAddress address = 0;
  bool needsFlushing = false;
};

} // namespace vkpack
