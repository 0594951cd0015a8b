#pragma once

#include "dialects/NN/Builder.h"

namespace vkmlc {

/// The symbols that count some of a tensor's elements. A rule on one would keep it from staying on
/// the device, and most only ask that nothing is picked from nothing.
class Counts {
public:
  void add(const Expr &symbol, const Expr &length) { lengths.emplace_back(symbol, length); }
  /// Whether `holds` is 0 or more, given that there is no count of an empty tensor but 0.
  bool prove(const Expr &holds) const;
  bool prove(const nn::SizeRule &rule) const { return !rule.isEquality && prove(rule.holds); }

private:
  /// Each length has only earlier symbols.
  std::vector<std::pair<Expr, Expr>> lengths;
};

} // namespace vkmlc
