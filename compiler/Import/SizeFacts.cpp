#include "compiler/Import/SizeFacts.h"

#include "compiler/Support/Errors.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace vkmlc {
namespace {

bool isRuledOut(const Expr &holds, const Atom &symbol, Range values) try {
  return holds.replace(symbol.toExpr(), Expr::symbol(symbol.name, values)).range().high < 0;
} catch (const std::overflow_error &) {
  return false;
}

/// How many values, from one end of the symbol's range on, make `holds` negative.
int64_t countRuledOut(const Expr &holds, const Atom &symbol, bool fromBelow) {
  const auto [low, high] = symbol.range;
  int64_t count = 0;
  // Short stretches have tighter bounds than the whole, so this goes on from where it has come to.
  for (int64_t stretch = int64_t{1} << 31, steps = 0; stretch > 0 && steps < 256; ++steps) {
    const int64_t end = std::min(count + stretch, high - low + 1);
    const Range tried =
        fromBelow ? Range{low + count, low + end - 1} : Range{high - end + 1, high - count};
    if (end > count && isRuledOut(holds, symbol, tried))
      count = end;
    else
      stretch /= 2;
  }
  return count;
}

} // namespace

std::vector<nn::SizeRule> rulesForRange(const Expr &size, const std::string &name, Range range) {
  std::vector<nn::SizeRule> rules;
  if (range.low > 0)
    rules.push_back(
        {size - range.low, false, llvm::formatv("{0} must be at least {1}", name, range.low)});
  if (range.high < kMaxExtent)
    rules.push_back(
        {range.high - size, false, llvm::formatv("{0} must be at most {1}", name, range.high)});
  return rules;
}

Expr SizeFacts::apply(Expr size) const {
  for (const auto &[symbol, value] : replacements)
    size = size.replace(symbol, value);
  return size;
}

void SizeFacts::narrow(const Expr &holds, const std::string &rule) {
  const std::set<Expr> symbols = symbolsIn(holds);
  if (symbols.size() != 1)
    return;
  const Atom &symbol = *symbols.begin()->asAtom();
  const Range range{symbol.range.low + countRuledOut(holds, symbol, true),
                    symbol.range.high - countRuledOut(holds, symbol, false)};
  if (range.low > range.high)
    throw Refusal(rule + ", which no value of " + quote(symbol.name) + " allows");
  if (range == symbol.range)
    return;
  if (range.low != symbol.range.low)
    rangeRules[symbol.name][0] = rule;
  if (range.high != symbol.range.high)
    rangeRules[symbol.name][1] = rule;
  replacements.emplace_back(*symbols.begin(), Expr::symbol(symbol.name, range));
}

bool SizeFacts::eliminate(const Expr &zero, ArrayRef<Expr> symbols, ArrayRef<nn::SizeRule> rules) {
  for (const Expr &declared : llvm::reverse(symbols)) {
    const Expr symbol = apply(declared);
    const Atom *atom = symbol.asAtom();
    if (!atom || !atom->isLeaf() || !zero.dependsOn(symbol))
      continue;
    for (const Expr &value : {symbol - zero, symbol + zero}) {
      if (value.dependsOn(symbol) || value.range().low < 0)
        continue;
      // Only a symbol stretches from 1, and a size derived from others would no longer.
      auto stretches = [&](auto &rule) { return apply(rule.stretched).dependsOn(symbol); };
      if (!(value.asAtom() && value.asAtom()->isLeaf()) && llvm::any_of(rules, stretches))
        continue;
      const auto own = rangeRules.find(atom->name);
      for (nn::SizeRule &rule : rulesForRange(value, atom->name, atom->range)) {
        const bool isUpper = rule.holds == atom->range.high - value;
        if (own != rangeRules.end() && !own->second[isUpper].empty())
          rule.text = own->second[isUpper];
        inherited.push_back(rule);
      }
      replacements.emplace_back(symbol, value);
      return true;
    }
  }
  return false;
}

bool SizeFacts::learn(ArrayRef<nn::SizeRule> rules, ArrayRef<Expr> symbols) {
  const size_t before = replacements.size();
  std::set<std::pair<Expr, bool>> seen;
  auto learnFrom = [&](const nn::SizeRule &rule) {
    const Expr holds = apply(rule.holds);
    if (!seen.emplace(holds, rule.isEquality).second ||
        (rule.isEquality && symbolsIn(holds).size() > 1 && eliminate(holds, symbols, rules)))
      return;
    narrow(holds, rule.text);
    if (rule.isEquality)
      narrow(apply(holds) * -1, rule.text);
  };
  llvm::for_each(rules, learnFrom);
  llvm::for_each(std::vector(inherited), learnFrom);
  return replacements.size() > before;
}

void SizeFacts::describe(ArrayRef<nn::SizeRule> rules, Operation *function) const {
  mlir::Builder builder(function->getContext());
  SmallVector<Attribute> guards;
  std::set<Expr> seen;
  for (const nn::SizeRule &rule : llvm::concat<const nn::SizeRule>(rules, inherited)) {
    const Expr holds = rule.isEquality ? magnitude(apply(rule.holds)) * -1 : apply(rule.holds);
    if (holds.range().high < 0)
      throw Refusal(rule.text);
    if (!isNonNegative(holds) && seen.insert(holds).second)
      guards.push_back(
          nn::GuardAttr::get(builder.getContext(), holds, builder.getStringAttr(rule.text)));
  }
  if (!guards.empty())
    function->setAttr(nn::kGuardsAttr, builder.getArrayAttr(guards));
  SmallVector<NamedAttribute> ranges;
  for (const auto &[name, texts] : rangeRules)
    ranges.push_back(builder.getNamedAttr(name, builder.getStrArrayAttr({texts[0], texts[1]})));
  if (!ranges.empty())
    function->setAttr(nn::kRangeRulesAttr, builder.getDictionaryAttr(ranges));
}

} // namespace vkmlc
