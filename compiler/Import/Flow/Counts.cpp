#include "compiler/Import/Flow/Counts.h"

namespace vkmlc {
namespace {

using Lengths = std::vector<std::pair<Expr, Expr>>;

/// Tries each count as zero and as more, the first one first.
bool holdsInAllCases(const Expr &holds, llvm::ArrayRef<std::pair<Expr, Expr>> counts, int &budget) {
  if (holds.range().low >= 0)
    return true;
  if (counts.empty() || --budget < 0)
    return false;
  const auto &[symbol, length] = counts.front();
  auto holdsWith = [&](const Expr &value) {
    Lengths later = counts.drop_front().vec();
    for (Expr &other : llvm::make_second_range(later))
      other = other.replace(symbol, value);
    return holdsInAllCases(holds.replace(symbol, value), later, budget);
  };
  return holdsWith(0) && (length.range().high <= 0 ||
                          holdsWith(Expr::symbol(symbol.asAtom()->name, {1, symbol.range().high})));
}

} // namespace

bool Counts::prove(const Expr &holds) const try {
  std::set<Expr> symbols = symbolsIn(holds);
  Lengths involved;
  for (const auto &[symbol, length] : llvm::reverse(lengths)) {
    if (symbols.contains(symbol)) {
      involved.insert(involved.begin(), {symbol, length});
      symbols.merge(symbolsIn(length));
    }
  }
  int budget = 512;
  return !involved.empty() && holdsInAllCases(holds, involved, budget);
} catch (const std::overflow_error &) {
  return false;
}

} // namespace vkmlc
