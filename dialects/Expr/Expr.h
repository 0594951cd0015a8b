#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <compare>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>

namespace vkmlc {

/// The longest axis. Kernels index with 32-bit integers.
inline constexpr int64_t kMaxExtent = (int64_t{1} << 31) - 1;

/// An interval with both ends included.
struct Range {
  int64_t low = 0;
  int64_t high = kMaxExtent;

  bool within(int64_t first, int64_t last) const { return low >= first && high <= last; }
  auto operator<=>(const Range &) const = default;
};

struct Atom;

/// A whole multiple of a product of atoms.
struct Term {
  int64_t coefficient;
  llvm::SmallVector<std::shared_ptr<const Atom>, 1> factors;
};

/// An integer expression, used both for sizes and for indices. It is always a constant plus sorted
/// terms, so expressions that are equal as polynomials compare equal. The ranges of its symbols
/// remove the divisions, remainders, minima and maxima that they decide.
class Expr {
public:
  Expr(int64_t constant = 0) : constant(constant) {}
  explicit Expr(Term term);

  /// A dimension of a model's inputs, or a size that a step of its run sets.
  static Expr symbol(std::string name, Range range = {});
  /// What differs between the invocations of a kernel, or between the steps of a loop.
  static Expr variable(std::string name, Range range);
  /// Where the piece of a dispatch that one launch computes lies on cut axis `position`.
  static Expr pieceStart(int64_t position, Range range);
  static Expr pieceLength(int64_t position, Range range);
  /// Coordinate `position` of the element that an index map is applied to. Prints as d0, d1, ...
  static Expr coordinate(int64_t position);

  bool isConstant() const { return terms.empty(); }
  int64_t constantPart() const { return constant; }
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  /// The atom, if the expression is nothing more.
  const Atom *asAtom() const;

  /// Bounds that hold for all values of the symbols, though not always the tightest.
  Range range() const;
  /// The greatest number known to divide every term; zero for a constant.
  int64_t termDivisor() const;
  /// The greatest number known to divide the value; zero for zero.
  int64_t divisor() const { return std::gcd(termDivisor(), constant); }
  /// The sum of the magnitudes of the constant and the coefficients. That of a product is at most
  /// its factors' multiplied, so callers keep it low enough for the arithmetic not to overflow.
  double norm() const;
  /// Whether it has no coordinate and no variable, and so is known before a launch.
  bool isSize() const;
  /// Whether `predicate` holds for any leaf inside.
  bool anyLeaf(llvm::function_ref<bool(const Atom &)> predicate) const;
  bool dependsOn(const Expr &leaf) const;

  /// Replaces each leaf for which `replacement` has a value.
  Expr substitute(llvm::function_ref<std::optional<Expr>(const Atom &)> replacement) const;
  Expr replace(const Expr &leaf, const Expr &value) const;
  /// Replaces d0, d1, ... with the elements of `index`.
  Expr at(llvm::ArrayRef<Expr> index) const;
  /// The value at `index`. The expression must have no symbols.
  int64_t evaluate(llvm::ArrayRef<int64_t> index) const;

  /// In the IR's syntax or, for a message, with bare names and no ranges.
  std::string str(bool isPlain = false) const;
  std::string plain() const { return str(/*isPlain=*/true); }

  friend Expr operator+(const Expr &a, const Expr &b);
  friend Expr operator*(const Expr &a, const Expr &b);
  friend Expr operator-(const Expr &a, const Expr &b) { return a + b * -1; }
  Expr &operator+=(const Expr &other) { return *this = *this + other; }
  Expr &operator*=(const Expr &other) { return *this = *this * other; }

  /// An arbitrary but reproducible order, not that of the values.
  friend std::strong_ordering operator<=>(const Expr &a, const Expr &b);
  friend bool operator==(const Expr &a, const Expr &b) { return std::is_eq(a <=> b); }

private:
  int64_t constant = 0;
  llvm::SmallVector<Term, 0> terms;
};

/// A part of an expression that is not a sum or a product.
struct Atom {
  enum class Kind : uint8_t {
    Symbol,
    PieceStart,
    PieceLength,
    Coordinate,
    Variable,
    FloorDiv,
    Mod,
    Min,
    Max
  };

  Kind kind;
  Range range;
  std::string name;
  int64_t position = 0;
  Expr lhs, rhs;

  bool isLeaf() const { return kind < Kind::FloorDiv; }
  bool isSize() const { return isLeaf() ? kind < Kind::Coordinate : lhs.isSize() && rhs.isSize(); }
  Expr toExpr() const { return Expr(Term{1, {std::make_shared<const Atom>(*this)}}); }
  auto operator<=>(const Atom &) const = default;
};

/// The divisor must be positive. Division rounds down, so a remainder is never negative.
Expr floorDiv(const Expr &a, const Expr &b);
Expr ceilDiv(const Expr &a, const Expr &b);
Expr mod(const Expr &a, const Expr &b);
Expr minimum(const Expr &a, const Expr &b);
Expr maximum(const Expr &a, const Expr &b);
inline Expr clamp(const Expr &a, const Expr &low, const Expr &high) {
  return minimum(maximum(a, low), high);
}
inline Expr magnitude(const Expr &a) { return maximum(a, a * -1); }
/// The least multiple of `step` that is at least `a`.
inline Expr roundUp(const Expr &a, int64_t step) { return ceilDiv(a, step) * step; }
/// Whether `a` is provably 0 or more. It sees further into minima and maxima than a range does.
bool isNonNegative(const Expr &a);
/// False if the ranges show that the two differ.
inline bool mayBeEqual(const Expr &a, const Expr &b) {
  const Range difference = (a - b).range();
  return difference.low <= 0 && difference.high >= 0;
}
/// Applies the operation of an atom that is not a leaf.
Expr combine(Atom::Kind kind, const Expr &a, const Expr &b);
/// Undoes the splitting of values into digits: `c*floordiv(x, c) + mod(x, c)` becomes `x`.
Expr joinDigits(Expr sum);

std::set<Expr> symbolsIn(const Expr &expr);

/// The kind's word in printed expressions; empty for a leaf that has a name.
llvm::StringRef spelling(Atom::Kind kind);

llvm::hash_code hash_value(const Expr &expr);

} // namespace vkmlc
