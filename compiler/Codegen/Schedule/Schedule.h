#pragma once

#include "compiler/Codegen/Schedule/Strides.h"
#include "compiler/Target/Target.h"

#include <variant>

namespace vkmlc::codegen {

/// The invocations of a workgroup of the cpu family.
inline constexpr int64_t kLaneCount = 8;

/// An invocation keeps a tile of the outer extents in registers while it loops over the inner ones.
/// Elements of a tile that read the same element share the load, which is what makes a tile of
/// pixels by channels an efficient matmul.
struct RegisterTiles {
  /// The outer axis that is taken `vectorWidth` elements at a time, or -1.
  int64_t vectorAxis = -1;
  /// Cpu: the lanes of the subgroup. Gpu: neighbours that one invocation loads together.
  int64_t vectorWidth = 1;
  /// The tile's length on each outer axis; in vectors on the vector axis.
  Extents tile;
  /// The outer axes, from the slowest to the fastest among consecutive tiles.
  Extents order;
  /// The steps of each inner axis that one iteration takes.
  Extents unroll;
  /// The invocations that share a tile's loop. Cpu: 1, or the lanes, along the last inner axis.
  int64_t split = 1;
  /// Gpu: whether those invocations are neighbours, or neighbours have the same share of different
  /// tiles.
  bool sharersAreAdjacent = true;
  int64_t workgroupSize = 1;

  bool operator==(const RegisterTiles &) const = default;
};

/// A matmul's outer axes as those of a matrix, and the part of it that one workgroup computes.
struct MatmulTile {
  /// Which of the two reads varies along the columns; the other varies along the rows.
  int columnRead = 1;
  int64_t columnAxis = 0;
  /// Taken together as one axis. The remaining axes are a batch.
  Extents rowAxes;
  /// A stage has `depth` steps of the inner axes.
  int64_t rows = 64, columns = 64, depth = 16;
  /// Whether the next stage is loaded into registers while this one is multiplied.
  bool prefetches = false;

  bool operator==(const MatmulTile &) const = default;
};

/// A matmul whose workgroups stage tiles of both operands in shared memory.
struct SharedTiles : MatmulTile {
  /// An invocation computes so many rows of so many vectors of four columns.
  int64_t rowsPerInvocation = 8, vectorsPerInvocation = 1;
  /// The invocations that divide each stage of the same results among them.
  int64_t split = 1;
  /// Whether a word holds four steps of int8, for a dot product.
  bool packsInt8 = false;

  int64_t workgroupSize() const {
    return rows / rowsPerInvocation * (columns / 4 / vectorsPerInvocation) * split;
  }
  bool operator==(const SharedTiles &) const = default;
};

/// The same with fp16 tiles and cooperative matrices. Each side is a number of blocks.
struct MatrixTiles : MatmulTile {};

/// Attention with cooperative matrices. A workgroup has one block of queries, and all their
/// results.
struct MatrixAttention {
  int64_t queryAxis = 0, valueAxis = 0;

  bool operator==(const MatrixAttention &) const = default;
};

/// A workgroup for each image and class, whose invocations share out the boxes.
struct Suppression {
  int64_t workgroupSize = 1;

  bool operator==(const Suppression &) const = default;
};

/// How a formula is spread over a device: plain data, which changes no result but by rounding.
using Schedule =
    std::variant<RegisterTiles, SharedTiles, MatrixTiles, MatrixAttention, Suppression>;
using Schedules = std::vector<Schedule>;

/// The schedules worth measuring, with the one expected to be the fastest first. Each is tuned for
/// the sizes that `accesses` was made with, and right for all.
Schedules listSchedules(const Formula &formula, const Accesses &accesses, const Target &target);
/// Tells a schedule from every other of its formula, in tuning files too.
std::string describe(const Schedule &schedule);

/// The parts of `listSchedules`. Those for matmuls may give none.
Schedules listForCpu(const Formula &formula, const Accesses &accesses);
Schedules listForGpu(const Formula &formula, const Accesses &accesses, const Target &target);
Schedules listForGpuMatmul(const Formula &formula, const Accesses &accesses, int64_t columnAxis,
                           const Target &target);
Schedules listForAttention(const Formula &formula, const Accesses &accesses, const Target &target);

/// An element for each invocation, so that the work can be cut anywhere.
RegisterTiles scheduleForGpuByElement(const Accesses &accesses, const Target &target);

/// Schedules with their expected costs.
class Ranking {
public:
  void add(double cost, Schedule schedule) { entries.emplace_back(cost, std::move(schedule)); }
  /// The cheapest `count`, in order. Among equals the earlier comes first.
  Schedules take(size_t count) &&;

private:
  std::vector<std::pair<double, Schedule>> entries;
};

} // namespace vkmlc::codegen
