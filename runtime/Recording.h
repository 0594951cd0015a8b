#pragma once

#include "runtime/Commands.h"
#include "runtime/Profiler.h"
#include "runtime/SessionMemory.h"

#include <optional>
#include <vector>

namespace vkpack {

/// All that a submission's commands depend on, beside the session's buffers.
struct RecordingKey {
  std::optional<uint32_t> resumesAt; ///< A step, or nothing at the start of a run.
  std::vector<int64_t> symbols;
  std::vector<bool> stateIsZeroed; ///< The run starts by filling the state with zeros.
  std::vector<bool> outputIsStaged;

  bool operator==(const RecordingKey &) const = default;
};

/// The commands of a plan, which is usually a whole run. They are valid until a buffer is replaced.
class Recording {
public:
  /// `sizes` are as the plan leaves them.
  Recording(const Model &model, const SessionMemory &memory, const Sizes &sizes, const Plan &plan,
            RecordingKey key, bool profiles);

  [[nodiscard]] const RecordingKey &key() const { return recordedFor; }
  /// What the commands copy on the device in each run.
  [[nodiscard]] uint64_t copiedBytes() const { return copied; }
  [[nodiscard]] std::span<const int64_t> finalSymbols() const { return symbolsAfter; }
  /// These two are the plan's.
  [[nodiscard]] const format::MeasureStep *measure() const { return measureAfter; }
  [[nodiscard]] std::optional<uint32_t> nextStep() const { return stepAfter; }

  /// If it profiles, adds to the totals of the variant's dispatches.
  void runAndWait(std::span<vkpack_profile_desc> totals);

private:
  void recordInputs(const Sizes &sizes);
  void recordWork(const Plan &plan);
  void recordPiece(const Piece &piece) const;
  void recordOutputs(const Sizes &sizes);
  void recordCopy(const Buffer &from, const Buffer &to, uint64_t byteCount);
  [[nodiscard]] VkDescriptorSet createSet(const Pipeline &pipeline,
                                          std::span<const VkDescriptorBufferInfo> buffers) const;

  const Model &model;
  const SessionMemory &memory;
  RecordingKey recordedFor;
  std::vector<int64_t> symbolsAfter;
  const format::MeasureStep *measureAfter;
  std::optional<uint32_t> stepAfter;
  Owned<VkDescriptorPool> descriptorPool;
  Commands commands;
  uint64_t copied = 0;
  std::optional<Profiler> profiler;
};

} // namespace vkpack
