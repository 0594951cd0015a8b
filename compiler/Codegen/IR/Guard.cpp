#include "compiler/Codegen/IR/Guard.h"

namespace vkmlc::codegen {

void Guard::requireNonNegative(const Expr &expr) {
  // Dividing by the common factor gives the four elements of a vector one bound.
  if (expr.range().low < 0)
    bounds.insert(expr.range().high < 0 ? -1 : floorDiv(expr, expr.termDivisor()));
}

void Guard::requireWithin(const Expr &position, const Expr &extent) {
  requireNonNegative(position);
  requireNonNegative(extent - 1 - position);
}

Guard Guard::operator&(const Guard &other) const {
  Guard both = *this;
  both.bounds.insert(other.bounds.begin(), other.bounds.end());
  return both;
}

bool Guard::isAlwaysFalse() const { return bounds.contains(-1); }

} // namespace vkmlc::codegen
