#include "compiler/Codegen/IR/Value.h"

#include "compiler/Support/Errors.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"

#include <bit>

namespace vkmlc::codegen {
namespace {

void require(bool holds, llvm::StringRef what, llvm::ArrayRef<Value> operands) {
  if (holds)
    return;
  std::string message = "a kernel builds " + what.str() + " from";
  for (const Value &operand : operands)
    message += " " + operand.type().name();
  throw InternalError(message);
}

Value make(Op op, Type type, llvm::ArrayRef<Value> operands, int64_t bits = 0) {
  return Value(Value::Node{op, type, llvm::SmallVector<Value, 2>(operands), bits});
}

/// The axes of an array that no index has been given for.
size_t countOpenAxes(const Value &value) {
  if (value->op == Op::Element)
    return countOpenAxes(value->operands[0]) - 1;
  if (value->op != Op::Variable)
    return 0;
  using enum Variable::Kind;
  return llvm::is_contained({ReadBuffer, WriteBuffer, ReadWriteBuffer}, value->variable->kind)
             ? 1
             : value->variable->extents.size();
}

Value chooseBy(Op op, const Value &condition, const Value &ifTrue, const Value &ifFalse) {
  require(condition.type() == kBool && ifTrue.type() == ifFalse.type(), "a choice",
          {condition, ifTrue, ifFalse});
  if (condition->op == Op::Literal)
    return condition->bits != 0 ? ifTrue : ifFalse;
  return make(op, ifTrue.type(), {condition, ifTrue, ifFalse});
}

} // namespace

Value::Value(Node made) {
  llvm::hash_code hash = llvm::hash_combine(made.op, made.type.scalar, made.bits, made.definition);
  if (made.variable) {
    hash = llvm::hash_value(made.variable->name);
    made.readsMutable = made.variable->isMutable();
  }
  for (const Value &operand : made.operands) {
    hash = llvm::hash_combine(hash, operand->hash);
    made.readsMutable |= operand->readsMutable;
  }
  made.hash = hash;
  node = std::make_shared<const Node>(std::move(made));
}

Value::Value(int64_t number) : Value(integerLiteral(kInt, number)) {}
Value::Value(unsigned number) : Value(integerLiteral(kUint, number)) {}
Value::Value(float number) : Value(floatLiteral(kFloat, number)) {}

Value::Value(const Variable &variable, Type type)
    : Value(Node{.op = Op::Variable,
                 .type = type,
                 .variable = std::make_shared<const Variable>(variable)}) {}

bool operator==(const Value &a, const Value &b) {
  if (a.node == b.node || a.isNull() || b.isNull())
    return a.node == b.node;
  return a->hash == b->hash && a->op == b->op && a->type == b->type && a->bits == b->bits &&
         a->definition == b->definition && a->operands == b->operands &&
         (a->op != Op::Variable || a->variable->name == b->variable->name);
}

bool Value::isCallOf(const Definition &function) const {
  return !isNull() && node->op == Op::Call && node->definition == &function;
}

void Value::walk(llvm::function_ref<void(const Value &)> visit) const {
  visit(*this);
  for (const Value &operand : node->operands)
    operand.walk(visit);
}

Value Value::operator[](const Value &index) const {
  const bool isArray = countOpenAxes(*this) > 0;
  require(index.type().isInteger() && index.type().isScalar() && (isArray || type().width > 1),
          "an element", {*this, index});
  if (isArray)
    return make(Op::Element, type(), {*this, index});
  return index->op == Op::Literal ? swizzle(static_cast<int>(index->bits), 1)
                                  : make(Op::Component, *type().scalar, {*this, index});
}

Value Value::swizzle(int first, int width) const {
  require(first >= 0 && first + width <= type().width, "a swizzle", *this);
  if (width == type().width)
    return *this;
  const Type part(*type().scalar, width);
  if (node->op == Op::Construct && node->operands.size() == type().width &&
      node->operands[first].type() == part)
    return node->operands[first];
  return make(Op::Swizzle, part, *this, first);
}

Value Value::apply(Op op, const Value &operand) {
  const Type type = operand.type();
  require(op == Op::Not ? type == kBool : type.isInteger() || (op == Op::Neg && type.isFloat()),
          "a negation", operand);
  return make(op, type, operand);
}

Value Value::apply(Op op, const Value &a, const Value &b) {
  const Type left = a.type(), right = b.type();
  if (op >= Op::Less) {
    const bool isEquality = op == Op::Equal || op == Op::NotEqual;
    require(left == right &&
                (isEquality || (left.isScalar() && (left == kBool) == (op >= Op::And))),
            "a condition", {a, b});
    return make(op, kBool, {a, b});
  }
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  const bool takesFloats = op != Op::Rem && op <= Op::Sub;
  require((shifts ? right.isInteger() : left.scalar == right.scalar) &&
              (left.isInteger() || (takesFloats && left.isFloat())) &&
              (right.isScalar() || (left.isScalar() && !shifts) ||
               (left.width == right.width && left.use == right.use)),
          "an operation", {a, b});
  return make(op, right.isScalar() ? left : right, {a, b});
}

Value integerLiteral(const ScalarType &type, int64_t number) {
  if (type.bitCount == 32 && (number < INT32_MIN || number > UINT32_MAX))
    throw InternalError("a kernel has the 32-bit literal " + std::to_string(number));
  return make(Op::Literal, type, {}, &type == &kInt ? static_cast<int32_t>(number) : number);
}

Value floatLiteral(const ScalarType &type, double number) {
  return make(Op::Literal, type, {}, std::bit_cast<int64_t>(number));
}

Value zeroOf(Type type) { return as(type, make(Op::Literal, *type.scalar, {})); }

Value choose(const Value &condition, const Value &ifTrue, const Value &ifFalse) {
  return chooseBy(Op::Select, condition, ifTrue, ifFalse);
}

Value ifElse(const Value &condition, const Value &ifTrue, const Value &ifFalse) {
  return chooseBy(Op::IfElse, condition, ifTrue, ifFalse);
}

Value construct(Type type, llvm::ArrayRef<Value> parts) {
  if (parts.size() == 1 && parts[0].type() == type)
    return parts[0];
  // An integer is the same again after a change of its sign's meaning.
  if (parts.size() == 1 && parts[0]->op == Op::Construct && type.isInteger() &&
      parts[0].type().isInteger() && parts[0].type().scalar->bitCount == type.scalar->bitCount &&
      parts[0].type().width == type.width && parts[0]->operands.size() == 1 &&
      parts[0]->operands[0].type() == type)
    return parts[0]->operands[0];
  int width = 0;
  for (const Value &part : parts)
    width += part.type().width;
  require(width == type.width || width == 1, type.name(), parts);
  return make(Op::Construct, type, parts);
}

Value call(const Definition &function, llvm::ArrayRef<Value> arguments) {
  require(arguments.size() == function.parameters.size(), function.name, arguments);
  Type any = kAny;
  for (auto [parameter, argument] : llvm::zip_equal(function.parameters, arguments)) {
    if (parameter == kAny && any == kAny)
      any = argument.type();
    require(argument.type() == (parameter == kAny ? any : parameter), function.name, arguments);
  }
  return Value(Value::Node{.op = Op::Call,
                           .type = function.type == kAny ? any : function.type,
                           .operands = llvm::SmallVector<Value, 2>(arguments),
                           .definition = &function});
}

Value global(const Definition &variable) {
  return Value(Value::Node{.op = Op::Global, .type = variable.type, .definition = &variable});
}

Value loadAt(Type type, const Value &address, const Value &index) {
  require(address.type() == kUint64 && index.type() == kInt, "a load", {address, index});
  return make(Op::LoadAt, type, {address, index});
}

Value matrixAt(Type type, const Value &array, const Value &offset, const Value &stride,
               bool isColumnMajor) {
  require(type.isMatrix() && countOpenAxes(array) == 1 && offset.type() == kUint &&
              stride.type() == kUint,
          "a matrix", {array, offset, stride});
  return make(Op::MatrixAt, type, {array, offset, stride}, isColumnMajor ? 1 : 0);
}

Value multiplyMatrices(const Value &left, const Value &right, const Value &accumulator) {
  require(left.type().use == MatrixUse::Left && right.type().use == MatrixUse::Right &&
              accumulator.type().use == MatrixUse::Accumulator,
          "a matmul", {left, right, accumulator});
  return make(Op::MatrixMulAdd, accumulator.type(), {left, right, accumulator});
}

} // namespace vkmlc::codegen
