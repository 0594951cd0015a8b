#pragma once

#include "dialects/Expr/Expr.h"

#include <set>

namespace vkmlc::codegen {

/// A conjunction: it holds where each of its expressions is zero or more.
class Guard {
public:
  /// Leaves out what the ranges already prove.
  void requireNonNegative(const Expr &expr);
  void requireWithin(const Expr &position, const Expr &extent);
  Guard operator&(const Guard &other) const;

  bool isAlwaysTrue() const { return bounds.empty(); }
  bool isAlwaysFalse() const;
  const std::set<Expr> &getBounds() const { return bounds; }
  auto operator<=>(const Guard &) const = default;

private:
  std::set<Expr> bounds;
};

} // namespace vkmlc::codegen
