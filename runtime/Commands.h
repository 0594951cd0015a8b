#pragma once

#include "runtime/Buffer.h"
#include "runtime/Device.h"

namespace vkpack {

/// One side of a barrier.
struct Stage {
  VkPipelineStageFlags bits;
  VkAccessFlags reads;
  VkAccessFlags writes;

  constexpr Stage operator|(const Stage &other) const {
    return {
        .bits = bits | other.bits, .reads = reads | other.reads, .writes = writes | other.writes};
  }
};

inline constexpr Stage kKernels{.bits = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                .reads = VK_ACCESS_SHADER_READ_BIT,
                                .writes = VK_ACCESS_SHADER_WRITE_BIT};
inline constexpr Stage kCopies{.bits = VK_PIPELINE_STAGE_TRANSFER_BIT,
                               .reads = VK_ACCESS_TRANSFER_READ_BIT,
                               .writes = VK_ACCESS_TRANSFER_WRITE_BIT};
inline constexpr Stage kHostReads{
    .bits = VK_PIPELINE_STAGE_HOST_BIT, .reads = VK_ACCESS_HOST_READ_BIT, .writes = 0};

/// A command buffer that is recorded once and run any number of times. It has a pool of its own,
/// since pools cannot be shared between threads.
class Commands {
public:
  /// Begins recording.
  explicit Commands(const Device &device);

  [[nodiscard]] VkCommandBuffer handle() const { return buffer; }

  /// Earlier work in `before` finishes, and its writes become visible, ahead of `after`.
  void barrier(Stage before, Stage after) const;
  /// Both do nothing for no bytes.
  void copy(const Buffer &from, const Buffer &to, const VkBufferCopy &region) const;
  void zero(const Buffer &target, uint64_t byteCount) const;
  void finishRecording() const;

  void runAndWait() const;

private:
  const Device &device;
  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
  VkCommandBuffer buffer = VK_NULL_HANDLE;
};

} // namespace vkpack
