#include "dialects/Expr/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace vkmlc {
namespace {

/// Bounds saturate here, which leaves room to add two of them.
constexpr int64_t kInfinity = int64_t{1} << 61;

int64_t saturate(int64_t value) { return std::clamp(value, -kInfinity, kInfinity); }

int64_t saturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (llvm::MulOverflow(a, b, product))
    return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
  return saturate(product);
}

Range multiply(Range a, Range b) {
  auto [low, high] =
      std::minmax({saturatingProduct(a.low, b.low), saturatingProduct(a.low, b.high),
                   saturatingProduct(a.high, b.low), saturatingProduct(a.high, b.high)});
  return {low, high};
}

[[noreturn]] void overflow() { throw std::overflow_error("a size is too large for 64 bits"); }

/// A coefficient that wrapped around would prove things that are false.
int64_t exactSum(int64_t a, int64_t b) {
  if (llvm::AddOverflow(a, b, a))
    overflow();
  return a;
}

int64_t exactProduct(int64_t a, int64_t b) {
  if (llvm::MulOverflow(a, b, a))
    overflow();
  return a;
}

using AtomPointer = std::shared_ptr<const Atom>;

std::strong_ordering compareAtoms(const AtomPointer &a, const AtomPointer &b) {
  return a == b ? std::strong_ordering::equal : *a <=> *b;
}

std::strong_ordering compareFactors(const Term &a, const Term &b) {
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), compareAtoms);
}

int64_t evaluateAtom(const Atom &atom, llvm::ArrayRef<int64_t> index) {
  if (atom.kind == Atom::Kind::Coordinate)
    return index[atom.position];
  assert(!atom.isLeaf() && "a symbol has no value");
  const int64_t a = atom.lhs.evaluate(index), b = atom.rhs.evaluate(index);
  if (atom.kind == Atom::Kind::FloorDiv || atom.kind == Atom::Kind::Mod)
    return atom.kind == Atom::Kind::Mod ? llvm::mod(a, b) : llvm::divideFloorSigned(a, b);
  return atom.kind == Atom::Kind::Min ? std::min(a, b) : std::max(a, b);
}

Expr leafOrConstant(const Atom &leaf) {
  return leaf.range.low == leaf.range.high ? leaf.range.low : leaf.toExpr();
}

} // namespace

Expr::Expr(Term term) {
  if (term.factors.empty()) {
    constant = term.coefficient;
  } else if (term.coefficient != 0) {
    llvm::sort(term.factors, [](auto &a, auto &b) { return std::is_lt(compareAtoms(a, b)); });
    terms.push_back(std::move(term));
  }
}

Expr Expr::symbol(std::string name, Range range) {
  return leafOrConstant({.kind = Atom::Kind::Symbol, .range = range, .name = std::move(name)});
}

Expr Expr::variable(std::string name, Range range) {
  return leafOrConstant({.kind = Atom::Kind::Variable, .range = range, .name = std::move(name)});
}

Expr Expr::pieceStart(int64_t position, Range range) {
  return leafOrConstant({.kind = Atom::Kind::PieceStart, .range = range, .position = position});
}

Expr Expr::pieceLength(int64_t position, Range range) {
  return leafOrConstant({.kind = Atom::Kind::PieceLength, .range = range, .position = position});
}

Expr Expr::coordinate(int64_t position) {
  return Atom{.kind = Atom::Kind::Coordinate, .position = position}.toExpr();
}

const Atom *Expr::asAtom() const {
  const bool bare = constant == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                    terms[0].factors.size() == 1;
  return bare ? terms[0].factors[0].get() : nullptr;
}

Range Expr::range() const {
  Range sum{saturate(constant), saturate(constant)};
  for (const Term &term : terms) {
    Range product{term.coefficient, term.coefficient};
    for (const AtomPointer &factor : term.factors)
      product = multiply(product, factor->range);
    sum = {saturate(sum.low + product.low), saturate(sum.high + product.high)};
  }
  return sum;
}

