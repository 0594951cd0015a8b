#pragma once

#include "runtime/execution/Arena.h"
#include "runtime/execution/RunStatus.h"
#include "runtime/execution/Script.h"
#include "runtime/execution/TensorBuffer.h"
#include "runtime/vulkan/Image.h"

#include <vector>

namespace vkpack {

/// All the buffers of a session. They grow, and never shrink. Images have exact sizes.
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

  /// The input and the output of a state that is updated in place are the same buffer.
  [[nodiscard]] const TensorBuffer &input(size_t index) const {
    return tensors[inputBuffers[index]];
  }
  [[nodiscard]] const TensorBuffer &output(size_t index) const { return tensors[index]; }
  [[nodiscard]] const TensorBuffer &carried(size_t index) const {
    return tensors[firstCarried + index];
  }
  /// Null if the model draws no random numbers.
  [[nodiscard]] const TensorBuffer *seed() const { return seedBuffer; }
  /// Null if it has no counts.
  [[nodiscard]] const TensorBuffer *counts() const { return countsBuffer; }
  [[nodiscard]] const RunStatus &status() const { return runStatus; }
  /// Empty for a tensor that is not an image.
  [[nodiscard]] const Image &inputImage(size_t index) const { return inputImages[index]; }
  [[nodiscard]] const Image &outputImage(size_t index) const { return outputImages[index]; }
  [[nodiscard]] Regions regions() const;

private:
  void reserve(TensorBuffer &tensor, uint64_t byteCount, uint64_t keptBytes = 0,
               uint64_t hopedBytes = 0);
  void fit(Image &image, const vkpack_tensor_desc &tensor, bool isOutput);

  const Model &model;
  Arena arena;
  std::vector<TensorBuffer> tensors; ///< The outputs, the inputs, and then those that are carried.
  std::vector<size_t> inputBuffers;  ///< Indices into `tensors`.
  std::vector<Image> inputImages, outputImages;
  Buffer placeholder;
  RunStatus runStatus;
  size_t firstCarried = 0;
  TensorBuffer *seedBuffer = nullptr;
  TensorBuffer *countsBuffer = nullptr;
  uint64_t replacements = 0;
  uint64_t movedBytes = 0;
};

} // namespace vkpack
