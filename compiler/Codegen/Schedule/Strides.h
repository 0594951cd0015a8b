// What schedules and alternatives know of a formula: how its accesses move along each axis.
#pragma once

#include "compiler/Lower/Formula.h"
#include "dialects/Expr/Bounds.h"

namespace vkmlc::codegen {

enum class Stride : uint8_t { Zero, One, Other };

/// Axes are numbered through the outer extents and then the inner ones. What is said of strides
/// holds for all sizes.
class Accesses {
public:
  struct Access {
    /// Of `variables`.
    Expr offset;
    const Storage *storage;
    bool isStore;
    /// Made at each step of the inner axes, and not only once for each outer element.
    bool isInLoop;
    /// Which of the heavy node's reads leads to it, or -1.
    int heavyRead;
  };

  /// One for each axis, and after them one for each pick of a gather and each inner axis of another
  /// sum.
  struct Variable {
    Expr symbol, extent;
    /// For a pick: the gather's node, and something that changes when the position picked may.
    int gather = -1;
    Expr proxy;
  };

  Accesses(const Formula &formula, const SampleSizes &sizes);

  /// How the offset moves within an aligned run of `width` steps along `axis`.
  Stride strideOf(const Access &access, int64_t axis, int64_t width) const;
  /// Whether everything behind one of the heavy node's reads stays put within such a run.
  bool isInvariant(int heavyRead, int64_t axis, int64_t width) const;
  /// Whether it does along the whole axis.
  bool isInvariant(int heavyRead, int64_t axis) const;
  /// Whether `axis` is a multiple of `step` at all sizes.
  bool isMultiple(int64_t axis, int64_t step) const {
    return mod(variables[axis].extent, step) == 0;
  }
  /// The load behind one of the heavy node's reads whose steps lie side by side, or null.
  const Access *findAlongDepth(int heavyRead) const;
  /// The bytes of the tensors behind one of the heavy node's reads, at the sample sizes.
  int64_t bytesBehind(int heavyRead) const;

  /// At the sample sizes.
  Extents outer, inner;
  std::vector<Access> all;
  std::vector<Variable> variables;
  /// As the formula's: a tile must have the whole of it.
  int64_t pairedAxis;
  /// The matmuls that each keep accumulators for the tile.
  int64_t productCount = 0;

private:
  Expr addVariable(const Expr &extent, int gather = -1, const Expr &proxy = {});
  Expr withProxies(Expr offset) const;

  SampleSizes sizes;
  /// The indices with which the heavy node reads.
  llvm::SmallVector<Index, 2> heavyIndices;
};

/// The largest divisor of `extent` that is at most `limit`.
int64_t largestDivisor(int64_t extent, int64_t limit);
/// The share of a whole number of tiles that `extent` fills.
double fillOf(int64_t extent, int64_t tile);
/// Unrolls the inner axes, from the last, up to about `budget` steps in all.
Extents chooseUnroll(const Extents &inner, int64_t budget);

} // namespace vkmlc::codegen