int64_t Expr::termDivisor() const {
  int64_t divisor = 0;
  for (const Term &term : terms)
    divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

double Expr::norm() const {
  double sum = std::abs(static_cast<double>(constant));
  for (const Term &term : terms)
    sum += std::abs(static_cast<double>(term.coefficient));
  return sum;
}

bool Expr::isSize() const {
  return !anyLeaf([](const Atom &leaf) { return !leaf.isSize(); });
}

bool Expr::anyLeaf(llvm::function_ref<bool(const Atom &)> predicate) const {
  for (const Term &term : terms)
    for (const AtomPointer &atom : term.factors)
      if (atom->isLeaf() ? predicate(*atom)
                         : atom->lhs.anyLeaf(predicate) || atom->rhs.anyLeaf(predicate))
        return true;
  return false;
}

bool Expr::dependsOn(const Expr &leaf) const {
  const Atom *wanted = leaf.asAtom();
  return wanted && anyLeaf([&](const Atom &atom) { return atom == *wanted; });
}

Expr Expr::substitute(llvm::function_ref<std::optional<Expr>(const Atom &)> replacement) const {
  Expr sum = constant;
  for (const Term &term : terms) {
    Expr product = term.coefficient;
    for (const AtomPointer &atom : term.factors) {
      if (!atom->isLeaf())
        product *= combine(atom->kind, atom->lhs.substitute(replacement),
                           atom->rhs.substitute(replacement));
      else if (std::optional<Expr> value = replacement(*atom))
        product *= *value;
      else
        product *= Expr(Term{1, {atom}});
    }
    sum += product;
  }
  return joinDigits(std::move(sum));
}

Expr Expr::replace(const Expr &leaf, const Expr &value) const {
  if (!dependsOn(leaf))
    return *this;
  return substitute([&](const Atom &atom) {
    return atom == *leaf.asAtom() ? std::optional(value) : std::nullopt;
  });
}

Expr Expr::at(llvm::ArrayRef<Expr> index) const {
  return substitute([&](const Atom &atom) {
    return atom.kind == Atom::Kind::Coordinate ? std::optional(index[atom.position]) : std::nullopt;
  });
}

int64_t Expr::evaluate(llvm::ArrayRef<int64_t> index) const {
  int64_t sum = constant;
  for (const Term &term : terms) {
    int64_t product = term.coefficient;
    for (const AtomPointer &atom : term.factors)
      product *= evaluateAtom(*atom, index);
    sum += product;
  }
  return sum;
}

Expr operator+(const Expr &a, const Expr &b) {
  Expr sum = exactSum(a.constant, b.constant);
  sum.terms.reserve(a.terms.size() + b.terms.size());
  const Term *left = a.terms.begin(), *right = b.terms.begin();
  while (left != a.terms.end() && right != b.terms.end()) {
    const std::strong_ordering order = compareFactors(*left, *right);
    if (std::is_neq(order)) {
      sum.terms.push_back(std::is_lt(order) ? *left++ : *right++);
      continue;
    }
    if (const int64_t coefficient = exactSum(left->coefficient, right->coefficient))
      sum.terms.push_back({coefficient, left->factors});
    ++left;
    ++right;
  }
  sum.terms.append(left, a.terms.end());
  sum.terms.append(right, b.terms.end());
  return sum;
}

Expr operator*(const Expr &a, const Expr &b) {
  if (b.isConstant()) {
    if (b.constant == 0)
      return 0;
    Expr scaled = a;
    scaled.constant = exactProduct(a.constant, b.constant);
    for (Term &term : scaled.terms)
      term.coefficient = exactProduct(term.coefficient, b.constant);
    return scaled;
  }
  Expr product = b * a.constant;
  for (const Term &left : a.terms) {
    product += Expr(left) * b.constant;
    for (Term term : b.terms) {
      term.coefficient = exactProduct(term.coefficient, left.coefficient);
      llvm::append_range(term.factors, left.factors);
      product += Expr(std::move(term));
    }
  }
  return product;
}

std::strong_ordering operator<=>(const Expr &a, const Expr &b) {
  const std::strong_ordering order = std::lexicographical_compare_three_way(
      a.terms.begin(), a.terms.end(), b.terms.begin(), b.terms.end(),
      [](const Term &left, const Term &right) {
        const std::strong_ordering factors = compareFactors(left, right);
        return std::is_neq(factors) ? factors : left.coefficient <=> right.coefficient;
      });
  return std::is_neq(order) ? order : a.constant <=> b.constant;
}

llvm::hash_code hash_value(const Expr &expr) {
  llvm::hash_code hash = llvm::hash_value(expr.constantPart());
  for (const Term &term : expr.getTerms())
    for (const AtomPointer &atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->kind, atom->name, atom->position,
                                atom->lhs, atom->rhs);
  return hash;
}

std::set<Expr> symbolsIn(const Expr &expr) {
  std::set<Expr> symbols;
  expr.anyLeaf([&](const Atom &leaf) {
    if (leaf.kind == Atom::Kind::Symbol)
      symbols.insert(leaf.toExpr());
    return false;
  });
  return symbols;
}

} // namespace vkmlc
