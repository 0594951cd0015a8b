#pragma once

#include "runtime/format/pack_generated.h"

#include <optional>
#include <span>
#include <vector>

namespace vkpack {

using ExpressionTable = flatbuffers::Vector<const format::Expression *>;

/// Checks that each expression is known and uses only what exists before it. `first` is the number
/// of the table's first. `axisCount` is that of the alternative, and 0 for the root's table.
void checkExpressions(const ExpressionTable &table, size_t first, size_t symbolCount,
                      size_t axisCount);

/// The symbols that one of the root's expressions depends on, in their order.
std::vector<uint32_t> symbolsUsedBy(const ExpressionTable &table, uint32_t expression);

/// For each of the root's expressions, whether it depends on a symbol from `first` on.
std::vector<bool> findUsesOfSymbolsFrom(const ExpressionTable &table, size_t first);

/// The part of an alternative's axis that a piece covers.
struct Interval {
  int64_t start;
  int64_t length;
};

/// The values of checked expressions. One that overflows has none, and nor has any that uses it.
/// That is an error only when it is asked for, since the table also serves what does not run.
class Values {
public:
  /// Evaluates the root's table. Without `symbols`, only what is constant has a value.
  void evaluateRoot(const ExpressionTable &table, std::span<const int64_t> symbols);
  /// Evaluates an alternative's table, in place of the one before.
  void evaluatePiece(const ExpressionTable &table, std::span<const int64_t> symbols,
                     std::span<const Interval> piece);

  [[nodiscard]] std::optional<int64_t> find(uint32_t expression) const {
    return values[expression];
  }
  /// Fails if there is no value.
  [[nodiscard]] int64_t operator[](uint32_t expression) const;
  /// Also fails if it is negative. `what` names it in that error.
  [[nodiscard]] uint64_t notNegative(uint32_t expression, const char *what) const;

private:
  void append(const ExpressionTable &table, std::span<const int64_t> symbols,
              std::span<const Interval> piece);

  std::vector<std::optional<int64_t>> values;
  size_t rootCount = 0;
};

} // namespace vkpack
