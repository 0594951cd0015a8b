// A rule is solved by cases. On a progression whose step is a multiple of its divisors, its
// divisions vanish; on a short enough one, so do its minima and maxima. Its range then decides it.

#include "dialects/Expr/SizeSet.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <stdexcept>

namespace vkmlc {
namespace {

constexpr int64_t kMaxPeriod = 1 << 14;
/// The most numbers that a description lists.
constexpr size_t kMaxListed = 4;

int64_t leastFactor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor)
    if (number % factor == 0)
      return factor;
  return number;
}

bool dividesByConstant(const Atom &atom) {
  return (atom.kind == Atom::Kind::FloorDiv || atom.kind == Atom::Kind::Mod) &&
         atom.rhs.isConstant() && atom.rhs.constantPart() > 0 &&
         atom.rhs.constantPart() <= kMaxPeriod;
}

bool isPolynomial(const Expr &expr) {
  return llvm::all_of(expr.getTerms(), [](const Term &term) {
    return llvm::all_of(term.factors, [](const auto &atom) { return atom->isLeaf(); });
  });
}

/// A prime by whose residues to split the symbol so that a division gets simpler, or 1.
int64_t findModulus(const Expr &expr) {
  for (const Term &term : expr.getTerms()) {
    for (const auto &atom : term.factors) {
      if (atom->isLeaf())
        continue;
      const int64_t divisor = atom->rhs.constantPart();
      const int64_t prime = dividesByConstant(*atom) && isPolynomial(atom->lhs)
                                ? leastFactor(divisor / std::gcd(divisor, atom->lhs.termDivisor()))
                                : std::max(findModulus(atom->lhs), findModulus(atom->rhs));
      if (prime > 1)
        return prime;
    }
  }
  return 1;
}

/// A step of `symbol` that all constant divisors above it divide, or something over `kMaxPeriod`.
int64_t periodOf(const Expr &expr, const Expr &symbol) {
  int64_t period = 1;
  for (const Term &term : expr.getTerms()) {
    for (const auto &atom : term.factors) {
      if (atom->isLeaf())
        continue;
      int64_t own = std::lcm(periodOf(atom->lhs, symbol), periodOf(atom->rhs, symbol));
      if (dividesByConstant(*atom) && atom->lhs.dependsOn(symbol))
        own *= atom->rhs.constantPart();
      period = std::lcm(period, own);
      if (period > kMaxPeriod)
        return kMaxPeriod + 1;
    }
  }
  return period;
}

bool vanishesAtMultiples(const Expr &zero, const std::map<Expr, int64_t> &factors) try {
  return zero.substitute([&](const Atom &symbol) -> std::optional<Expr> {
    return Expr::symbol(symbol.name, {1, kMaxExtent}) * factors.at(symbol.toExpr());
  }) == 0;
} catch (const std::overflow_error &) {
  return false;
}

/// As "1, 4 or 9".
std::string listed(llvm::ArrayRef<int64_t> values) {
  std::string text;
  for (auto [position, value] : llvm::enumerate(values))
    text += (position == 0                  ? ""
             : position + 1 < values.size() ? ", "
                                            : " or ") +
            llvm::itostr(value);
  return text;
}

/// `residues` are sorted, and at least one is missing.
std::optional<std::string> describeResidues(llvm::ArrayRef<int64_t> residues, int64_t period) {
  if (period == 2)
    return residues[0] == 0 ? "even" : "odd";
  std::string multiple = llvm::formatv("a multiple of {0}", period);
  const int64_t others = std::ssize(residues) - 1;
  if (residues[0] == 0 && others == 0)
    return multiple;
  if (residues[0] == 0 && (residues.back() == others || residues[1] == period - others))
    return llvm::formatv("{0}, or {1}{2} {3}", multiple, others > 1 ? "up to " : "", others,
                         residues.back() == others ? "more" : "less");
  if (others > 1 && residues.back() - residues[0] == others)
    return llvm::formatv("{0} to {1} more than {2}", residues[0], residues.back(), multiple);
  if (residues.size() <= kMaxListed)
    return listed(residues) + " more than " + multiple;
  return std::nullopt;
}

} // namespace

bool SizeSet::keep(const Expr &holds, const Expr &symbol, Progression part, int64_t &effort) {
  if (--effort < 0)
    return false;
  const auto [first, last, step] = part;
  const Expr value = holds.replace(symbol, Expr::symbol("k", {0, part.count() - 1}) * step + first);
  if (isNonNegative(value)) {
    if (!parts.empty() && parts.back().step == step && parts.back().last + step == first)
      parts.back().last = last;
    else
      parts.push_back(part);
    return true;
  }
  if (isNonNegative(-1 - value))
    return true;
  if (first == last)
    return false;
  if (const int64_t modulus = findModulus(value); modulus > 1) {
    const int64_t wider = step * modulus;
    for (int64_t start = first; start < first + wider && start <= last; start += step)
      if (!keep(holds, symbol, {start, last - (last - start) % wider, wider}, effort))
        return false;
    return true;
  }
  const int64_t middle = first + part.count() / 2 * step;
  return keep(holds, symbol, {first, middle - step, step}, effort) &&
         keep(holds, symbol, {middle, last, step}, effort);
}

