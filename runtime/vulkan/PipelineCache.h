#pragma once

#include "runtime/vulkan/Device.h"

#include <span>

namespace vkpack {

/// A VkPipelineCache, saved behind a header of our own, since drivers crash on bytes that are
/// damaged or are another's.
class PipelineCache {
public:
  /// `contents` tells this pack and variant from others. Starts empty unless `saved` is sound.
  PipelineCache(const Device &device, uint64_t contents, std::span<const std::byte> saved);

  static bool isSound(const Device &device, uint64_t contents, std::span<const std::byte> saved);

  [[nodiscard]] VkPipelineCache handle() const { return *cache; }
  [[nodiscard]] bool isRestored() const { return restored; }
  [[nodiscard]] std::vector<std::byte> save() const;
  /// Returns false, and writes nothing, if the path holds something that is not a cache.
  [[nodiscard]] bool saveTo(const char *path) const;

private:
  const Device *device;
  uint64_t contents;
  bool restored = false;
  Owned<VkPipelineCache> cache;
};

} // namespace vkpack
