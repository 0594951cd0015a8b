#pragma once

#include "dialects/Expr/Expr.h"

#include <map>
#include <vector>

namespace vkmlc {

/// The values that rules leave to one symbol, exactly.
class SizeSet {
public:
  /// `first`, `first + step`, and so on up to `last`.
  struct Progression {
    int64_t first, last, step;
    int64_t count() const { return (last - first) / step + 1; }
  };

  explicit SizeSet(Range range) : parts{{range.low, range.high, 1}} {}

  /// The members at which `holds`, an expression of one symbol, is 0 or more. Each case that it
  /// looks at takes one from `effort`, and it gives up if that runs out.
  std::optional<SizeSet> where(const Expr &holds, int64_t &effort) const;

  bool empty() const { return parts.empty(); }
  bool contains(int64_t value) const { return firstFrom(value) == value; }
  /// The nearest member at or above `value`, and at or below it.
  std::optional<int64_t> firstFrom(int64_t value) const;
  std::optional<int64_t> lastUpTo(int64_t value) const;
  /// The set must not be empty.
  Range bounds() const;

  /// What tells the members from the other values of `among`, as "even" or "a multiple of 32 and at
  /// most 512". Empty if nothing does, or if there is no short way to say it.
  std::string describe(Range among) const;

private:
  SizeSet() = default;
  bool keep(const Expr &holds, const Expr &symbol, Progression part, int64_t &effort);
  std::vector<int64_t> firstMembers(int64_t from, int64_t end, size_t limit) const;
  std::optional<int64_t> findPeriod(int64_t start) const;
  std::optional<std::string> describeFrom(int64_t start, Range among) const;

  /// They are disjoint.
  std::vector<Progression> parts;
};

/// For symbols of `zero`, factors above 1 such that it is provably 0 wherever each symbol is a
/// positive multiple of its own. Other values may make it 0 too. Empty if none are found.
std::map<Expr, int64_t> findSufficientFactors(const Expr &zero);

} // namespace vkmlc
