// The cells of recurrent layers. Free of MLIR, for the kernel generator.
#pragma once

#include "dialects/NN/Scalar.h"

#include <algorithm>
#include <array>

namespace vkmlc {

struct Cell {
  /// A linear GRU's reset gate scales the candidate's sum, and the other's the state before that.
  enum class Kind : uint8_t { Tanh, Relu, Gru, LinearGru, Lstm };

  Kind kind;
  llvm::StringLiteral name;
  int64_t gateCount, stateCount;

  bool resetsState() const { return kind == Kind::Gru; }

  /// One unit's next states, from what the input and the state give each gate. `apply` takes a
  /// function and two numbers, of which a function of one ignores the second.
  template <typename Number>
  std::array<Number, 2> step(const std::array<Number, 4> &terms, const std::array<Number, 4> &sums,
                             const std::array<Number, 2> &states, const Number &zero,
                             const auto &apply) const {
    using enum Function;
    auto gate = [&](Function activation, int number) {
      return apply(activation, apply(Add, terms[number], sums[number]), zero);
    };
    if (gateCount == 1)
      return {gate(kind == Kind::Tanh ? Tanh : Max, 0), zero};
    if (kind == Kind::Lstm) {
      const Number kept = apply(Mul, gate(Sigmoid, 2), states[1]), input = gate(Sigmoid, 0);
      const Number cell = apply(Add, kept, apply(Mul, input, gate(Tanh, 3)));
      const Number output = gate(Sigmoid, 1);
      return {apply(Mul, output, apply(Tanh, cell, zero)), cell};
    }
    const Number sum = resetsState() ? sums[2] : apply(Mul, gate(Sigmoid, 1), sums[2]);
    const Number candidate = apply(Tanh, apply(Add, terms[2], sum), zero);
    const Number change = apply(Sub, states[0], candidate);
    return {apply(Add, candidate, apply(Mul, gate(Sigmoid, 0), change)), zero};
  }
};

inline constexpr std::array kCells = {
    Cell{Cell::Kind::Tanh, "tanh", 1, 1}, Cell{Cell::Kind::Relu, "relu", 1, 1},
    Cell{Cell::Kind::Gru, "gru", 3, 1}, Cell{Cell::Kind::LinearGru, "linear_gru", 3, 1},
    Cell{Cell::Kind::Lstm, "lstm", 4, 2}};

/// Null if there is none of that name.
inline const Cell *findCell(llvm::StringRef name) {
  const auto *found = std::ranges::find(kCells, name, &Cell::name);
  return found == kCells.end() ? nullptr : found;
}

} // namespace vkmlc
