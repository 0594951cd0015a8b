#include "compiler/Codegen/Glsl/CodeWriter.h"

#include "dialects/Expr/Bounds.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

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

void CodeWriter::append(size_t depth, const std::string &line) {
  scopes[depth].lines.append(2 * depth + 2, ' ').append(line).push_back('\n');
}

std::string CodeWriter::freshName(llvm::StringRef stem) {
  return stem.str() + std::to_string(nameCounts[stem]++);
}

std::string CodeWriter::defineAt(size_t depth, llvm::StringRef type, const std::string &value,
                                 llvm::StringRef stem) {
  for (const Scope &scope : scopes)
    if (const auto found = scope.namesOfValues.find(value); found != scope.namesOfValues.end())
      return found->second;
  const std::string name = freshName(!stem.empty()        ? stem
                                     : type == "uint64_t" ? "p"
                                                          : type.take_front(1));
  depthsOfNames[name] = depth;
  append(depth, text("{0} {1} = {2};", type, name, value));
  return scopes[depth].namesOfValues[value] = name;
}

std::string CodeWriter::define(llvm::StringRef type, const std::string &value) {
  return defineAt(scopes.size() - 1, type, value);
}

std::string CodeWriter::defineHoisted(llvm::StringRef type, const std::string &value,
                                      llvm::ArrayRef<Expr> inputs) {
  return defineAt(depthOf(inputs), type, value);
}

std::string CodeWriter::declare(llvm::StringRef type, llvm::StringRef stem,
                                const std::string &value) {
  std::string name = freshName(stem);
  statement(text("{0} {1} = {2};", type, name, value));
  return name;
}

Expr CodeWriter::variableAt(size_t depth, llvm::StringRef stem, const std::string &value,
                            Range range) {
  range = {std::max(range.low, -kMaxExtent), std::min(range.high, kMaxExtent)};
  if (range.low >= range.high)
    return range.low;
  return Expr::variable(defineAt(depth, "int", value, stem), range);
}

Expr CodeWriter::variable(llvm::StringRef stem, const std::string &value, Range range) {
  return variableAt(scopes.size() - 1, stem, value, range);
}

Expr CodeWriter::name(llvm::StringRef stem, const Expr &value, const Expr &extent) {
  const Range range{std::max<int64_t>(value.range().low, 0),
                    std::min(value.range().high, extent.range().high - 1)};
  if (value.isConstant() || (value.asAtom() && value.asAtom()->isLeaf() && range == value.range()))
    return value;
  return variableAt(depthOf(value), stem, integer(value), range);
}

Expr CodeWriter::pushed(const Expr &size) {
  if (size.isConstant())
    return size;
  if (const int64_t number = llvm::find(counts, size) - counts.begin(); number < std::ssize(counts))
    return variableAt(0, "n", text("counts[{0}][{1}]", number / 4, number % 4), size.range());
  if (dependsOnAny(size, counts))
    return variableAt(0, "n", integer(size), size.range());
  const int64_t number = llvm::find(sizes, size) - sizes.begin();
  if (number == std::ssize(sizes))
    sizes.push_back(size);
  // Read outside any loop, or lavapipe would carry it round the loop in a vector.
  return variableAt(0, "n", text("size{0}", number), size.range());
}

size_t CodeWriter::depthOf(llvm::ArrayRef<Expr> exprs) const {
  size_t depth = 0;
  for (const Expr &expr : exprs)
    expr.anyLeaf([&](const Atom &leaf) {
      if (leaf.kind == Atom::Kind::Variable)
        depth = std::max(depth, depthsOfNames.lookup(leaf.name));
      return false;
    });
  return depth;
}

std::string CodeWriter::atom(const Atom &atom) {
  if (atom.kind == Atom::Kind::Variable)
    return atom.name;
  if (atom.isSize() && (atom.isLeaf() || !(derivesSizes || dependsOnAny(atom.toExpr(), counts))))
    return integer(pushed(atom.toExpr()));
  std::string value;
  if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max) {
    const std::string lhs = integer(atom.lhs);
    value = text("{0}({1}, {2})", spelling(atom.kind), lhs, integer(atom.rhs));
  } else {
    value = divide(atom);
  }
  return defineHoisted("int", value, {atom.lhs, atom.rhs});
}

/// GLSL leaves negative operands undefined.
std::string CodeWriter::divide(const Atom &atom) {
  constexpr int64_t kMaxLift = int64_t{1} << 30;
  const bool divides = atom.kind == Atom::Kind::FloorDiv;
  const int64_t deficit = std::max<int64_t>(-atom.lhs.range().low, 0);
  const std::string divisor = integer(atom.rhs);
  if (deficit == 0 || (atom.rhs.isConstant() && deficit <= kMaxLift)) {
    const int64_t lift =
        deficit == 0 ? 0 : llvm::divideCeilSigned(deficit, atom.rhs.constantPart());
    const std::string value =
        text("int(uint({0}) {1} uint({2}))", integer(atom.lhs + atom.rhs * lift),
             divides ? '/' : '%', divisor);
    return divides && lift != 0 ? text("{0} - {1}", value, lift) : value;
  }
  // The complement of a negative number is not negative, and complementing rounds down.
  const std::string dividend = defineHoisted("int", integer(atom.lhs), atom.lhs);
  const std::string quotient =
      text("(int(uint({0} ^ ({0} >> 31)) / uint({1})) ^ ({0} >> 31))", dividend, divisor);
  return divides ? quotient : text("{0} - {1} * ({2})", dividend, quotient, divisor);
}

