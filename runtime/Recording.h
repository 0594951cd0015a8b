#pragma once

#include "runtime/Commands.h"
#include "runtime/Profiler.h"
#include "runtime/SessionMemory.h"

#include <vector>

namespace vkpack {

/// All that a run's commands depend on, beside the session's buffers.
struct RecordingKey {
  std::vector<int64_t> symbols;
  std::vector<bool> stateIsZeroed; ///< The run starts by filling the state with zeros.
  std::vector<bool> outputIsStaged;

  bool operator==(const RecordingKey &) const = default;
};

/// The commands of a whole run at one set of sizes. They are valid until a buffer is replaced.
class Recording {
public:
  /// `profiler` may be null.
  Recording(const Model &model, const SessionMemory &memory, const Sizes &sizes, const Plan &plan,
            RecordingKey key, const Profiler *profiler);

  [[nodiscard]] const RecordingKey &key() const { return recordedFor; }
  /// What the commands copy on the device in each run.
  [[nodiscard]] uint64_t copiedBytes() const { return copied; }
  /// One for each dispatch, if there is a profiler. The times are for it to fill in.
  [[nodiscard]] std::span<vkpack_profile_desc> profile() { return dispatchProfiles; }
  [[nodiscard]] std::span<const vkpack_profile_desc> profile() const { return dispatchProfiles; }

  void runAndWait() const { commands.runAndWait(); }

private:
  void recordInputs(const Sizes &sizes);
  void recordDispatches(const Plan &plan, const Profiler *profiler) const;
  void recordPiece(const Piece &piece) const;
  void recordOutputs(const Sizes &sizes);
  void recordCopy(const Buffer &from, const Buffer &to, const vkpack_tensor_desc &tensor);
  [[nodiscard]] VkDescriptorSet createSet(const Pipeline &pipeline,
                                          std::span<const VkDescriptorBufferInfo> buffers) const;

  const Model &model;
  const SessionMemory &memory;
  RecordingKey recordedFor;
  Owned<VkDescriptorPool> descriptorPool;
  Commands commands;
  uint64_t copied = 0;
  std::vector<vkpack_profile_desc> dispatchProfiles;
};

} // namespace vkpack
