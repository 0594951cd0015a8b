// Division, remainder, minimum and maximum: each makes an atom only of what it cannot resolve.

#include "dialects/Expr/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

namespace vkmlc {
namespace {

using Kind = Atom::Kind;
using llvm::divideFloorSigned;

/// The range of a division by zero or less, which no size lies in.
constexpr Range kNoValue{-kMaxExtent, -kMaxExtent};

Expr makeAtom(Kind kind, Range range, const Expr &lhs, const Expr &rhs) {
  return Atom{.kind = kind, .range = range, .lhs = lhs, .rhs = rhs}.toExpr();
}

/// The term's one factor, if that is of `kind` with a constant on its right.
const Atom *byConstant(const Term &term, Kind kind) {
  const Atom &atom = *term.factors[0];
  return term.factors.size() == 1 && atom.kind == kind && atom.rhs.isConstant() ? &atom : nullptr;
}

/// `divisor * quotient + rest`.
struct Split {
  Expr quotient, rest;
};

std::optional<Term> divideExactly(Term term, const Term &divisor) {
  if (term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const auto &factor : divisor.factors) {
    auto *found = llvm::find_if(term.factors, [&](const auto &own) { return *own == *factor; });
    if (found == term.factors.end())
      return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

/// Takes out of `value` each multiple of the sum `divisor` that stands there with all its terms.
Split splitMultiplesOfSum(const Expr &value, const Expr &divisor) {
  auto countParts = [](const Expr &sum) {
    return sum.getTerms().size() + (sum.constantPart() != 0);
  };
  const Term &leading = *llvm::max_element(
      divisor.getTerms(), [](auto &a, auto &b) { return a.factors.size() < b.factors.size(); });
  for (const Term &term : value.getTerms()) {
    const std::optional<Term> quotient = divideExactly(term, leading);
    const Expr rest = quotient ? value - Expr(*quotient) * divisor : value;
    if (countParts(rest) >= countParts(value))
      continue;
    Split split = splitMultiplesOfSum(rest, divisor);
    if (split.rest != 0 && countParts(rest) + countParts(divisor) > countParts(value))
      break;
    split.quotient += Expr(*quotient);
    return split;
  }
  return {0, value};
}

/// Takes out of `value` the terms that are multiples of `divisor`.
Split splitMultiples(const Expr &value, const Expr &divisor) {
  if (value == divisor)
    return {1, 0};
  Split split{0, value.constantPart()};
  Term monomial{divisor.constantPart(), {}};
  if (divisor.isConstant())
    split = {divideFloorSigned(value.constantPart(), monomial.coefficient),
             llvm::mod(value.constantPart(), monomial.coefficient)};
  else if (divisor.constantPart() == 0 && divisor.getTerms().size() == 1)
    monomial = divisor.getTerms()[0];
  else
    return splitMultiplesOfSum(value, divisor);
  for (const Term &term : value.getTerms()) {
    if (std::optional<Term> quotient = divideExactly(term, monomial))
      split.quotient += Expr(*quotient);
    else
      split.rest += Expr(term);
  }
  return split;
}

/// Finds a factor `base` of `divisor` with `value = base * high + low` and `0 <= low < base`.
/// The low digit then takes no part in the division.
std::optional<std::pair<int64_t, Split>> splitLowDigit(const Expr &value, int64_t divisor) {
  llvm::SmallVector<int64_t> bases = {std::gcd(divisor, value.termDivisor())};
  for (const Term &term : value.getTerms())
    bases.push_back(std::gcd(divisor, term.coefficient));
  llvm::sort(bases, std::greater());
  for (const int64_t base : bases) {
    if (base == 1)
      break;
    Split split = splitMultiples(value, base);
    if (split.rest.range().within(0, base - 1))
      return std::pair(base, std::move(split));
  }
  return std::nullopt;
}

Range quotientRange(const Expr &value, int64_t divisor) {
  const Range range = value.range();
  return {divideFloorSigned(range.low, divisor), divideFloorSigned(range.high, divisor)};
}

/// `value` holds no multiple of `divisor`.
Expr divideRest(const Expr &value, int64_t divisor) {
  const Range range = quotientRange(value, divisor);
  if (range.low == range.high)
    return range.low;
  if (auto digit = splitLowDigit(value, divisor))
    return floorDiv(digit->second.quotient, divisor / digit->first);
  if (value.getTerms().size() == 1 && value.getTerms()[0].coefficient == 1) {
    const Term &term = value.getTerms()[0];
    if (const Atom *inner = term.factors[0].get();
        term.factors.size() == 1 && inner->kind == Kind::FloorDiv)
      return floorDiv(inner->lhs + inner->rhs * value.constantPart(), inner->rhs * divisor);
    const Atom *inner = byConstant(term, Kind::Mod);
    if (inner && value.constantPart() == 0 && inner->rhs.constantPart() % divisor == 0)
      return mod(floorDiv(inner->lhs, divisor), inner->rhs.constantPart() / divisor);
  }
  return makeAtom(Kind::FloorDiv, range, value, divisor);
}

/// `value` holds no multiple of `divisor`.
Expr remainderOfRest(const Expr &value, int64_t divisor) {
  const Range quotient = quotientRange(value, divisor);
  if (quotient.low == quotient.high)
    return value - quotient.low * divisor;
  if (auto digit = splitLowDigit(value, divisor))
    return mod(digit->second.quotient, divisor / digit->first) * digit->first + digit->second.rest;
  for (const Term &term : value.getTerms()) {
    const Atom *inner = byConstant(term, Kind::Mod);
    if (inner && term.coefficient * inner->rhs.constantPart() % divisor == 0)
      return mod(value - Expr(term) + inner->lhs * term.coefficient, divisor);
  }
  return makeAtom(Kind::Mod, {0, divisor - 1}, value, divisor);
}

/// `value` holds no multiple of `divisor`, which is not a constant.
Expr divideRestBySize(const Expr &value, const Expr &divisor) {
  const Range range = value.range();
  if (range.within(0, std::max<int64_t>(divisor.range().low, 1) - 1))
    return 0;
  if (auto digit = splitLowDigit(value, divisor.divisor()))
    return floorDiv(digit->second.quotient, floorDiv(divisor, digit->first));
  if (const Atom *inner = value.asAtom(); inner && inner->kind == Kind::FloorDiv)
    return floorDiv(inner->lhs, inner->rhs * divisor);
  return makeAtom(Kind::FloorDiv,
                  {std::min<int64_t>(range.low, 0), std::max<int64_t>(range.high, 0)}, value,
                  divisor);
}

Expr remainderOfRestBySize(const Expr &value, const Expr &divisor) {
  if (value.range().within(0, std::max<int64_t>(divisor.range().low, 1) - 1))
    return value;
  if (auto digit = splitLowDigit(value, divisor.divisor()))
    return mod(digit->second.quotient, floorDiv(divisor, digit->first)) * digit->first +
           digit->second.rest;
  return makeAtom(Kind::Mod, {0, divisor.range().high - 1}, value, divisor);
}

/// Tries each side of a minimum or maximum in its place, to a depth of `budget`.
bool proveNonNegative(const Expr &sum, int budget) {
  const Range range = sum.range();
  if (range.low >= 0 || range.high < 0 || budget == 0)
    return range.low >= 0;
  for (const Term &term : sum.getTerms()) {
    const Atom &atom = *term.factors[0];
    if (term.factors.size() > 1 || (atom.kind != Kind::Min && atom.kind != Kind::Max))
      continue;
    auto holdsWith = [&](const Expr &side) {
      return proveNonNegative(sum - Expr(term) + side * term.coefficient, budget - 1);
    };
    const bool isTheGreater = (atom.kind == Kind::Max) == (term.coefficient > 0);
    if (isTheGreater ? holdsWith(atom.lhs) || holdsWith(atom.rhs)
                     : holdsWith(atom.lhs) && holdsWith(atom.rhs))
      return true;
  }
  return false;
}

Expr extremum(Kind kind, const Expr &a, const Expr &b) {
  auto pick = [&](int64_t x, int64_t y) { return (kind == Kind::Min) == (x < y) ? x : y; };
  if (a.isConstant() && b.isConstant())
    return pick(a.constantPart(), b.constantPart());
  const Range difference = (a - b).range();
  if (difference.high <= 0 || difference.low >= 0)
    return (kind == Kind::Min) == (difference.high <= 0) ? a : b;
  if (a.isSize() && b.isSize())
    for (const bool isFirstLess : {true, false})
      if (isNonNegative(isFirstLess ? b - a : a - b))
        return (kind == Kind::Min) == isFirstLess ? a : b;
  const Range range{pick(a.range().low, b.range().low), pick(a.range().high, b.range().high)};
  return makeAtom(kind, range, std::max(a, b), std::min(a, b));
}

/// The distinct factors that are not leaves.
llvm::SmallVector<const Atom *> compoundFactors(const Expr &sum) {
  llvm::SmallVector<const Atom *> found;
  for (const Term &term : sum.getTerms())
    for (const auto &factor : term.factors)
      if (!factor->isLeaf() &&
          llvm::none_of(found, [&](const Atom *seen) { return *seen == *factor; }))
        found.push_back(factor.get());
  return found;
}

} // namespace

Expr floorDiv(const Expr &a, const Expr &b) {
  if (b.range().high <= 0)
    return makeAtom(Kind::FloorDiv, kNoValue, a, b);
  const auto [quotient, rest] = splitMultiples(a, b);
  if (b.isConstant())
    return quotient + divideRest(rest, b.constantPart());
  return quotient + divideRestBySize(rest, b);
}

Expr ceilDiv(const Expr &a, const Expr &b) { return floorDiv(a + b - 1, b); }

Expr mod(const Expr &a, const Expr &b) {
  if (b.range().high <= 0)
    return makeAtom(Kind::Mod, kNoValue, a, b);
  const Expr rest = splitMultiples(a, b).rest;
  if (b.isConstant())
    return remainderOfRest(rest, b.constantPart());
  return remainderOfRestBySize(rest, b);
}

Expr minimum(const Expr &a, const Expr &b) { return extremum(Kind::Min, a, b); }
Expr maximum(const Expr &a, const Expr &b) { return extremum(Kind::Max, a, b); }

bool isNonNegative(const Expr &a) { return proveNonNegative(a, /*budget=*/3); }

Expr combine(Kind kind, const Expr &a, const Expr &b) {
  if (kind == Kind::FloorDiv)
    return floorDiv(a, b);
  return kind == Kind::Mod ? mod(a, b) : extremum(kind, a, b);
}

Expr joinDigits(Expr sum) {
  const auto factors = compoundFactors(sum);
  if (factors.size() < 2)
    return sum;
  for (const Atom *digit : factors) {
    if (digit->kind != Kind::Mod)
      continue;
    const Expr remainder = digit->toExpr();
    const Expr spelledOut = digit->lhs - floorDiv(digit->lhs, digit->rhs) * digit->rhs;
    const auto [weight, rest] = splitMultiples(sum, remainder);
    Expr joined = rest + weight * spelledOut;
    if (compoundFactors(joined).size() < factors.size())
      return joinDigits(std::move(joined));
  }
  return sum;
}

} // namespace vkmlc
