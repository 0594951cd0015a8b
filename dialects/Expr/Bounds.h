#pragma once

#include "dialects/Expr/Shape.h"

#include <map>

namespace vkmlc {

/// For each product of coordinates, variables and their functions, the size that multiplies it.
/// The key 1 has the part that is a size by itself.
using SizeWeights = std::map<Expr, Expr>;
SizeWeights splitBySizes(const Expr &expr);

/// An interval whose ends, both included, are sizes.
struct Bounds {
  Expr low, high;
};

/// Bounds that hold while each coordinate or variable stays within `boundsOfLeaf`.
Bounds boundsOf(const Expr &expr, llvm::function_ref<Bounds(const Atom &)> boundsOfLeaf);
/// Bounds that hold at every element of a tensor of `shape`, if it has any.
Bounds boundsOver(const Expr &expr, llvm::ArrayRef<Expr> shape);
/// The same function of the elements of a tensor of `shape`, without the divisions and remainders
/// that the shape decides.
Expr simplifyOver(const Expr &expr, llvm::ArrayRef<Expr> shape);

bool dependsOnAny(const Expr &expr, llvm::ArrayRef<Expr> leaves);
/// `size` itself, or the most that it can be if it depends on one of `unknown`.
inline Expr atMost(const Expr &size, llvm::ArrayRef<Expr> unknown) {
  return dependsOnAny(size, unknown) ? size.range().high : size;
}
/// The most that `size` can be, unless it grows with a symbol that has no bound.
std::optional<int64_t> findBound(const Expr &size);

/// The value as the runtime would find it, but saturated where that would overflow.
int64_t valueOf(const Expr &expr, llvm::function_ref<int64_t(const Atom &)> valueOfLeaf);

/// Values for the symbols, for choices that change only speed. Each is kept within its range.
struct SampleSizes {
  /// Odd, so that nothing seems to divide it.
  static constexpr int64_t kOrdinary = 127;

  /// Symbols that are not here are ordinary.
  std::map<std::string, int64_t> values;

  int64_t operator()(const Expr &size) const;
  Extents operator()(llvm::ArrayRef<Expr> shape) const;
  /// Replaces only the symbols.
  Expr bind(const Expr &expr) const;
  /// Gives `value` to each symbol in `size`.
  void set(const Expr &size, int64_t value);
};

} // namespace vkmlc
