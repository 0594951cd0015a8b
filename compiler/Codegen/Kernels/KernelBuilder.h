#pragma once

#include "compiler/Codegen/IR/Builder.h"
#include "compiler/Codegen/IR/Guard.h"
#include "compiler/Codegen/Library/Library.h"
#include "dialects/Expr/Shape.h"

namespace vkmlc::codegen {

/// Stands among the sizes for the push constant that the runtime sets for each slice.
inline Expr firstGroup() { return Expr::variable("firstGroup", {}); }

/// Turns sizes, indices and guards into values. Their arithmetic stands in the outermost scope that
/// has its variables.
class KernelBuilder : public Builder {
public:
  struct Options {
    /// Sizes reach a kernel as push constants. If so, only their leaves do, which takes fewer
    /// constants and more arithmetic. Those that depend on `counts` are always derived.
    bool derivesSizes = false;
    bool testsLoopsLast = false;
    Shape counts;
    /// Of the uniform buffer with the counts, or with the sizes if it `buffersSizes`.
    int uniformBinding = 0;
    bool buffersSizes = false;
  };

  explicit KernelBuilder(Options options) : options(std::move(options)) {}

  /// A variable for an int with a known range.
  Expr variable(llvm::StringRef stem, const Value &value, Range range);
  /// A variable that stands for `value`, to keep the expressions built on it linear. The caller
  /// vouches that it lies on an axis of `extent`.
  Expr name(llvm::StringRef stem, const Expr &value, const Expr &extent);
  /// `size` as one push constant, however many parts it has.
  Expr pushed(const Expr &size);
  /// What the push constants `sizeConstant(0)`, `sizeConstant(1)`, ... must hold.
  const Shape &getSizes() const { return sizes; }
  static Value sizeConstant(size_t number);
  bool readsCounts() const { return hasReadCounts; }

  Value integer(const Expr &expr);
  Value condition(const Guard &guard);

  using Builder::onlyIf;
  void onlyIf(const Guard &guard, Body body);
  /// Runs `body` for `first`, `first + step`, ... below `end`.
  void loop(const Expr &first, const Expr &end, int64_t step,
            llvm::function_ref<void(const Expr &)> body);
  /// Runs `body` as long as `test` holds, and perhaps once if it never does.
  void repeatWhile(const Value &test, Body body);
  void barrier() { evaluate(call("barrier", {})); }

private:
  Statement::LoopForm loopForm() const;
  Value uniform(const char *name, size_t number) const;
  Expr asVariable(Range range, llvm::function_ref<Value()> define);
  Expr hoistedVariable(llvm::StringRef stem, const Value &value, Range range);
  size_t depthOf(const Expr &expr) const;
  Value atom(const Atom &atom);
  Value divide(const Atom &atom);
  Expr gatherSizes(const Expr &expr);
  Value sumOfTerms(const Expr &expr);

  Options options;
  Shape sizes;
  bool hasReadCounts = false;
};

/// A position from 0 to `last`, and 0 on an empty axis.
inline Value clampToAxis(const Value &position, const Value &last) {
  return call("max", {call("min", {position, last}), 0});
}

} // namespace vkmlc::codegen
