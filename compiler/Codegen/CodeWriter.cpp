#include "compiler/Codegen/CodeWriter.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace vkmlc::codegen {

void Guard::requireNonNegative(const Expr &expr) {
  // Dividing by the common factor gives the four elements of a vector one bound.
  if (expr.range().low < 0)
    bounds.insert(expr.range().high < 0 ? -1 : floorDiv(expr, expr.termDivisor()));
}

void Guard::requireWithin(const Expr &position, int64_t extent) {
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

std::string CodeWriter::defineAt(size_t depth, llvm::StringRef type, const std::string &value) {
  for (const Scope &scope : scopes)
    if (const auto found = scope.namesOfValues.find(value); found != scope.namesOfValues.end())
      return found->second;
  const std::string name = freshName(type == "uint64_t" ? "p" : type.take_front(1));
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

Expr CodeWriter::variable(llvm::StringRef stem, const std::string &value, Range range) {
  if (range.low == range.high)
    return range.low;
  const std::string name = declare("int", stem, value);
  symbolDepths[name] = scopes.size() - 1;
  return Expr::symbol(name, range);
}

Expr CodeWriter::name(llvm::StringRef stem, const Expr &value) {
  const bool isSimple = value.isConstant() || (value.asAtom() && value.asAtom()->isLeaf());
  return isSimple ? value : variable(stem, integer(value), value.range());
}

size_t CodeWriter::depthOf(llvm::ArrayRef<Expr> exprs) const {
  size_t depth = 0;
  for (const Expr &expr : exprs)
    expr.anyLeaf([&](const Atom &leaf) {
      depth = std::max(depth, symbolDepths.lookup(leaf.name));
      return false;
    });
  return depth;
}

std::string CodeWriter::atom(const Atom &atom) {
  if (atom.isLeaf())
    return atom.name;
  std::string value;
  if (atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max) {
    const std::string lhs = integer(atom.lhs);
    value = text("{0}({1}, {2})", spelling(atom.kind), lhs, integer(atom.rhs));
  } else {
    // GLSL leaves negative operands undefined, so the dividend is lifted by whole divisors.
    const int64_t divisor = atom.rhs.constantPart();
    const int64_t lift =
        llvm::divideCeilSigned(std::max<int64_t>(-atom.lhs.range().low, 0), divisor);
    const bool divides = atom.kind == Atom::Kind::FloorDiv;
    value = text("int(uint({0}) {1} {2}u)", integer(atom.lhs + lift * divisor), divides ? '/' : '%',
                 divisor);
    if (divides && lift != 0)
      value += text(" - {0}", lift);
  }
  return defineHoisted("int", value, {atom.lhs, atom.rhs});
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
    if (std::abs(term.coefficient) != 1)
      factors.push_back(std::to_string(std::abs(term.coefficient)));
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
  const std::string terms = sumOfTerms(expr - constant);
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

void CodeWriter::nest(const std::string &header, llvm::function_ref<void()> body) {
  scopes.push_back({scopeCount++});
  body();
  const std::string lines = std::move(scopes.back().lines);
  scopes.pop_back();
  statement(header + " {");
  scopes.back().lines += lines;
  statement("}");
}

void CodeWriter::onlyIf(const Guard &guard, llvm::function_ref<void()> body) {
  if (guard.isAlwaysTrue())
    body();
  else if (!guard.isAlwaysFalse())
    nest(text("if ({0})", condition(guard)), body);
}

void CodeWriter::loop(const Expr &first, int64_t end, int64_t step,
                      llvm::function_ref<void(const Expr &)> body) {
  if (first.range().low + step >= end) {
    Guard runs;
    runs.requireWithin(first, end);
    return onlyIf(runs, [&] { body(first); });
  }
  const std::string counter = freshName("k");
  symbolDepths[counter] = scopes.size();
  nest(text("[[dont_unroll]] for (int {0} = {1}; {0} < {2}; {0} += {3})", counter, integer(first),
            end, step),
       [&] { body(Expr::symbol(counter, {first.range().low, end - 1})); });
}

} // namespace vkmlc::codegen
