// Values with C++'s operators, so that an importer's formula reads as it does on paper.
#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// A value, and the node that builds whatever is computed from it.
class Tensor {
public:
  /// A tensor, or a number that stands for a scalar of the other operand's type.
  class Operand;

  Tensor(Node &node, mlir::Value value) : owner(&node), value(value) {}
  static Tensor input(Node &node, size_t position) { return {node, node.input(position)}; }
  static Tensor iota(Node &node, const Expr &formula, const Shape &shape,
                     ElementType type = ElementType::I32);
  /// A constant of rank 1.
  template <typename List>
  static Tensor list(Node &node, const List &values, ElementType type) {
    nn::HostTensor table(type, {std::ssize(values)});
    for (auto [offset, value] : llvm::enumerate(values)) {
      if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(value)>>)
        table.set(offset, {.real = static_cast<double>(value), .integer = value});
      else
        table.set(offset, Scalar::of(type, value));
    }
    return {node, node.constant(table)};
  }

  operator mlir::Value() const { return value; }
  Node &node() const { return *owner; }
  const Shape &shape() const { return nn::shapeOf(value); }
  int64_t rank() const { return nn::rankOf(value); }
  ElementType type() const { return nn::elementTypeOf(value); }

  /// Scalars of this tensor's type.
  Tensor scalar(double number) const { return with(owner->scalar(value, number)); }
  Tensor size(const Expr &size) const { return with(owner->sizeAsScalar(size, type())); }

  Tensor cast(ElementType to) const { return with(owner->cast(value, to)); }
  /// In float32, unless it is float64. Narrower types would round each step of a formula.
  Tensor widen() const { return type() == ElementType::F64 ? *this : cast(ElementType::F32); }
  Tensor apply(Function function) const { return with(owner->apply(function, value)); }
  Tensor clamp(const Operand &low, const Operand &high) const;
  /// This tensor, in a run that fails with the words `failure` unless all of `holds` is true.
  Tensor require(const Tensor &holds, const std::string &failure) const {
    return with(owner->require(holds, value, failure));
  }
  /// Integers that must be from `low` to `high`. They are clamped too, since the run goes on to its
  /// end. `what` is one of them, as "an index".
  Tensor requireWithin(const Expr &low, const Expr &high, const std::string &what) const;

  Tensor reshape(const Shape &to) const { return with(owner->reshape(value, to)); }
  /// With `count` new axes of length 1 at `axis`.
  Tensor unsqueeze(int64_t axis, int64_t count = 1) const;
  Tensor transpose(llvm::ArrayRef<int64_t> order) const {
    return with(owner->transpose(value, order));
  }
  Tensor slice(int64_t axis, const Expr &start, const Expr &count) const {
    return with(owner->slice(value, axis, start, count));
  }
  /// Crops the end of `axis`, or pads it with zeros.
  Tensor withLength(int64_t axis, const Expr &length) const;
  Tensor gather(mlir::Value indices, int64_t axis = 0) const {
    return with(owner->gather(value, indices, axis));
  }
  Tensor reduce(Function combiner, llvm::ArrayRef<int64_t> axes) const {
    return with(owner->reduce(combiner, value, axes));
  }
  Tensor contract(const nn::ContractOp::Labels &labels, mlir::Value other) const {
    return with(owner->contract(labels, value, other));
  }

private:
  Tensor with(mlir::Value other) const { return {*owner, other}; }

  Node *owner;
  mlir::Value value;
};

class Tensor::Operand {
public:
  Operand(const Tensor &tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  /// One of the two must be a tensor.
  Tensor beside(const Operand &other) const;

private:
  std::optional<Tensor> tensor;
  double number = 0;
};

std::string outOfRange(const std::string &what, const Expr &low, const Expr &high);

Tensor binary(Function function, const Tensor::Operand &a, const Tensor::Operand &b);
Tensor where(const Tensor &condition, const Tensor::Operand &a, const Tensor::Operand &b);

inline Tensor operator+(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Add, a, b);
}
inline Tensor operator-(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Sub, a, b);
}
inline Tensor operator*(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Mul, a, b);
}
inline Tensor operator/(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Div, a, b);
}
inline Tensor operator<(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Less, a, b);
}
inline Tensor operator<=(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::LessEqual, a, b);
}
inline Tensor isEqual(const Tensor::Operand &a, const Tensor::Operand &b) {
  return binary(Function::Equal, a, b);
}
inline Tensor operator&(const Tensor &a, const Tensor &b) { return binary(Function::And, a, b); }
inline Tensor operator|(const Tensor &a, const Tensor &b) { return binary(Function::Or, a, b); }
inline Tensor operator-(const Tensor &a) { return a.apply(Function::Neg); }

/// An importer that applies `formula` to the widened input, and returns to the input's type.
template <Tensor (*formula)(const Tensor &)>
Results importFormula(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  return {formula(x.widen()).cast(x.type())};
}

} // namespace vkmlc
