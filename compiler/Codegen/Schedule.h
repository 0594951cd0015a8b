#pragma once

#include "compiler/Codegen/Strides.h"
#include "compiler/Target.h"

#include <variant>

namespace vkmlc::codegen {

/// Each task keeps a tile of the outer extents in registers while it loops over the inner ones.
/// Elements of a tile that read the same element share the load, which is what makes a tile of
/// pixels by channels an efficient product.
struct RegisterTiles {
  /// The outer axis that is taken `vectorWidth` elements at a time, or -1.
  int64_t vectorAxis = -1;
  /// Cpu: the lanes of the subgroup. Gpu: neighbours that one invocation loads together.
  int64_t vectorWidth = 1;
  /// The tile's length on each outer axis; in vectors on the vector axis.
  Extents tile;
  /// The outer axes, from the slowest to the fastest among consecutive tasks.
  Extents order;
  /// The steps of each inner axis that one iteration takes.
  Extents unroll;
  /// The invocations that share a task's loop. Cpu: 1, or the lanes, along the last inner axis.
  int64_t split = 1;
  /// Gpu: whether those invocations are neighbours, or neighbours have the same share of different
  /// tasks.
  bool sharersAreAdjacent = true;
  int64_t workgroupSize = 1;
};

/// A product whose workgroups stage tiles of both operands in shared memory.
struct SharedTiles {
  /// Which of the two reads varies along the columns; the other varies along the rows.
  int columnRead = 1;
  int64_t columnAxis = 0;
  /// Taken together as one axis. The remaining axes are a batch.
  Extents rowAxes;
  int64_t rows = 64, columns = 64, depth = 16;
  /// An invocation computes this many rows of four columns.
  int64_t rowsPerInvocation = 8;

  int64_t workgroupSize() const { return rows / rowsPerInvocation * (columns / 4); }
};

/// How a formula is spread over a device: plain data, which changes no result but by rounding.
using Schedule = std::variant<RegisterTiles, SharedTiles>;

/// Each is tuned for the sizes that `accesses` was made with, and right for all.
Schedule scheduleForCpu(const Formula &formula, const Accesses &accesses);
Schedule scheduleForGpu(const Formula &formula, const Accesses &accesses, const Target &target);
RegisterTiles scheduleAttention(const Formula &formula, const Accesses &accesses,
                                const Target &target);
/// An element for each invocation, so that the work can be cut anywhere.
RegisterTiles scheduleForGpuByElement(const Accesses &accesses, const Target &target);

/// About what it takes to keep a mid-range GPU busy.
inline constexpr int64_t kEnoughInvocations = 16384;

} // namespace vkmlc::codegen
