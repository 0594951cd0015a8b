#pragma once

#include "runtime/execution/Pieces.h"
#include "runtime/pack/WeightBlocks.h"

#include <variant>

namespace vkpack {

/// What a variant does with no word from the host: from a step up to a readback, or to the end of
/// the run.
struct Plan {
  struct Dispatch {
    uint32_t number;
    uint64_t flops;
    std::vector<Piece> pieces;
  };
  /// Between carried buffers.
  struct Copy {
    uint32_t source;
    uint32_t target;
    uint64_t byteOffset;
    uint64_t byteCount;

    bool operator==(const Copy &) const = default;
  };
  /// Between steps. Those within a step are the dispatches' own.
  struct Barrier {};

  /// The most that any of its steps needs.
  Extents extents;
  std::vector<std::variant<Dispatch, Copy, Barrier>> work;
  /// What the host reads once the work is done. May be null.
  const format::ReadbackStep *readback = nullptr;
  /// Empty at the end of the run.
  std::optional<uint32_t> nextStep;
};

/// A session records a long loop in parts of so many steps, which bounds its commands' memory.
inline constexpr size_t kStepsInRecording = size_t{1} << 14;

/// Follows the steps from `firstStep` on, and leaves `sizes` as the last of them does.
Plan makePlan(const format::Variant &variant, Sizes &sizes, const PhysicalDevice &device,
              uint32_t firstStep = 0, size_t maxSteps = kStepsInRecording);

/// Whether the commands of `recorded` do the work of `wanted` too, once the kernels that buffer
/// their constants have been given its.
bool covers(const Plan &recorded, const Plan &wanted, const format::Variant &variant);

Plan planLoad(const Metadata &pack, const format::Variant &variant, const LoadStage &stage,
              const PhysicalDevice &device);

} // namespace vkpack
