#include "dialects/Expr/Print.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace vkmlc {
namespace {

/// Whether the name would be read back as this symbol, and not as a coordinate or a function.
bool needsNoQuotes(llvm::StringRef name) {
  auto isWordCharacter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (name.empty() || llvm::isDigit(name[0]) || !llvm::all_of(name, isWordCharacter))
    return false;
  // MLIR's lexer takes words like i64 and f32 for types, so letters-then-digits is quoted.
  return !llvm::isDigit(name.back()) &&
         !llvm::is_contained({"floordiv", "mod", "min", "max"}, name);
}

enum class Style : uint8_t { Ir, Stable, Arithmetic };

std::string toText(const Expr &expr, Style style);

/// As `floor((H + 1)/4)`, `ceil(H/2)` or `(H mod 4)`.
void printDivision(llvm::raw_ostream &os, const Atom &atom) {
  auto operand = [](const Expr &expr, bool mayBeProduct) {
    const bool isProduct = expr.constantPart() == 0 && expr.getTerms().size() == 1;
    const std::string text = toText(expr, Style::Arithmetic);
    return expr.isConstant() || expr.asAtom() || (mayBeProduct && isProduct) ? text
                                                                             : "(" + text + ")";
  };
  const int64_t addend = atom.lhs.constantPart();
  const std::string divisor = operand(atom.rhs, /*mayBeProduct=*/false);
  if (atom.kind == Atom::Kind::Mod)
    os << '(' << operand(atom.lhs, /*mayBeProduct=*/false) << " mod " << divisor << ')';
  else if (addend > 0 && atom.rhs - 1 == addend)
    os << "ceil(" << operand(atom.lhs - addend, /*mayBeProduct=*/true) << '/' << divisor << ')';
  else
    os << "floor(" << operand(atom.lhs, /*mayBeProduct=*/true) << '/' << divisor << ')';
}

void print(llvm::raw_ostream &os, const Atom &atom, Style style) {
  if (atom.isLeaf() && !spelling(atom.kind).empty()) {
    os << spelling(atom.kind) << atom.position;
    return;
  }
  if (style == Style::Arithmetic &&
      (atom.kind == Atom::Kind::FloorDiv || atom.kind == Atom::Kind::Mod)) {
    printDivision(os, atom);
    return;
  }
  if (!atom.isLeaf()) {
    os << spelling(atom.kind) << '(' << toText(atom.lhs, style) << ", " << toText(atom.rhs, style)
       << ')';
    return;
  }
  if (style != Style::Ir) {
    os << atom.name;
    return;
  }
  if (needsNoQuotes(atom.name)) {
    os << atom.name;
  } else {
    os << '"';
    llvm::printEscapedString(atom.name, os);
    os << '"';
  }
  if (atom.range != Range{})
    os << '{' << atom.range.low << " to " << atom.range.high << '}';
}

std::string toText(const Expr &expr, Style style) {
  const int64_t constant = expr.constantPart();
  if (expr.isConstant())
    return std::to_string(constant);
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Term &term : expr.getTerms()) {
    if (!text.empty())
      os << (term.coefficient < 0 ? " - " : " + ");
    else if (term.coefficient < 0)
      os << '-';
    if (std::abs(term.coefficient) != 1)
      os << std::abs(term.coefficient) << '*';
    llvm::interleave(term.factors, os, [&](const auto &atom) { print(os, *atom, style); }, "*");
  }
  if (constant != 0)
    os << (constant < 0 ? " - " : " + ") << std::abs(constant);
  return text;
}

} // namespace

llvm::StringRef spelling(Atom::Kind kind) {
  constexpr const char *kNames[] = {"",         "start", "length", "d",  "",
                                    "floordiv", "mod",   "min",    "max"};
  return kNames[static_cast<int>(kind)];
}

std::string Expr::str(bool isPlain) const {
  return toText(*this, isPlain ? Style::Arithmetic : Style::Ir);
}

std::string stableText(const Expr &expr) { return toText(expr, Style::Stable); }

std::string stableText(llvm::ArrayRef<Expr> list) {
  return "[" +
         llvm::join(llvm::map_range(list, [](const Expr &expr) { return stableText(expr); }),
                    ", ") +
         "]";
}

} // namespace vkmlc
