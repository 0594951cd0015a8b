// What the schedule heuristics know of a formula: how its accesses move along each axis.
#pragma once

#include "compiler/Codegen/Formula.h"

namespace vkmlc::codegen {

enum class Stride : uint8_t { Zero, One, Other };

/// Axes are numbered through the outer extents and then the inner ones.
class Accesses {
public:
  struct Access {
    /// Of symbols, one for each axis.
    Expr offset;
    int64_t byteCount;
    bool isStore;
    /// Made at each step of the inner axes, and not only once for each outer element.
    bool isInLoop;
    /// Which of the heavy node's reads leads to it, or -1.
    int heavyRead;
  };

  explicit Accesses(const Formula &formula);

  /// How the offset moves within an aligned run of `width` steps along `axis`.
  Stride strideOf(const Access &access, int64_t axis, int64_t width) const;
  /// Whether everything behind one of the heavy node's reads stays put within such a run.
  bool isInvariant(int heavyRead, int64_t axis, int64_t width) const;
  /// The bytes of the tensors behind one of the heavy node's reads.
  int64_t bytesBehind(int heavyRead) const;

  Extents outer, inner;
  std::vector<Access> all;

private:
  Index symbols;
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
