#pragma once

#include "runtime/execution/Model.h"
#include "runtime/vulkan/Commands.h"

namespace vkpack {

/// The word in which kernels leave the number of the first check that a run's data fails. They
/// reach it as a texel buffer, which takes none of the four storage buffers that Vulkan promises.
/// If no kernel can fail, it has no memory and records nothing.
class RunStatus {
public:
  static constexpr uint64_t kBytes = sizeof(uint32_t);

  explicit RunStatus(const Model &model);

  explicit operator bool() const { return static_cast<bool>(word); }
  [[nodiscard]] VkBufferView view() const { return *texels; }
  [[nodiscard]] Region region() const { return word.region(); }

  /// Both are transfers, whose barriers are the caller's.
  void recordReset(const Recorder &commands) const;
  void recordReadback(const Recorder &commands) const;
  /// Throws VKPACK_BAD_DATA if the latest readback to finish found a failure.
  void check() const;

private:
  const Model &model;
  Buffer word, hostCopy;
  Owned<VkBufferView> texels;
};

/// Throws VKPACK_BAD_DATA, naming the node, unless `word` is 0.
void checkStatusWord(const format::Variant &variant, uint32_t word);

} // namespace vkpack