std::optional<SizeSet> SizeSet::where(const Expr &holds, int64_t &effort) const try {
  const Expr symbol = *symbolsIn(holds).begin();
  SizeSet kept;
  for (const Progression &part : parts)
    if (!kept.keep(holds, symbol, part, effort))
      return std::nullopt;
  return kept;
} catch (const std::overflow_error &) {
  return std::nullopt;
}

std::optional<int64_t> SizeSet::firstFrom(int64_t value) const {
  std::optional<int64_t> found;
  for (const auto &[first, last, step] : parts)
    if (value <= last)
      found = std::min(found.value_or(last), last - (last - std::max(value, first)) / step * step);
  return found;
}

std::optional<int64_t> SizeSet::lastUpTo(int64_t value) const {
  std::optional<int64_t> found;
  for (const auto &[first, last, step] : parts)
    if (value >= first)
      found =
          std::max(found.value_or(first), first + (std::min(value, last) - first) / step * step);
  return found;
}

Range SizeSet::bounds() const {
  return {std::ranges::min(parts, {}, &Progression::first).first,
          std::ranges::max(parts, {}, &Progression::last).last};
}

std::vector<int64_t> SizeSet::firstMembers(int64_t from, int64_t end, size_t limit) const {
  std::vector<int64_t> members;
  for (auto next = firstFrom(from); next && *next < end && members.size() < limit;
       next = firstFrom(*next + 1))
    members.push_back(*next);
  return members;
}

/// The least shift that keeps each value from `start` to the last member in or out of the set.
std::optional<int64_t> SizeSet::findPeriod(int64_t start) const {
  constexpr int64_t kMaxWork = 1 << 22;
  int64_t common = 1;
  for (const Progression &part : parts)
    if (common = std::lcm(common, part.step); common > kMaxPeriod)
      return std::nullopt;
  if (common * std::ssize(parts) * std::ssize(parts) > kMaxWork)
    return std::nullopt;
  const int64_t end = bounds().high + 1;
  // Between the ends of the parts, membership repeats after `common`, so that many values prove it.
  auto repeats = [&](int64_t period) {
    auto agreesFrom = [&](int64_t edge) {
      const int64_t from = std::max(edge, start);
      for (int64_t value = from; value < std::min(from + common, end - period); ++value)
        if (contains(value) != contains(value + period))
          return false;
      return true;
    };
    return llvm::all_of(parts, [&](const Progression &part) {
      return agreesFrom(part.first) && agreesFrom(part.first - period) &&
             agreesFrom(part.last + 1) && agreesFrom(part.last + 1 - period);
    });
  };
  for (int64_t period = 1; period <= common && start + period < end; ++period)
    if (common % period == 0 && repeats(period))
      return period;
  return std::nullopt;
}

std::optional<std::string> SizeSet::describeFrom(int64_t start, Range among) const {
  const std::optional<int64_t> period = findPeriod(start);
  if (!period)
    return std::nullopt;
  std::vector<int64_t> residues = firstMembers(start, start + *period, SIZE_MAX);
  for (int64_t &residue : residues)
    residue = llvm::mod(residue, *period);
  llvm::sort(residues);
  llvm::SmallVector<std::string> clauses;
  if (*period > 1) {
    const std::optional<std::string> pattern = describeResidues(residues, *period);
    if (!pattern)
      return std::nullopt;
    clauses.push_back(*pattern);
  }
  // A bound is worth saying only if the pattern alone would let a value through.
  auto letsThrough = [&](int64_t low, int64_t high) {
    return llvm::any_of(residues, [&](int64_t residue) {
      for (int64_t value = low + llvm::mod(residue - low, *period); value <= high; value += *period)
        if (!contains(value))
          return true;
      return false;
    });
  };
  if (letsThrough(among.low, start - 1))
    clauses.push_back(llvm::formatv("at least {0}", start));
  if (const int64_t last = bounds().high; letsThrough(last + 1, among.high))
    clauses.push_back(llvm::formatv("at most {0}", last));
  return llvm::join(clauses, " and ");
}

std::string SizeSet::describe(Range among) const {
  const std::vector<int64_t> first = firstMembers(INT32_MIN, INT64_MAX, kMaxListed + 1);
  if (first.empty())
    return {};
  if (std::optional<std::string> text = describeFrom(first[0], among))
    return *text;
  if (first.size() <= kMaxListed)
    return listed(first);
  // A few small values may work by accident, as 1 does where it broadcasts.
  for (size_t count = 1; count < kMaxListed; ++count)
    if (const std::optional<std::string> text = describeFrom(first[count], among))
      return *text + ", or " + listed(llvm::ArrayRef(first).take_front(count));
  return {};
}

std::map<Expr, int64_t> findSufficientFactors(const Expr &zero) {
  std::map<Expr, int64_t> factors;
  for (const Expr &symbol : symbolsIn(zero))
    if (factors[symbol] = periodOf(zero, symbol); factors[symbol] > kMaxPeriod)
      return {};
  if (!vanishesAtMultiples(zero, factors))
    return {};
  for (int64_t &factor : llvm::make_second_range(factors)) {
    for (int64_t untried = factor; untried > 1;) {
      const int64_t prime = leastFactor(untried);
      untried /= prime;
      factor /= prime;
      if (!vanishesAtMultiples(zero, factors))
        factor *= prime;
    }
  }
  std::erase_if(factors, [](const auto &entry) { return entry.second == 1; });
  return factors;
}

} // namespace vkmlc
