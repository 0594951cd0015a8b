#include "compiler/Codegen/Kernels/Functions.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {
namespace {

using enum Function;

// Each of these gives a null value for what it leaves to `onAnyType`. `b` is the last operand.

Value onUint32(Function function, const Value &a, const Value &b) {
  const Value x = as(kUint, a), y = as(kUint, b);
  // clang-format off
  switch (function) {
  case Div: return ifElse(equal(b, 0), 0, as(kInt, x / call("max", {y, 1U})));
  case Mod: case Remainder: return as(kInt, x % call("max", {y, 1U}));
  case Min: return as(kInt, call("min", {x, y}));
  case Max: return as(kInt, call("max", {x, y}));
  case Abs: return a;
  case Less: return x < y;
  case LessEqual: return x <= y;
  default: return {};
  }
  // clang-format on
}

Value onWord(Function function, const Value &a, const Value &b) {
  // clang-format off
  switch (function) {
  case Div: return call("safeDivide", {a, b});
  case Mod: return call("intModulo", {a, b});
  case Remainder: return call("intRemainder", {a, b});
  case Min: return call("min", {a, b});
  case Max: return call("max", {a, b});
  case ShiftLeft: return ifElse(as(kUint, b) < 32U, a << (b & 31), 0);
  case ShiftRight: return ifElse(as(kUint, b) < 32U, as(kInt, as(kUint, a) >> (b & 31)), 0);
  default: return {};
  }
  // clang-format on
}

Value onTwoWords(Function function, bool isSigned, const Value &a, const Value &b) {
  const char *less = isSigned ? "int64Less" : "uint64Less";
  auto divide = [&](const char *ifSigned, int part) {
    return isSigned ? call(ifSigned, {a, b}) : call("divideUnsigned", {a, b}).swizzle(part, 2);
  };
  // clang-format off
  switch (function) {
  case Add: return call("int64Add", {a, b});
  case Sub: return call("int64Subtract", {a, b});
  case Mul: return call("int64Multiply", {a, b});
  case Div: return divide("int64Divide", 0);
  case Mod: return divide("int64Modulo", 2);
  case Remainder: return divide("int64Remainder", 2);
  case Min: return ifElse(call(less, {a, b}), a, b);
  case Max: return ifElse(call(less, {a, b}), b, a);
  case Neg: return call("int64NegateIf", {boolLiteral(true), a});
  case Abs: return isSigned ? call("int64NegateIf", {a[1] < 0, a}) : a;
  case Less: return call(less, {a, b});
  case LessEqual: return !call(less, {b, a});
  case ShiftLeft: return call("int64ShiftLeft", {a, b});
  case ShiftRight: return call("int64ShiftRight", {a, b});
  default: return {};
  }
  // clang-format on
}

Value onFloat32(Function function, const Value &a, const Value &b) {
  // clang-format off
  switch (function) {
  case Div: return call("orderedDiv", {a, b});
  case ExactDiv: return call("exactDivide", {a, b});
  case Mod: return call("floatModulo", {a, b});
  case Remainder: return call("floatRemainder", {a, b});
  case Pow: return call("exactPow", {a, b});
  case Min: return call("minOrNan", {a, b});
  case Max: return b == 0.0F ? call("relu", a) : call("maxOrNan", {a, b});
  case Sqrt: return call("safeSqrt", a);
  case InverseSqrt: return call("safeInverseSqrt", a);
  case Exp: return call("safeExp", a);
  case Log: return call("safeLog", a);
  case Log1p: return call("logOnePlus", a);
  case Tanh: return call("safeTanh", a);
  case Sigmoid: return call("sigmoid", a);
  case Erf: return call("erf", a);
  case Sin: return call("shiftedSine", {a, ifElse(a < 0.0F, 2U, 0U)});
  case Cos: return call("shiftedSine", {a, 1U});
  case IsNan: return call("hasNanBits", a);
  case IsInf: return call("hasInfBits", a);
  default: return {};
  }
  // clang-format on
}

Value onFloat64(Function function, const Value &a, const Value &b) {
  // clang-format off
  switch (function) {
  case Div: case ExactDiv: return call("doubleDivide", {a, b});
  case Mod: return call("doubleModulo", {a, b});
  case Remainder: return call("doubleRemainder", {a, b});
  case Pow: return call("doublePow", {a, b});
  case Min: return call("doubleMin", {a, b});
  case Max: return call("doubleMax", {a, b});
  case Sqrt: return call("doubleSqrt", a);
  case InverseSqrt: return call("doubleDivide", {floatLiteral(kDouble, 1), call("doubleSqrt", a)});
  case Round: return call("doubleRound", a);
  case Exp: return call("doubleExp", a);
  case Log: return call("doubleLog", a);
  case Log1p: return call("doubleLogOnePlus", a);
  case Tanh: return call("doubleTanh", a);
  case Sigmoid: return call("doubleSigmoid", a);
  case Erf: return call("doubleErf", a);
  case IsNan: return call("isNanDouble", a);
  case IsInf: return call("isInfDouble", a);
  default: return {};
  }
  // clang-format on
}

Value onAnyType(Function function, const Value &a, const Value &b) {
  // clang-format off
  switch (function) {
  case Copy: case Require: return b;
  case Add: return a + b;
  case Sub: return a - b;
  case Mul: return a * b;
  case Neg: return -a;
  case Abs: return call("abs", a);
  case Floor: return call("floor", a);
  case Ceil: return call("ceil", a);
  case Round: return call("roundEven", a);
  case Equal: return equal(a, b);
  case Less: return a < b;
  case LessEqual: return a <= b;
  case And: return a && b;
  case Or: return a || b;
  case Not: return !a;
  case BitAnd: return a & b;
  case BitOr: return a | b;
  case BitXor: return a ^ b;
  default: throw InternalError("kernels have no " + info(function).name.str() + " of that type");
  }
  // clang-format on
}

/// Null where `applyFreely` leaves a driver no freedom that matters.
Value applyStrictly(Function function, bool isDouble, bool isExact, const Value &a,
                    const Value &b) {
  const bool rounds = isExact && !isDouble;
  // clang-format off
  switch (function) {
  case Add: return call(isDouble ? "doubleAdd" : "orderedAdd", {a, b});
  case Sub: return isDouble ? call("doubleAdd", {a, -b}) : call("orderedSub", {a, b});
  case Mul: return call(isDouble ? "doubleMul" : "orderedMul", {a, b});
  case Div: return rounds ? call("exactDivide", {a, b}) : Value();
  case Sqrt: return rounds ? call("exactSqrt", a) : Value();
  case Exp: return rounds ? call("exactExp", a) : Value();
  case Log: return rounds ? call("exactLog", a) : Value();
  default: return {};
  }
  // clang-format on
}

Value applyFreely(Function function, ElementType type, Value a, const Value &b) {
  const bool isNarrow = info(BitAnd).accepts(type) && info(type).bitCount < 32;
  // The sign of a narrow integer must not be shifted in.
  if (isNarrow && function == ShiftRight)
    a = reinterpret(type, ElementType::U32, a);
  Value result = type == ElementType::F64    ? onFloat64(function, a, b)
                 : isFloat(type)             ? onFloat32(function, a, b)
                 : info(type).byteCount == 8 ? onTwoWords(function, type == ElementType::I64, a, b)
                 : type == ElementType::U32  ? onUint32(function, a, b)
                                             : Value();
  if (result.isNull() && heldType(type) == kInt)
    result = onWord(function, a, b);
  if (result.isNull())
    result = onAnyType(function, a, b);
  const bool mayOverflow =
      llvm::is_contained({Add, Sub, Mul, Div, Neg, Abs, ShiftLeft, ShiftRight}, function);
  return isNarrow && mayOverflow ? extractElement(type, result) : result;
}

} // namespace

Value applyInOrder(Function function, ElementType operandType, ElementType resultType,
                   llvm::ArrayRef<Value> operands, bool isExact) {
  const Value &first = operands.front(), &last = operands.back();
  if (function == Cast)
    return convert(operandType, resultType, first);
  if (function == BitCast)
    return reinterpret(operandType, resultType, first);
  if (function == Select)
    return choose(first, operands[1], last);
  const Value strict =
      isFloat(operandType)
          ? applyStrictly(function, operandType == ElementType::F64, isExact, first, last)
          : Value();
  return strict.isNull() ? applyFreely(function, operandType, first, last) : strict;
}

Value accumulate(Function combiner, ElementType type, const Value &a, const Value &b) {
  return applyFreely(combiner, type, a, b);
}

Value toIndex(ElementType type, const Value &value) {
  return type == ElementType::I64 ? call("saturateToInt", value) : value;
}

} // namespace vkmlc::codegen
