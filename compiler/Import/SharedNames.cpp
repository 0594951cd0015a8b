#include "compiler/Import/SharedNames.h"

#include "llvm/Support/FormatVariadic.h"

namespace vkmlc {

/// Further uses share the last symbol, since broadcasts of many would make long formulas.
constexpr size_t kMaxSymbolsOfName = 8;

void SharedNames::split(Signature &signature) {
  std::map<Expr, Shape> uses;
  for (auto [position, input] : llvm::enumerate(signature.inputs)) {
    for (auto [axis, size] : llvm::enumerate(input.shape)) {
      if (!size.asAtom() || !size.asAtom()->isLeaf())
        continue;
      Shape &own = uses[size];
      if (own.empty()) {
        own.push_back(size);
        continue;
      }
      if (own.size() < kMaxSymbolsOfName)
        own.push_back(Expr::symbol(llvm::formatv("{0}[{1}]", input.name, axis), size.range()));
      originals.emplace(own.back(), size);
      size = symbols[{position, axis}] = own.back();
    }
  }
}

Expr SharedNames::rootOf(Expr symbol) const {
  while (parents.contains(symbol))
    symbol = parents.at(symbol);
  return symbol;
}

void SharedNames::join(llvm::ArrayRef<nn::SizeRule> rules) {
  auto originalOf = [&](const Expr &symbol) {
    return originals.contains(symbol) ? originals.at(symbol) : symbol;
  };
  auto joinAlike = [&](const std::set<Expr> &all) {
    std::map<Expr, Expr> firsts;
    for (const Expr &symbol : all) {
      Expr kept = rootOf(firsts.try_emplace(originalOf(symbol), symbol).first->second);
      Expr other = rootOf(symbol);
      if (!originals.contains(other))
        std::swap(kept, other);
      if (kept != other)
        parents[other] = kept;
    }
  };
  // The symbols of the rules that are one rule where each name is one size.
  std::map<Expr, std::set<Expr>> alike;
  for (const nn::SizeRule &rule : rules) {
    std::set<Expr> own = symbolsIn(rule.holds);
    if (own.size() < 2)
      continue;
    Expr holds = rule.holds;
    for (const Expr &symbol : own)
      holds = holds.replace(symbol, originalOf(symbol));
    if (rule.isEquality ? holds == 0 : holds.range().low >= 0)
      joinAlike(own);
    else if (symbolsIn(holds).size() == own.size())
      alike[holds].merge(own);
  }
  for (const std::set<Expr> &all : llvm::make_second_range(alike))
    joinAlike(all);
}

void SharedNames::apply(Signature &signature) const {
  for (const auto &[place, symbol] : symbols)
    signature.inputs[place.first].shape[place.second] = rootOf(symbol);
}

} // namespace vkmlc
