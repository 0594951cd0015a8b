#pragma once

#include "runtime/vulkan/Buffer.h"
#include "runtime/vulkan/Device.h"

#include <chrono>
#include <vector>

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

/// A timeout that several waits share. UINT64_MAX never ends.
class Deadline {
public:
  explicit Deadline(uint64_t timeoutNanoseconds = UINT64_MAX) : timeout(timeoutNanoseconds) {}

  [[nodiscard]] uint64_t nanosecondsLeft() const;

private:
  uint64_t timeout;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

/// Commands that are recorded once and run any number of times, as submissions of bounded work.
/// They have a pool of their own, since pools cannot be shared between threads.
class Commands : public Recorder {
public:
  /// Begins recording.
  explicit Commands(const Device &device);
  Commands(const Commands &) = delete;
  Commands &operator=(const Commands &) = delete;
  ~Commands() { abandon(); }

  /// Announces work that is about to be recorded, and begins another submission if the present one
  /// has no room for it. Barriers hold across submissions, but bound pipelines and sets do not.
  void makeRoom(double work);
  /// A copy that makes its own room, in as many submissions as it takes.
  void copyInParts(const Region &from, const Region &to, uint64_t byteCount);
  void finishRecording() const;
  [[nodiscard]] size_t submissionCount() const { return submissions.size(); }

  /// Starts a run, which keeps up to `depth` submissions in the queue while it is waited for.
  void submit(size_t depth = SIZE_MAX);
  /// False if the time runs out first. After a failure of either, nothing is left running.
  bool wait(const Deadline &deadline = Deadline());
  /// Submits no more of this run, and waits for what has been.
  void cancel();
  /// In the latest run.
  [[nodiscard]] size_t madeSubmissionCount() const { return submittedCount; }

private:
  struct Submission {
    VkCommandBuffer buffer;
    Owned<VkFence> fence;
    /// A wait on a lost device may succeed, so the last command sets this. A portability subset
    /// need not have events.
    Owned<VkEvent> reachedEnd;
  };

  [[nodiscard]] bool wasAllSubmitted() const { return submittedCount == submissions.size(); }
  void beginSubmission();
  void fillQueue();
  bool waitForNext(uint64_t timeoutNanoseconds);
  void abandon() noexcept;

  Owned<VkCommandPool> pool;
  std::vector<Submission> submissions;
  double latestWork = 0; ///< In the submission that is being recorded.
  size_t queueDepth = 0, submittedCount = 0, finishedCount = 0;
};

} // namespace vkpack
