// How long a chip takes over a kernel. The figures rank schedules, and predict no time.
#pragma once

#include "compiler/Codegen/Schedule/TileProduct.h"
#include "compiler/Lower/Formula.h"
#include "compiler/Target/Target.h"
#include "dialects/Expr/Bounds.h"

namespace vkmlc::codegen {

/// Compilers load ahead as far as they like, so an estimate must leave so many free.
inline constexpr int64_t kSpareRegisters = 12;

/// For a tile whose loads are unrolled beside its sums. A variant for no one vendor also runs on
/// chips with 128 registers.
inline int64_t maxUnrolledAccumulators(const Target &target) {
  return std::min<int64_t>(target.chip.maxAccumulators(), target.vendorId == 0 ? 32 : 64);
}

/// What one invocation does between two waits for memory.
struct Stage {
  double instructions = 0, sharedBytes = 0, loadedBytes = 0;
  /// Held throughout.
  int64_t registers = 0;
};

/// The stage that brings in a product's tiles and multiplies them. An element takes so many
/// instructions to reach either tile, besides its vector's load and store.
Stage stageOf(const TileProduct &product, const Chip &chip, double leftWork, double rightWork);
/// The vectors of both tiles that one invocation brings in.
int64_t countFetchedVectors(const TileProduct &product);

struct Launch {
  int64_t groupCount, workgroupSize, sharedBytes, registers;
};

/// The clocks that all workgroups take over one stage each.
double clocksOf(const Stage &stage, const Launch &launch, const Chip &chip,
                bool prefetches = false);

/// What a dispatch asks of a chip, at some sizes.
struct Burden {
  enum class Bound : uint8_t { Arithmetic, Traffic, Workgroups };

  int64_t flops, byteCount, groupCount;
  Bound bound;
};

/// Each tensor counts as crossing the memory bus once.
Burden burdenOf(const Formula &formula, Arithmetic arithmetic, int64_t groupCount,
                const SampleSizes &sizes, const Chip &chip);

} // namespace vkmlc::codegen
