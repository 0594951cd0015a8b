#pragma once

#include "runtime/vulkan/Allocation.h"

#include <algorithm>
#include <cstddef>

namespace vkpack {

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
  [[nodiscard]] bool isCoherent() const { return !needsFlushing; }
  [[nodiscard]] Region region() const { return {*buffer, 0, capacity, address}; }

  /// Call after the host has written, and before it reads what the device wrote.
  void flush() const;
  void invalidate() const;

private:
  [[nodiscard]] VkMappedMemoryRange wholeRange() const;

  const Device *device = nullptr;
  Allocation allocation;
  Owned<VkBuffer> buffer;
  uint64_t capacity = 0;
  std::byte *mapped = nullptr;
  VkDeviceAddress address = 0;
  bool needsFlushing = false;
};

} // namespace vkpack
