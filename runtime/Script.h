#pragma once

#include "runtime/Model.h"
#include "runtime/Profiler.h"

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
  Region placeholder; ///< Stands in for empty windows, which Vulkan cannot bind.
  VkBufferView status = VK_NULL_HANDLE;
};

/// A plan's commands with their descriptor sets, which can be recorded without allocating.
class Script {
public:
  /// `isSerial` puts a barrier between all dispatches.
  Script(const Model &model, const Plan &plan, const Regions &regions, bool isSerial = false);

  /// The barriers before and after it are the caller's.
  void record(const Recorder &commands, uint32_t chunk = 0, uint32_t chunkCount = 1,
              const Profiler *profiler = nullptr) const;
  [[nodiscard]] uint64_t copiedBytes() const { return copied; }

private:
  struct Launch {
    const Pipeline *pipeline;
    const char *label;
    VkDescriptorSet set;
    std::vector<uint32_t> pushed;
    std::array<uint32_t, 3> grid;
  };
  struct Copy {
    Region from, to;
    uint64_t byteCount;
  };
  struct Line {
    std::variant<Launch, Copy, Stage> command; ///< A stage is a barrier to itself.
    uint32_t item;                             ///< Of the plan's work.
    double costBefore;
  };

  [[nodiscard]] Launch bind(const Piece &piece, uint32_t dispatch, const Regions &regions) const;
  [[nodiscard]] Region locate(const Place &place, const format::Parameter &parameter,
                              const Regions &regions) const;
  void recordLaunch(const Recorder &commands, const Launch &launch) const;

  const Model &model;
  Owned<VkDescriptorPool> descriptorPool;
  std::vector<Line> lines;
  uint32_t itemCount;
  double cost = 0;
  uint64_t copied = 0;
};

} // namespace vkpack
