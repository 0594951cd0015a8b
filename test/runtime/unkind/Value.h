#pragma once

#include "test/runtime/unkind/Module.h"

#include <variant>

namespace vkpack::unkind {

/// Instructions of GLSL.std.450.
enum class Glsl : uint8_t {
  Round = 1,
  RoundEven = 2,
  Trunc = 3,
  FAbs = 4,
  FSign = 6,
  Floor = 8,
  Sin = 13,
  Cos = 14,
  Tanh = 21,
  Pow = 26,
  Exp = 27,
  Log = 28,
  Exp2 = 29,
  Log2 = 30,
  Sqrt = 31,
  InverseSqrt = 32,
  FMin = 37,
  UMin = 38,
  SMin = 39,
  FMax = 40,
  UMax = 41,
  SMax = 42,
  FClamp = 43,
  Fma = 50,
  PackHalf2x16 = 58,
  UnpackHalf2x16 = 62,
  NMin = 79,
  NMax = 80,
};

/// A scalar or a vector in a module. Arithmetic on it appends to the module's code, in a form that
/// the driver may neither regroup nor fold away.
struct Value {
  Module *module;
  Id id;

  [[nodiscard]] Type type() const { return module->typeOfValue(id); }
  /// A constant of the same type.
  [[nodiscard]] Value like(double number) const;
  /// `op` of this and `others`, with a result of type `result`.
  [[nodiscard]] Value apply(spv::Op op, const Type &result, Words others = {}) const;
  Value operator[](uint32_t component) const;
};
using Values = std::vector<Value>;

/// A number stands for a constant of the other operand's type.
using Operand = std::variant<Value, double>;

Value operator+(Value a, Operand b);
Value operator-(Value a, Operand b);
Value operator*(Value a, Operand b);
/// Integers are divided, shifted and compared as unsigned ones.
Value operator/(Value a, Operand b);
Value operator>>(Value a, Operand b);
Value operator<<(Value a, Operand b);
Value operator<(Value a, Operand b);
Value operator>(Value a, Operand b);
Value equal(Value a, Operand b);
/// Of integers or of booleans.
Value operator&(Value a, Operand b);
Value operator|(Value a, Operand b);
Value operator^(Value a, Operand b);

/// One condition may serve all the components of vectors.
Value select(Value condition, Value ifTrue, Value ifFalse);
Value call(Glsl function, Value x, Words others = {});
/// A vector of these scalars.
Value join(const Values &components);
/// A float at this width. Anything that has the width already stays as it is.
Value convert(Value x, uint32_t bitCount);
/// One that is a uint, whose variable is declared if need be.
Value loadBuiltIn(Module &module, spv::BuiltIn builtIn);
Value isNan(Value x);
Value bitsOf(Value x);
Value floatWithBits(Value bits);

} // namespace vkpack::unkind
