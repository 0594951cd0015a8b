// A kernel's values: typed expression trees, which are equal if they are built alike.
#pragma once

#include "compiler/Codegen/IR/Type.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <memory>
#include <vector>

namespace vkmlc::codegen {

enum class Op : uint8_t {
  Literal,
  Variable,
  Global,    ///< A definition that is no function.
  Call,      ///< Of a definition.
  Construct, ///< Converts a value, repeats it, or makes a vector of several.
  Swizzle,   ///< Consecutive components of a vector.
  Component, ///< Of a vector, by an int.
  Element,   ///< Of an array, by an index for each of its axes.
  LoadAt,    ///< From a device address, by an index.
  MatrixAt,  ///< In a shared array, by an offset and a stride. It can only be assigned, or from.
  MatrixMulAdd,
  Select, ///< Computes both sides.
  IfElse, ///< Computes one side.
  Neg,
  Not,
  BitNot,
  Mul,
  Div,
  Rem,
  Add,
  Sub,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitXor,
  BitOr,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Equal,
  NotEqual,
  And, ///< Like Or, it computes its right side only if that matters.
  Or,
};

/// In a signature, whatever type the first such argument has.
inline constexpr ScalarType kAny{ScalarType::Kind::None, 0, "any"};

/// A function or a global that GLSL has, or that is written in it by hand.
struct Definition {
  llvm::StringRef name;
  Type type;
  std::vector<Type> parameters;
  /// The definitions that `source` names.
  std::vector<llvm::StringRef> uses;
  llvm::StringRef source;
  std::vector<const char *> extensions;
};

struct Variable {
  enum class Kind : uint8_t {
    Let, ///< Assigned once, where it is declared.
    Local,
    Shared,
    PushConstant,
    UniformBuffer,
    ReadBuffer,
    WriteBuffer,
    ReadWriteBuffer,
    SampledImage,
    StorageImage,
    TexelBuffer,
  };

  Kind kind;
  /// It tells the variable from all others of its program.
  std::string name;
  /// Of a shared or uniform array. The variable's type is that of an element.
  llvm::SmallVector<int64_t, 2> extents;
  int binding = 0;
  /// Of a storage image or a texel buffer.
  const char *format = "";

  bool isMutable() const {
    return kind == Kind::Local || kind == Kind::Shared || kind == Kind::ReadWriteBuffer;
  }
};

/// Whatever builds a value from operands of the wrong types throws an InternalError.
class Value {
public:
  struct Node;

  Value() = default;
  explicit Value(Node node);
  /// Literals of type int, uint and float.
  Value(int64_t number);
  Value(int number) : Value(int64_t{number}) {}
  Value(unsigned number);
  Value(float number);
  Value(const Variable &variable, Type type);

  bool isNull() const { return node == nullptr; }
  const Node *operator->() const { return node.get(); }
  Type type() const;
  bool isCallOf(const Definition &function) const;

  /// An element of an array, or a component of a vector.
  Value operator[](const Value &index) const;
  Value swizzle(int first, int width) const;
  /// Calls `visit` with the value and all that it is made of.
  void walk(llvm::function_ref<void(const Value &)> visit) const;

  /// Whether both are built alike. `equal` builds a comparison.
  friend bool operator==(const Value &a, const Value &b);

  static Value apply(Op op, const Value &operand);
  /// A scalar may stand beside a vector. Only a shift's operands may differ in their elements.
  static Value apply(Op op, const Value &a, const Value &b);

  friend Value operator-(const Value &a) { return apply(Op::Neg, a); }
  friend Value operator~(const Value &a) { return apply(Op::BitNot, a); }
  friend Value operator!(const Value &a) { return apply(Op::Not, a); }
  friend Value operator*(const Value &a, const Value &b) { return apply(Op::Mul, a, b); }
  friend Value operator/(const Value &a, const Value &b) { return apply(Op::Div, a, b); }
  friend Value operator%(const Value &a, const Value &b) { return apply(Op::Rem, a, b); }
  friend Value operator+(const Value &a, const Value &b) { return apply(Op::Add, a, b); }
  friend Value operator-(const Value &a, const Value &b) { return apply(Op::Sub, a, b); }
  friend Value operator<<(const Value &a, const Value &b) { return apply(Op::ShiftLeft, a, b); }
  friend Value operator>>(const Value &a, const Value &b) { return apply(Op::ShiftRight, a, b); }
  friend Value operator&(const Value &a, const Value &b) { return apply(Op::BitAnd, a, b); }
  friend Value operator^(const Value &a, const Value &b) { return apply(Op::BitXor, a, b); }
  friend Value operator|(const Value &a, const Value &b) { return apply(Op::BitOr, a, b); }
  friend Value operator<(const Value &a, const Value &b) { return apply(Op::Less, a, b); }
  friend Value operator<=(const Value &a, const Value &b) { return apply(Op::LessEqual, a, b); }
  friend Value operator>(const Value &a, const Value &b) { return apply(Op::Greater, a, b); }
  friend Value operator>=(const Value &a, const Value &b) { return apply(Op::GreaterEqual, a, b); }
  friend Value operator&&(const Value &a, const Value &b) { return apply(Op::And, a, b); }
  friend Value operator||(const Value &a, const Value &b) { return apply(Op::Or, a, b); }

  struct Hash {
    size_t operator()(const Value &value) const;
  };

private:
  std::shared_ptr<const Node> node;
};

using Values = llvm::SmallVector<Value, 4>;

struct Value::Node {
  Op op;
  Type type;
  llvm::SmallVector<Value, 2> operands;
  /// Literal: an integer, or the bits of a double. Swizzle: the first component. MatrixAt: whether
  /// it is column-major.
  int64_t bits = 0;
  std::shared_ptr<const Variable> variable;
  const Definition *definition = nullptr;

  /// These follow from the above.
  size_t hash = 0;
  bool readsMutable = false;
};

inline Type Value::type() const { return node->type; }
inline size_t Value::Hash::operator()(const Value &value) const { return value->hash; }

Value integerLiteral(const ScalarType &type, int64_t number);
Value floatLiteral(const ScalarType &type, double number);
inline Value boolLiteral(bool truth) { return integerLiteral(kBool, truth ? 1 : 0); }
Value zeroOf(Type type);

inline Value equal(const Value &a, const Value &b) { return Value::apply(Op::Equal, a, b); }
inline Value notEqual(const Value &a, const Value &b) { return Value::apply(Op::NotEqual, a, b); }
/// With no branch.
Value choose(const Value &condition, const Value &ifTrue, const Value &ifFalse);
/// Only the chosen side is computed.
Value ifElse(const Value &condition, const Value &ifTrue, const Value &ifFalse);
Value construct(Type type, llvm::ArrayRef<Value> parts);
inline Value as(Type type, const Value &value) { return construct(type, value); }
Value call(const Definition &function, llvm::ArrayRef<Value> arguments);
Value global(const Definition &variable);
/// Element `index` of the array of `type` at a uint64 address.
Value loadAt(Type type, const Value &address, const Value &index);
/// The offset and the stride count the array's elements.
Value matrixAt(Type type, const Value &array, const Value &offset, const Value &stride,
               bool isColumnMajor = false);
/// `left * right + accumulator`.
Value multiplyMatrices(const Value &left, const Value &right, const Value &accumulator);

} // namespace vkmlc::codegen
