#include "compiler/Import/Flow/Guards.h"

#include "compiler/Support/Subject.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace vkmlc {
namespace {

/// The cases that solving may look at. A period of 224 takes about 300.
constexpr int64_t kEffortPerRule = 1 << 12, kEffortInAll = 1 << 14;
/// Beyond this many characters, the arithmetic in a cause explains nothing.
constexpr size_t kLongestCause = 160;

Expr conditionOf(const nn::SizeRule &rule) {
  return rule.isEquality ? magnitude(rule.holds) * -1 : rule.holds;
}

/// The first rule for each condition that is not proved.
std::vector<const nn::SizeRule *> distinctRules(ArrayRef<nn::SizeRule> rules) {
  std::vector<const nn::SizeRule *> distinct;
  std::set<std::pair<Expr, bool>> seen;
  for (const nn::SizeRule &rule : rules)
    if (seen.emplace(rule.holds, rule.isEquality).second &&
        (!rule.isEquality || seen.emplace(rule.holds * -1, true).second) &&
        (rule.isEquality ? rule.holds != 0 : !isNonNegative(rule.holds)))
      distinct.push_back(&rule);
  return distinct;
}

std::string briefText(const nn::SizeRule &rule) {
  const auto [nodes, cause] = splitOffNodes(rule.text);
  if (cause.size() <= kLongestCause)
    return rule.text;
  const auto names = llvm::map_to_vector(symbolsIn(rule.holds), std::mem_fn(&Expr::plain));
  return nodes + (matchesShapes(rule) ? "its shapes must match" : "its sizes must be in range") +
         ", which depends on " + llvm::join(names, " and ");
}

/// Narrows `advised` to values that pass an equality over several symbols, and returns the symbols
/// that this concerns; or changes nothing.
std::set<Expr> adviseMultiples(const Expr &zero, std::map<Expr, SizeSet> &advised) {
  std::map<Expr, SizeSet> narrowed;
  for (const auto &[symbol, factor] : findSufficientFactors(zero)) {
    const auto known = advised.find(symbol);
    int64_t effort = kEffortPerRule;
    const std::optional<SizeSet> values =
        (known != advised.end() ? known->second : SizeSet(symbol.range()))
            .where(mod(symbol, factor) * -1, effort);
    if (!values || values->empty())
      return {};
    narrowed.emplace(symbol, *values);
  }
  std::set<Expr> symbols;
  for (const auto &[symbol, values] : narrowed) {
    advised.insert_or_assign(symbol, values);
    symbols.insert(symbol);
  }
  return symbols;
}

} // namespace

bool matchesShapes(const nn::SizeRule &rule) { return rule.isEquality || rule.stretched != 0; }

std::pair<std::string, std::string> splitOffNodes(StringRef message) {
  std::string cause = message.str();
  for (Subject subject = findSubject(cause); !subject.kind.empty(); subject = findSubject(cause))
    cause = subject.cause;
  return {message.drop_back(cause.size()).str(), cause};
}

std::string reasonOf(const nn::SizeRule &rule) {
  return matchesShapes(rule) ? splitOffNodes(rule.text).first + "its shapes must match"
                             : briefText(rule);
}

std::map<Expr, SolvedSymbol> solveRules(ArrayRef<nn::SizeRule> rules) {
  std::map<Expr, SolvedSymbol> solved;
  int64_t effortLeft = kEffortInAll;
  for (const nn::SizeRule *rule : distinctRules(rules)) {
    const std::set<Expr> symbols = symbolsIn(rule->holds);
    if (symbols.size() != 1)
      continue;
    const Expr &symbol = *symbols.begin();
    auto &[values, boundRules, solvedRules] =
        solved.try_emplace(symbol, SizeSet(symbol.range())).first->second;
    if (values.empty())
      continue;
    const int64_t granted = std::min(effortLeft, kEffortPerRule);
    int64_t effort = granted;
    const std::optional<SizeSet> kept = values.where(conditionOf(*rule), effort);
    effortLeft -= granted - effort;
    if (!kept)
      continue;
    if (!kept->contains(values.bounds().low))
      boundRules[0] = rule;
    if (!kept->contains(values.bounds().high))
      boundRules[1] = rule;
    values = *kept;
    solvedRules.insert(rule);
  }
  return solved;
}

Guards::Guards(MLIRContext *context, ArrayRef<nn::SizeRule> rules) {
  const std::map<Expr, SolvedSymbol> solved = solveRules(rules);
  for (const auto &[symbol, own] : solved)
    advised.emplace(symbol, own.values);

  // By rule: the symbols whose advised values are proved to pass it.
  std::vector<std::pair<const nn::SizeRule *, std::set<Expr>>> subjects;
  for (const nn::SizeRule *rule : distinctRules(rules)) {
    std::set<Expr> symbols = symbolsIn(rule->holds);
    if (symbols.size() > 1)
      symbols = rule->isEquality ? adviseMultiples(rule->holds, advised) : std::set<Expr>();
    else if (!symbols.empty() && !solved.at(*symbols.begin()).solvedRules.contains(rule))
      symbols.clear();
    subjects.emplace_back(rule, std::move(symbols));
  }

  std::map<Expr, std::string> words;
  for (const auto &[symbol, values] : advised)
    words[symbol] = values.describe(symbol.range());
  for (const auto &[rule, symbols] : subjects) {
    std::string text = briefText(*rule);
    if (!symbols.empty() &&
        llvm::none_of(symbols, [&](const Expr &symbol) { return words[symbol].empty(); })) {
      const auto demands = llvm::map_to_vector(symbols, [&](const Expr &symbol) {
        return symbol.plain() + " must be " + words[symbol];
      });
      text = (matchesShapes(*rule) ? splitOffNodes(text).first : text + ", so ") +
             llvm::join(demands, ", and ");
    }
    attributes.push_back(
        nn::GuardAttr::get(context, conditionOf(*rule), StringAttr::get(context, text)));
  }
}

} // namespace vkmlc
