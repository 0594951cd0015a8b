#pragma once

#include "dialects/Expr/Bounds.h"
#include "runtime/format/pack_generated.h"

#include <map>

namespace vkmlc {

/// A pack's list of expressions, in which equal ones have one number.
class ExpressionTable {
public:
  /// The root's table. `symbols` gives each symbol's number.
  explicit ExpressionTable(std::map<std::string, uint32_t> symbols) : symbols(std::move(symbols)) {}
  /// An alternative's table, which has only what depends on the piece. Its numbers follow the
  /// root's, and so are right only if the root has stopped growing.
  explicit ExpressionTable(ExpressionTable *root) : counts(root->counts), root(root) {}

  /// The host does not know counts, so it gets the most that a size with one can be.
  uint32_t add(const Expr &expr) { return addExactly(atMost(expr, counts)); }
  uint32_t addExactly(const Expr &expr);
  uint32_t numberOf(const Expr &symbol) const { return symbols.at(symbol.asAtom()->name); }

  std::vector<vkpack::format::Expression> entries;
  Shape counts;

private:
  vkpack::format::Expression describe(const Expr &expr);

  std::map<std::string, uint32_t> symbols;
  ExpressionTable *root = nullptr;
  std::map<Expr, uint32_t> numbers;
};

} // namespace vkmlc
