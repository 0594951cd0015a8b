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
                                .reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT,
                                .writes = VK_ACCESS_SHADER_WRITE_BIT};
inline constexpr Stage kCopies{.bits = VK_PIPELINE_STAGE_TRANSFER_BIT,
                               .reads = VK_ACCESS_TRANSFER_READ_BIT,
                               .writes = VK_ACCESS_TRANSFER_WRITE_BIT};
inline constexpr Stage kHostReads{
    .bits = VK_PIPELINE_STAGE_HOST_BIT, .reads = VK_ACCESS_HOST_READ_BIT, .writes = 0};

/// Anyone's command buffer, while it is being recorded.
class Recorder {
public:
  Recorder(const Device &device, VkCommandBuffer buffer) : device(device), buffer(buffer) {}

  [[nodiscard]] VkCommandBuffer handle() const { return buffer; }
  [[nodiscard]] const DeviceFunctions &vk() const { return device.vk(); }

  /// Earlier work in `before` finishes, and its writes become visible, ahead of `after`.
  void barrier(Stage before, Stage after) const;
  /// Both do nothing for no bytes.
  void copy(const Region &from, const Region &to, uint64_t byteCount) const;
  void zero(const Buffer &target, uint64_t byteCount) const;

protected:
  const Device &device;
  VkCommandBuffer buffer;
};

/// A command buffer that is recorded once and run any number of times. It has a pool of its own,
/// since pools cannot be shared between threads.
class Commands : public Recorder {
public:
  /// Begins recording.
  explicit Commands(const Device &device);
  Commands(const Commands &) = delete;
  Commands &operator=(const Commands &) = delete;
  ~Commands();

  void finishRecording() const;
  void submit();
  /// False if the time runs out first.
  bool wait(uint64_t timeoutNanoseconds = UINT64_MAX);

private:
  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
  /// A wait on a lost device may succeed, so the last command sets this. A portability subset need
  /// not have events.
  Owned<VkEvent> reachedEnd;
  bool isPending = false;
};

} // namespace vkpack
