#include "dialects/Expr/Bounds.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <algorithm>

namespace vkmlc {
namespace {

using LeafBounds = llvm::function_ref<Bounds(const Atom &)>;

Bounds scale(const Bounds &bounds, const Expr &factor) {
  const Expr a = bounds.low * factor, b = bounds.high * factor;
  if (factor.range().low >= 0)
    return {a, b};
  return factor.range().high <= 0 ? Bounds{b, a} : Bounds{minimum(a, b), maximum(a, b)};
}

Bounds multiply(const Bounds &a, const Bounds &b) {
  const Bounds byLow = scale(a, b.low), byHigh = scale(a, b.high);
  return {minimum(byLow.low, byHigh.low), maximum(byLow.high, byHigh.high)};
}

Bounds boundsOfAtom(const Atom &atom, LeafBounds boundsOfLeaf) {
  if (atom.isLeaf())
    return boundsOfLeaf(atom);
  const Bounds a = boundsOf(atom.lhs, boundsOfLeaf), b = boundsOf(atom.rhs, boundsOfLeaf);
  if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max)
    return {combine(atom.kind, a.low, b.low), combine(atom.kind, a.high, b.high)};
  if (atom.kind == Atom::Kind::Mod)
    return {0, b.high - 1};
  if (atom.rhs.isSize())
    return {floorDiv(a.low, atom.rhs), floorDiv(a.high, atom.rhs)};
  return {minimum(a.low, 0), maximum(a.high, 0)};
}

Expr dropDecidedDigits(const Expr &expr, llvm::ArrayRef<Expr> shape) {
  Expr sum = expr.constantPart();
  for (const Term &term : expr.getTerms()) {
    Expr product = term.coefficient;
    for (const auto &atom : term.factors) {
      if (atom->isLeaf() || atom->isSize()) {
        product *= atom->toExpr();
        continue;
      }
      const Expr lhs = dropDecidedDigits(atom->lhs, shape);
      const Expr rhs = dropDecidedDigits(atom->rhs, shape);
      const bool divides = atom->kind == Atom::Kind::FloorDiv || atom->kind == Atom::Kind::Mod;
      const Bounds bounds = divides && rhs.isSize() ? boundsOver(lhs, shape) : Bounds{-1, 0};
      if (isNonNegative(bounds.low) && isNonNegative(rhs - 1 - bounds.high))
        product *= atom->kind == Atom::Kind::Mod ? lhs : 0;
      else
        product *= combine(atom->kind, lhs, rhs);
    }
    sum += product;
  }
  return joinDigits(sum);
}

int64_t valueOfAtom(const Atom &atom, llvm::function_ref<int64_t(const Atom &)> valueOfLeaf) {
  if (atom.isLeaf())
    return valueOfLeaf(atom);
  const Expr value =
      combine(atom.kind, valueOf(atom.lhs, valueOfLeaf), valueOf(atom.rhs, valueOfLeaf));
  return value.isConstant() ? value.constantPart() : 0;
}

} // namespace

SizeWeights splitBySizes(const Expr &expr) {
  SizeWeights weights;
  if (expr.constantPart() != 0)
    weights[1] = expr.constantPart();
  for (const Term &term : expr.getTerms()) {
    Term size{term.coefficient, {}}, varying{1, {}};
    for (const auto &factor : term.factors)
      (factor->isSize() ? size : varying).factors.push_back(factor);
    weights[Expr(varying)] += Expr(size);
  }
  return weights;
}

Bounds boundsOf(const Expr &expr, LeafBounds boundsOfLeaf) {
  Bounds sum;
  for (const auto &[varying, weight] : splitBySizes(expr)) {
    std::optional<Bounds> product;
    for (const Term &term : varying.getTerms())
      for (const auto &factor : term.factors) {
        const Bounds own = boundsOfAtom(*factor, boundsOfLeaf);
        product = product ? multiply(*product, own) : own;
      }
    const Bounds part = product ? scale(*product, weight) : Bounds{weight, weight};
    sum = {sum.low + part.low, sum.high + part.high};
  }
  return sum;
}

Bounds boundsOver(const Expr &expr, llvm::ArrayRef<Expr> shape) {
  return boundsOf(expr, [&](const Atom &leaf) { return Bounds{0, shape[leaf.position] - 1}; });
}

Expr simplifyOver(const Expr &expr, llvm::ArrayRef<Expr> shape) {
  if (llvm::is_contained(shape, Expr(0)))
    return expr;
  const Index ranged = anyIndex(shape);
  const Expr simplified = expr.at(ranged).substitute([&](const Atom &leaf) -> std::optional<Expr> {
    if (leaf.kind != Atom::Kind::Variable)
      return std::nullopt;
    return Expr::coordinate(llvm::find(ranged, leaf.toExpr()) - ranged.begin());
  });
  return isStatic(shape) ? simplified : dropDecidedDigits(simplified, shape);
}

bool dependsOnAny(const Expr &expr, llvm::ArrayRef<Expr> leaves) {
  return std::ranges::any_of(leaves, [&](const Expr &leaf) { return expr.dependsOn(leaf); });
}

std::optional<int64_t> findBound(const Expr &size) {
  const Expr halved = size.substitute([](const Atom &leaf) -> std::optional<Expr> {
    if (leaf.range.high < kMaxExtent)
      return std::nullopt;
    return Expr::symbol(leaf.name, {leaf.range.low, std::midpoint(leaf.range.low, kMaxExtent)});
  });
  // A product of several such symbols saturates either way.
  const int64_t high = size.range().high;
  if (halved != size && (halved.range().high < high || high >= int64_t{1} << 48))
    return std::nullopt;
  return high;
}

int64_t valueOf(const Expr &expr, llvm::function_ref<int64_t(const Atom &)> valueOfLeaf) {
  constexpr int64_t kHuge = int64_t{1} << 61;
  int64_t sum = expr.constantPart();
  for (const Term &term : expr.getTerms()) {
    int64_t product = term.coefficient;
    for (const auto &factor : term.factors) {
      const int64_t value = valueOfAtom(*factor, valueOfLeaf);
      const int64_t saturated = (product < 0) == (value < 0) ? kHuge : -kHuge;
      product = llvm::MulOverflow(product, value, product) ? saturated : product;
    }
    sum = std::clamp(sum + std::clamp(product, -kHuge, kHuge), -kHuge, kHuge);
  }
  return sum;
}

int64_t SampleSizes::operator()(const Expr &size) const {
  return valueOf(size, [&](const Atom &symbol) {
    const auto found = values.find(symbol.name);
    return std::clamp(found == values.end() ? kOrdinary : found->second, symbol.range.low,
                      symbol.range.high);
  });
}

Extents SampleSizes::operator()(llvm::ArrayRef<Expr> shape) const {
  return llvm::map_to_vector<6>(shape, [&](const Expr &size) { return (*this)(size); });
}

Expr SampleSizes::bind(const Expr &expr) const {
  return expr.substitute([&](const Atom &leaf) {
    return leaf.kind == Atom::Kind::Symbol ? std::optional<Expr>((*this)(leaf.toExpr()))
                                           : std::nullopt;
  });
}

void SampleSizes::set(const Expr &size, int64_t value) {
  size.anyLeaf([&](const Atom &symbol) {
    values[symbol.name] = value;
    return false;
  });
}

} // namespace vkmlc
