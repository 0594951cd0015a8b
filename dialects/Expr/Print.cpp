#include "dialects/Expr/Expr.h"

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

void print(llvm::raw_ostream &os, const Atom &atom, bool isPlain) {
  if (atom.isLeaf() && !spelling(atom.kind).empty()) {
    os << spelling(atom.kind) << atom.position;
    return;
  }
  if (!atom.isLeaf()) {
    os << spelling(atom.kind) << '(' << atom.lhs.str(isPlain) << ", " << atom.rhs.str(isPlain)
       << ')';
    return;
  }
  if (isPlain) {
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

} // namespace

llvm::StringRef spelling(Atom::Kind kind) {
  constexpr const char *kNames[] = {"",         "start", "length", "d",  "",
                                    "floordiv", "mod",   "min",    "max"};
  return kNames[static_cast<int>(kind)];
}

std::string Expr::str(bool isPlain) const {
  if (isConstant())
    return std::to_string(constant);
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const Term &term : terms) {
    if (!text.empty())
      os << (term.coefficient < 0 ? " - " : " + ");
    else if (term.coefficient < 0)
      os << '-';
    if (std::abs(term.coefficient) != 1)
      os << std::abs(term.coefficient) << '*';
    llvm::interleave(term.factors, os, [&](const auto &atom) { print(os, *atom, isPlain); }, "*");
  }
  if (constant != 0)
    os << (constant < 0 ? " - " : " + ") << std::abs(constant);
  return text;
}

} // namespace vkmlc
