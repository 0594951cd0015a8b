#pragma once

#include "dialects/Expr/SizeSet.h"
#include "dialects/NN/Builder.h"

#include <array>

namespace vkmlc {

/// What all the rules on one symbol alone leave of it.
struct SolvedSymbol {
  SizeSet values;
  /// The rules that set the least and the greatest value.
  std::array<const nn::SizeRule *, 2> boundRules{};
  std::set<const nn::SizeRule *> solvedRules;
};

/// A rule that takes too long to solve is left out, so the values are never too few.
std::map<Expr, SolvedSymbol> solveRules(llvm::ArrayRef<nn::SizeRule> rules);

/// The run-time checks of `rules`. Each tests its rule as it is, and only its message is reworded,
/// to name the values that pass all the rules together.
struct Guards {
  Guards(mlir::MLIRContext *context, llvm::ArrayRef<nn::SizeRule> rules);

  llvm::SmallVector<mlir::Attribute> attributes;
  /// The values that the messages ask for. Rules over several symbols may let others pass too.
  std::map<Expr, SizeSet> advised;
};

/// Whether the rule is there to make two shapes agree. Its own text is then only arithmetic.
bool matchesShapes(const nn::SizeRule &rule);
/// The rule's node and cause, for a message that gives the allowed values itself.
std::string reasonOf(const nn::SizeRule &rule);
/// Splits a message into the nodes that it starts with, if any, and the rest.
std::pair<std::string, std::string> splitOffNodes(llvm::StringRef message);

} // namespace vkmlc
