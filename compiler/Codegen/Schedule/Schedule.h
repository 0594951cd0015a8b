#pragma once

#include "compiler/Codegen/Schedule/Strides.h"
#include "compiler/Codegen/Schedule/TileProduct.h"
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
  /// Cpu: whether a lane's elements on the vector axis are neighbours, as a merge wants them.
  bool lanesTakeRuns = false;

  bool operator==(const RegisterTiles &) const = default;
};

/// A matmul whose workgroups stage tiles of both operands in shared memory.
struct SharedTiles {
  TileProduct product;
  /// Which of the two reads varies along the columns; the other varies along the rows.
  int columnRead = 1;
  int64_t columnAxis = 0;
  /// Taken together as one axis. The remaining axes are a batch.
  Extents rowAxes;
  /// Whether each operand's steps lie side by side in memory.
  bool leftLiesAlongDepth = true, rightLiesAlongDepth = false;
  /// Whether the next stage is loaded into registers while this one is multiplied.
  bool prefetches = false;

  int64_t vectorCount() const {
    return std::max(product.left().size() + product.right().size(), product.scratch().size());
  }
  bool operator==(const SharedTiles &) const = default;
};

/// Attention whose workgroups each have a block of queries, and stage a block of keys at a time.
struct SharedAttention {
  /// Queries by keys, and weights by values. A longer query takes several stages, and further
  /// values another workgroup.
  TileProduct scores, mix;
  int64_t queryAxis = 0, valueAxis = 0;
  /// Whether the queries are staged only once.
  bool holdsQueries = false;

  /// All else takes turns in the same vectors, from here on.
  int64_t heldVectorCount() const { return holdsQueries ? scores.left().size() : 0; }
  int64_t vectorCount() const {
    return std::max(scores.left().size() + scores.right().size(),
                    heldVectorCount() + std::max({mix.left().size() + mix.right().size(),
                                                  scores.scratch().size(), mix.scratch().size()}));
  }
  bool operator==(const SharedAttention &) const = default;
};

/// Attention whose workgroups each have one block of keys. On a GPU, an invocation has one of them.
struct BlockOfKeys {
  int64_t workgroupSize = 1;

  bool operator==(const BlockOfKeys &) const = default;
};

/// For a search that works in its result's memory. Each kind has a template of its own.
struct InPlace {
  FormulaNode::Kind kind;
  int64_t workgroupSize = 1;

  bool operator==(const InPlace &) const = default;
};

/// How a formula is spread over a device: plain data, which changes no result but by rounding.
using Schedule = std::variant<RegisterTiles, SharedTiles, SharedAttention, BlockOfKeys, InPlace>;
using Schedules = std::vector<Schedule>;

/// So many of a list are worth measuring.
inline constexpr size_t kPromisingCount = 20;

/// The schedules that fit the target, with the one expected to be the fastest first. Each is tuned
/// for the sizes that `accesses` was made with, and right for all.
Schedules listSchedules(const Formula &formula, const Accesses &accesses, const Target &target);
/// Tells a schedule from every other of its formula, in tuning files too.
std::string describe(const Schedule &schedule);
Arithmetic arithmeticOf(const Schedule &schedule);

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
  Schedules take(size_t count = SIZE_MAX) &&;

private:
  std::vector<std::pair<double, Schedule>> entries;
};

} // namespace vkmlc::codegen
