#pragma once

#include "dialects/NN/Builder.h"

#include <map>

namespace vkmlc {

/// What a model's nodes have shown of its symbols: narrower ranges, and symbols that others
/// determine. Importing again with these gives plainer sizes, and so plainer kernels.
class SizeFacts {
public:
  /// True if the rules showed something new. `symbols` are in the order of the inputs.
  bool learn(llvm::ArrayRef<nn::SizeRule> rules, llvm::ArrayRef<Expr> symbols);
  Expr apply(Expr size) const;
  /// The rules that no range or shape expresses, and what set the ranges, as attributes.
  void describe(llvm::ArrayRef<nn::SizeRule> rules, mlir::Operation *function) const;

private:
  void narrow(const Expr &holds, const std::string &rule);
  bool eliminate(const Expr &zero, llvm::ArrayRef<Expr> symbols,
                 llvm::ArrayRef<nn::SizeRule> rules);

  /// In order: each may use symbols that a later one replaces.
  std::vector<std::pair<Expr, Expr>> replacements;
  /// By name: the rules that set the least and the greatest value.
  std::map<std::string, std::array<std::string, 2>> rangeRules;
  /// The ranges of eliminated symbols, which their replacements must keep.
  std::vector<nn::SizeRule> inherited;
};

/// That `size`, which the model or the user calls `name`, lies in `range`.
std::vector<nn::SizeRule> rulesForRange(const Expr &size, const std::string &name, Range range);

} // namespace vkmlc
