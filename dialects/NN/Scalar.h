// Element types and the functions of single elements. Free of MLIR, for the kernel generator.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace vkmlc {

/// Numbered as in ONNX and in the pack format.
enum class ElementType : uint8_t {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  F8E4M3FN = 17,
  F8E4M3FNUZ = 18,
  F8E5M2 = 19,
  F8E5M2FNUZ = 20,
  U4 = 21,
  I4 = 22,
  F4E2M1 = 23,
  F8E8M0 = 24,
  U2 = 25,
  I2 = 26,
};

struct ElementTypeInfo {
  enum class Kind : uint8_t { Float, Signed, Unsigned, Bool };

  ElementType type;
  llvm::StringLiteral name; ///< As NumPy calls it.
  Kind kind;
  /// On the host, and in inputs and outputs. A smaller element lies in the low bits of its byte.
  int64_t byteCount;
  int64_t bitCount = 8 * byteCount;
};

llvm::ArrayRef<ElementTypeInfo> allElementTypes();
const ElementTypeInfo &info(ElementType type);
inline bool isFloat(ElementType type) { return info(type).kind == ElementTypeInfo::Kind::Float; }
/// Kernels hold a float of fewer than 32 bits as a float32. Only a cast to it rounds.
inline bool isNarrowFloat(ElementType type) { return isFloat(type) && info(type).byteCount < 4; }

/// One element. Floats use `real`; integers and booleans use `integer`.
struct Scalar {
  double real = 0;
  int64_t integer = 0;

  static Scalar of(ElementType type, double value);
  double toDouble(ElementType type) const;
};

Scalar loadScalar(ElementType type, const char *from);
/// Rounds or wraps the value to `type`.
void storeScalar(ElementType type, Scalar value, char *to);

enum class Function : uint8_t {
  Copy,
  Cast,
  BitCast, ///< The operand's bits, cut off or extended with zeros.
  Add,
  Sub,
  Mul,
  Div,
  ExactDiv,  ///< Correctly rounded, which a device's division is not.
  Mod,       ///< With the divisor's sign.
  Remainder, ///< With the dividend's sign.
  Pow,
  Min,
  Max,
  Neg,
  Abs,
  Floor,
  Ceil,
  Round,
  Sqrt,
  InverseSqrt,
  Exp,
  Log,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Sin,
  Cos,
  IsNan,
  IsInf,
  Equal,
  Less,
  LessEqual,
  And,
  Or,
  Not,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft, ///< Both shifts bring in zeros, and give zero for a distance out of range.
  ShiftRight,
  Select,
  Require, ///< Its second operand. The run fails unless the first is true.
};

struct FunctionInfo {
  enum class Domain : uint8_t { Any, Number, Float, Integer, Bool };

  Function function;
  llvm::StringLiteral name;
  size_t arity;
  Domain domain;
  /// Whether the result is bool whatever the operands are.
  bool isComparison = false;

  bool accepts(ElementType type) const;
};

const FunctionInfo &info(Function function);
/// Whether the operand's type leaves the result's open.
inline bool isConversion(Function function) {
  return function == Function::Cast || function == Function::BitCast;
}
/// Whether kernels have it. `operandType` is that of the last operand.
bool runsOnDevice(Function function, ElementType operandType);
std::optional<Function> functionNamed(llvm::StringRef name);

/// The reference meaning of `function`. `operandType` is that of the last operand.
Scalar apply(Function function, ElementType operandType, ElementType resultType,
             llvm::ArrayRef<Scalar> operands);
/// What a reduction by Add, Mul, Min or Max gives for no elements.
Scalar identityOf(Function combiner, ElementType type);

} // namespace vkmlc
