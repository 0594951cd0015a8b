#pragma once

#include "compiler/Support/Text.h"
#include "dialects/Expr/Shape.h"

#include "llvm/ADT/StringMap.h"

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

/// Prints the body of a GLSL function. A value is computed once in each scope, and index arithmetic
/// stands in the outermost scope that has its variables.
class CodeWriter {
public:
  /// Sizes reach a kernel as push constants. If it `derivesSizes`, only their leaves do, which
  /// takes fewer constants and more arithmetic. Those that depend on `counts` are always derived.
  CodeWriter(bool derivesSizes, bool testsLoopsLast, Shape counts)
      : derivesSizes(derivesSizes), testsLoopsLast(testsLoopsLast), counts(std::move(counts)) {}

  void statement(const std::string &line) { append(scopes.size() - 1, line); }
  /// The name of a constant with this value.
  std::string define(llvm::StringRef type, const std::string &value);
  /// The same, for a value that depends on nothing but the variables of `inputs`.
  std::string defineHoisted(llvm::StringRef type, const std::string &value,
                            llvm::ArrayRef<Expr> inputs);
  /// The name of a new variable that may be assigned.
  std::string declare(llvm::StringRef type, llvm::StringRef stem, const std::string &value);

  /// A variable for an int with a known range.
  Expr variable(llvm::StringRef stem, const std::string &value, Range range);
  /// A variable that stands for `value`, to keep the expressions built on it linear. The caller
  /// vouches that it lies on an axis of `extent`.
  Expr name(llvm::StringRef stem, const Expr &value, const Expr &extent);
  /// `size` as one push constant, however many parts it has.
  Expr pushed(const Expr &size);
  /// What the push constants size0, size1, ... must hold.
  const Shape &getSizes() const { return sizes; }

  std::string integer(const Expr &expr);
  std::string condition(const Guard &guard);

  /// Writes `body` as a block, and a scope, after `header`.
  void nest(const std::string &header, llvm::function_ref<void()> body,
            const std::string &footer = {});
  void onlyIf(const Guard &guard, llvm::function_ref<void()> body);
  /// Runs `body` for `first`, `first + step`, ... below `end`.
  void loop(const Expr &first, const Expr &end, int64_t step,
            llvm::function_ref<void(const Expr &)> body);
  /// Runs `body` as long as the GLSL `test` holds, and perhaps once if it never does.
  void repeatWhile(const std::string &test, llvm::function_ref<void()> body) {
    if (testsLoopsLast)
      nest("[[dont_unroll]] do", body, text(" while ({0});", test));
    else
      nest(text("[[dont_unroll]] while ({0})", test), body);
  }

  /// Changes whenever names that were defined may have gone out of scope.
  int64_t scopeId() const { return scopes.back().id; }
  std::string finish() const { return scopes.front().lines; }

private:
  struct Scope {
    int64_t id = 0;
    std::string lines;
    llvm::StringMap<std::string> namesOfValues;
  };

  void append(size_t depth, const std::string &line);
  std::string defineAt(size_t depth, llvm::StringRef type, const std::string &value,
                       llvm::StringRef stem = {});
  Expr variableAt(size_t depth, llvm::StringRef stem, const std::string &value, Range range);
  std::string freshName(llvm::StringRef stem);
  size_t depthOf(llvm::ArrayRef<Expr> exprs) const;
  std::string atom(const Atom &atom);
  std::string divide(const Atom &atom);
  Expr gatherSizes(const Expr &expr);
  std::string sumOfTerms(const Expr &expr);

  bool derivesSizes, testsLoopsLast;
  Shape counts, sizes;
  std::vector<Scope> scopes = std::vector<Scope>(1);
  int64_t scopeCount = 1;
  llvm::StringMap<size_t> depthsOfNames;
  llvm::StringMap<int> nameCounts;
};

} // namespace vkmlc::codegen
