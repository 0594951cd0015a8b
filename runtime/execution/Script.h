#pragma once

#include "runtime/execution/Model.h"
#include "runtime/execution/Profiler.h"
#include "runtime/execution/TensorBuffer.h"

namespace vkpack {

/// Where all that a plan binds lies, but for the weights.
struct Regions {
  /// What a kernel may read through an empty binding. Readers and writers get one each, or the
  /// validation layer would see a hazard.
  static constexpr uint64_t kEmptyBytes = 256;
  static Buffer makePlaceholder(const Device &device) {
    return {device, 2 * kEmptyBytes, MemoryUse::Device, "empty tensors"};
  }

  std::vector<Region> arena, inputs, outputs, carried;
  Region placeholder; ///< Stands in for empty ranges, which Vulkan cannot bind.
  VkBufferView status = VK_NULL_HANDLE;
};

/// A plan's commands with their descriptor sets, which can be recorded without allocating.
class Script {
public:
  /// `isSerial` puts a barrier between all dispatches.
  Script(const Model &model, const Plan &plan, const Regions &regions, bool isSerial = false);

  /// With so many chunks or more, each keeps within the device's bound on a submission's work, but
  /// for a grain that is over half of it.
  [[nodiscard]] uint32_t leastChunkCount() const;
  /// Records one of `chunkCount` parts of about equal work. The barriers before the first and after
  /// the last are the caller's.
  void record(const Recorder &commands, uint32_t chunk, uint32_t chunkCount,
              Profiler *profiler = nullptr) const;
  /// Records the least number of chunks, in as many submissions as they take.
  void recordAll(Commands &commands, Profiler *profiler = nullptr) const;
  /// Gives the kernels that buffer their constants those of a plan that the script's own covers. No
  /// run of it may be under way.
  void setConstants(const Plan &plan) const;
  [[nodiscard]] uint64_t copiedBytes() const { return copied; }

private:
  struct Launch {
    const Pipeline *pipeline;
    const char *label;
    VkDescriptorSet set;
    std::vector<uint32_t> pushed;
    std::array<uint32_t, 3> grid;
    uint32_t firstGroupWord; ///< Of `pushed`, if it can be sliced.
  };
  struct Copy {
    Region from, to;
    uint64_t byteCount;
  };
  struct Line {
    std::variant<Launch, Copy, Stage> command; ///< A stage is a barrier to itself.
    uint32_t item;                             ///< Of the plan's work.
    double workBefore, work;
    /// The equal parts between which a chunk can end: workgroups, or a copy's blocks.
    uint64_t grainCount;

    [[nodiscard]] double grainWork() const { return work / static_cast<double>(grainCount); }
  };
  struct Position {
    size_t line;
    uint64_t grain;
  };

  [[nodiscard]] Launch bind(const Piece &piece, uint32_t dispatch, const Regions &regions);
  [[nodiscard]] Region locate(const Place &place, const format::Parameter &parameter,
                              const Regions &regions) const;
  [[nodiscard]] Position startOf(uint32_t chunk, uint32_t chunkCount) const;
  [[nodiscard]] double workOf(uint32_t chunk, uint32_t chunkCount) const;
  /// The grains from `first` up to `end`.
  void recordLine(const Recorder &commands, const Line &line, uint64_t first, uint64_t end,
                  Profiler *profiler) const;
  void recordLaunch(const Recorder &commands, const Launch &launch,
                    const std::array<uint32_t, 3> &grid, uint32_t firstGroup) const;

  const Model &model;
  Owned<VkDescriptorPool> descriptorPool;
  /// A range for each piece whose kernel buffers its constants, in their order.
  TensorBuffer constants;
  uint64_t boundConstantsBytes = 0;
  std::vector<Line> lines;
  double totalWork = 0;
  uint64_t copied = 0;
};

} // namespace vkpack
