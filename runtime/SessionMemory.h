#pragma once

#include "runtime/Arena.h"
#include "runtime/Model.h"
#include "runtime/Plan.h"
#include "runtime/TensorBuffer.h"

#include <vector>

namespace vkpack {

/// All the buffers of a session. They grow, and never shrink.
class SessionMemory {
public:
  explicit SessionMemory(const Model &model);

  /// Makes room for a new value of an input or a state. The old one may be lost.
  void reserveInput(size_t index, uint64_t byteCount);
  /// Makes room for a plan. `inputHasValue` says which states have something to keep. If the plan
  /// `resumes` a run, all states and carried buffers have.
  void reservePlan(const Sizes &sizes, const Plan &plan, const std::vector<bool> &inputHasValue,
                   bool resumes);
  void writeSeed(uint64_t seed, uint64_t runCount) const;

  /// Changes whenever a buffer is replaced, which makes earlier recordings invalid.
  [[nodiscard]] uint64_t generation() const { return replacements; }
  /// The bytes of states that were moved to larger buffers since this was last asked.
  uint64_t takeMovedBytes() { return std::exchange(movedBytes, 0); }
  /// Fills in the memory that is held.
  void measure(vkpack_statistics_desc &statistics) const;

  /// The input and the output of a growing state are the same buffer.
  [[nodiscard]] const TensorBuffer &input(size_t index) const {
    return tensors[inputBuffers[index]];
  }
  [[nodiscard]] const TensorBuffer &output(size_t index) const { return tensors[index]; }
  [[nodiscard]] const TensorBuffer &carried(size_t index) const {
    return tensors[firstCarried + index];
  }
  /// Null if the model draws no random numbers.
  [[nodiscard]] const TensorBuffer *seed() const { return seedBuffer; }
  [[nodiscard]] Window window(const Place &place, format::Access access) const;

private:
  void reserve(TensorBuffer &tensor, uint64_t byteCount, uint64_t keptBytes = 0,
               uint64_t hopedBytes = 0);

  const Model &model;
  Arena arena;
  std::vector<TensorBuffer> tensors; ///< The outputs, the inputs, and then those that are carried.
  std::vector<size_t> inputBuffers;  ///< Indices into `tensors`.
  Buffer placeholder;                ///< Stands in for empty windows, which Vulkan cannot bind.
  size_t firstCarried = 0;
  TensorBuffer *seedBuffer = nullptr;
  uint64_t replacements = 0;
  uint64_t movedBytes = 0;
};

} // namespace vkpack