/// Names the size that multiplies each variable, which a polynomial would spread over many terms.
Expr CodeWriter::gatherSizes(const Expr &expr) {
  if (!expr.anyLeaf([](const Atom &leaf) { return leaf.isSize(); }))
    return expr;
  Expr gathered;
  for (const auto &[varying, weight] : splitBySizes(expr)) {
    if (varying == 1 || weight.isConstant()) {
      gathered += varying * weight;
      continue;
    }
    const Expr stride = floorDiv(weight, weight.divisor());
    gathered +=
        varying * variableAt(0, "n", integer(stride), {-kMaxExtent, kMaxExtent}) * weight.divisor();
  }
  return gathered;
}

std::string CodeWriter::sumOfTerms(const Expr &expr) {
  const size_t depth = depthOf(expr);
  Expr outer;
  for (const Term &term : expr.getTerms())
    if (depthOf(Expr(term)) < depth)
      outer += Expr(term);
  std::string sum = outer.isConstant() ? "" : sumOfTerms(outer);
  const Expr inner = expr - outer;
  for (const Term &term : inner.getTerms()) {
    auto factors = llvm::map_to_vector(term.factors, [&](auto &factor) { return atom(*factor); });
    // A stride can be beyond 32 bits only on an axis that is then empty, and ints wrap.
    if (std::abs(term.coefficient) != 1)
      factors.push_back(std::to_string(static_cast<int32_t>(std::abs(term.coefficient))));
    if (!sum.empty())
      sum += term.coefficient < 0 ? " - " : " + ";
    else if (term.coefficient < 0)
      sum += '-';
    sum += llvm::join(factors, " * ");
  }
  return expr.asAtom() ? sum : defineAt(depth, "int", sum);
}

std::string CodeWriter::integer(const Expr &expr) {
  const int64_t constant = expr.constantPart();
  if (expr.isConstant())
    return std::to_string(constant);
  const std::string terms = sumOfTerms(gatherSizes(expr - constant));
  return constant == 0 ? terms
                       : text("{0} {1} {2}", terms, constant < 0 ? '-' : '+', std::abs(constant));
}

std::string CodeWriter::condition(const Guard &guard) {
  std::string all;
  llvm::SmallVector<Expr> inputs;
  for (const Expr &bound : guard.getBounds()) {
    const int64_t constant = bound.constantPart();
    const Expr terms = bound - constant;
    const bool isUpper = !terms.isConstant() && terms.getTerms()[0].coefficient < 0;
    const std::string one =
        defineHoisted("bool",
                      isUpper ? text("{0} <= {1}", integer(terms * -1), constant)
                              : text("{0} >= {1}", integer(terms), -constant),
                      bound);
    inputs.push_back(bound);
    all = all.empty() ? one : defineHoisted("bool", all + " && " + one, inputs);
  }
  return all.empty() ? "true" : all;
}

void CodeWriter::nest(const std::string &header, llvm::function_ref<void()> body,
                      const std::string &footer) {
  scopes.push_back({scopeCount++});
  body();
  const std::string lines = std::move(scopes.back().lines);
  scopes.pop_back();
  statement(header + " {");
  scopes.back().lines += lines;
  statement("}" + footer);
}

void CodeWriter::onlyIf(const Guard &guard, llvm::function_ref<void()> body) {
  if (guard.isAlwaysTrue())
    body();
  else if (!guard.isAlwaysFalse())
    nest(text("if ({0})", condition(guard)), body);
}

void CodeWriter::loop(const Expr &first, const Expr &end, int64_t step,
                      llvm::function_ref<void(const Expr &)> body) {
  Guard runs;
  runs.requireWithin(first, end);
  if (first.range().low + step >= end.range().high)
    return onlyIf(runs, [&] { body(first); });
  const std::string counter = freshName("k"), start = integer(first), limit = integer(end);
  auto iterate = [&] {
    depthsOfNames[counter] = scopes.size() - 1;
    body(Expr::variable(counter, {first.range().low, std::min(end.range().high, kMaxExtent) - 1}));
  };
  if (!testsLoopsLast)
    return nest(text("[[dont_unroll]] for (int {0} = {1}; {0} < {2}; {0} += {3})", counter, start,
                     limit, step),
                iterate);
  onlyIf(runs, [&] {
    statement(text("int {0} = {1};", counter, start));
    nest("[[dont_unroll]] do", iterate, text(" while (({0} += {1}) < {2});", counter, step, limit));
  });
}

} // namespace vkmlc::codegen
