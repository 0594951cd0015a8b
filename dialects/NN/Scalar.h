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
};

struct ElementTypeInfo {
  enum class Kind : uint8_t { Float, Signed, Unsigned, Bool };

  ElementType type;
  llvm::StringLiteral name; ///< As NumPy calls it.
  Kind kind;
  int64_t byteCount;
};

llvm::ArrayRef<ElementTypeInfo> allElementTypes();
const ElementTypeInfo &info(ElementType type);
inline bool isFloat(ElementType type) { return info(type).kind == ElementTypeInfo::Kind::Float; }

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
  Add,
  Sub,
  Mul,
  Div,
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
  Select,
};

struct FunctionInfo {
  enum class Domain : uint8_t { Any, Number, Float, Bool };

  Function function;
  llvm::StringLiteral name;
  size_t arity;
  Domain domain;
  /// Whether the result is bool whatever the operands are.
  bool isComparison = false;

  bool accepts(ElementType type) const;
};

const FunctionInfo &info(Function function);
std::optional<Function> functionNamed(llvm::StringRef name);

/// The reference meaning of `function`. `operandType` is that of the last operand.
Scalar apply(Function function, ElementType operandType, ElementType resultType,
             llvm::ArrayRef<Scalar> operands);
/// What a reduction by Add, Mul, Min or Max gives for no elements.
Scalar identityOf(Function combiner, ElementType type);

} // namespace vkmlc
