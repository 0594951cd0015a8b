#include "runtime/pack/Expressions.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <utility>

namespace vkpack {
namespace {

using format::Operation;

bool isBinary(Operation operation) { return operation >= Operation::Add; }

std::optional<int64_t> add(int64_t a, int64_t b) {
  if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b)
    return std::nullopt;
  return a + b;
}

std::optional<int64_t> multiply(int64_t a, int64_t b) {
  if (a == 0 || (std::in_range<int32_t>(a) && std::in_range<int32_t>(b)))
    return a * b;
  const auto wrapped = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  if ((a == -1 && b == INT64_MIN) || wrapped / a != b)
    return std::nullopt;
  return wrapped;
}

std::optional<int64_t> apply(Operation operation, int64_t a, int64_t b) {
  switch (operation) {
  case Operation::Add:
    return add(a, b);
  case Operation::Multiply:
    return multiply(a, b);
  case Operation::FloorDivide:
    return b <= 0 ? 0 : (a / b) - (a % b < 0 ? 1 : 0);
  case Operation::Modulo:
    return b <= 0 ? 0 : (a % b) + (a % b < 0 ? b : 0);
  case Operation::Minimum:
    return std::min(a, b);
  default:
    return std::max(a, b);
  }
}

} // namespace

void checkExpressions(const ExpressionTable &table, size_t first, size_t symbolCount,
                      size_t axisCount) {
  for (uint32_t i = 0; i < table.size(); ++i) {
    const format::Expression &expression = *table[i];
    const Operation operation = expression.operation();
    const size_t number = first + i;
    if (operation > Operation::MAX)
      fail(VKPACK_BAD_PACK, "expression {} has the unknown operation {}", number,
           static_cast<uint32_t>(operation));
    if (operation == Operation::Symbol && expression.a() >= symbolCount)
      fail(VKPACK_BAD_PACK, "expression {} uses symbol {}, but there are {}", number,
           expression.a(), symbolCount);
    if ((operation == Operation::PieceStart || operation == Operation::PieceLength) &&
        expression.a() >= axisCount)
      fail(VKPACK_BAD_PACK, "expression {} uses a piece's axis {}, but there are {}", number,
           expression.a(), axisCount);
    if (isBinary(operation) && std::max(expression.a(), expression.b()) >= number)
      fail(VKPACK_BAD_PACK, "expression {} uses one that does not come before it", number);
  }
}

std::vector<uint32_t> symbolsUsedBy(const ExpressionTable &table, uint32_t expression) {
  std::vector<uint32_t> symbols;
  std::vector<bool> used(size_t{expression} + 1);
  used.back() = true;
  for (uint32_t i = expression + 1; i-- > 0;) {
    const format::Expression &each = *table[i];
    if (used[i] && each.operation() == Operation::Symbol)
      symbols.push_back(each.a());
    if (used[i] && isBinary(each.operation()))
      used[each.a()] = used[each.b()] = true;
  }
  std::ranges::sort(symbols);
  symbols.erase(std::ranges::unique(symbols).begin(), symbols.end());
  return symbols;
}

std::vector<bool> findUsesOfSymbolsFrom(const ExpressionTable &table, size_t first) {
  std::vector<bool> uses;
  for (const format::Expression *each : table)
    uses.push_back(isBinary(each->operation())
                       ? uses[each->a()] || uses[each->b()]
                       : each->operation() == Operation::Symbol && each->a() >= first);
  return uses;
}

void Values::evaluateRoot(const ExpressionTable &table, std::span<const int64_t> symbols) {
  values.clear();
  rootCount = table.size();
  append(table, symbols, {});
}

void Values::evaluatePiece(const ExpressionTable &table, std::span<const int64_t> symbols,
                           std::span<const Interval> piece) {
  values.resize(rootCount);
  append(table, symbols, piece);
}

void Values::append(const ExpressionTable &table, std::span<const int64_t> symbols,
                    std::span<const Interval> piece) {
  for (const format::Expression *expression : table) {
    const uint32_t a = expression->a();
    const uint32_t b = expression->b();
    std::optional<int64_t> value;
    switch (expression->operation()) {
    case Operation::Constant:
      value = static_cast<int64_t>((uint64_t{b} << 32) | a);
      break;
    case Operation::Symbol:
      if (!symbols.empty())
        value = symbols[a];
      break;
    case Operation::PieceStart:
      value = piece[a].start;
      break;
    case Operation::PieceLength:
      value = piece[a].length;
      break;
    default:
      if (values[a] && values[b])
        value = apply(expression->operation(), *values[a], *values[b]);
    }
    values.push_back(value);
  }
}

int64_t Values::operator[](uint32_t expression) const {
  if (!values[expression])
    fail(VKPACK_INVALID_ARGUMENT, "the sizes are too large: one overflows 64 bits");
  return *values[expression];
}

uint64_t Values::notNegative(uint32_t expression, const char *what) const {
  const int64_t value = (*this)[expression];
  if (value < 0)
    fail(VKPACK_BAD_PACK, "the pack makes {} negative: {}", what, value);
  return static_cast<uint64_t>(value);
}

} // namespace vkpack
