#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

Tensor Tensor::iota(Node &node, const Expr &formula, const Shape &shape, ElementType type) {
  return Tensor(node, node.iota(formula, shape, ElementType::I32)).cast(type);
}

Tensor Tensor::clamp(const Operand &low, const Operand &high) const {
  return binary(Function::Min, binary(Function::Max, *this, low), high);
}

Tensor Tensor::requireWithin(const Expr &low, const Expr &high, const std::string &what) const {
  const Tensor clamped = clamp(size(low), size(high));
  return clamped.require(isEqual(*this, clamped), outOfRange(what, low, high));
}

Tensor Tensor::unsqueeze(int64_t axis, int64_t count) const {
  Shape sizes = shape();
  sizes.insert(sizes.begin() + axis, count, 1);
  return reshape(sizes);
}

Tensor Tensor::withLength(int64_t axis, const Expr &length) const {
  if (isNonNegative(shape()[axis] - length))
    return slice(axis, 0, length);
  Shape sizes = shape();
  sizes[axis] = length;
  return with(owner->view(value, sizes, coordinates(rank()), scalar(0)));
}

Tensor Tensor::Operand::beside(const Operand &other) const {
  if (tensor)
    return *tensor;
  if (other.tensor)
    return other.tensor->scalar(number);
  llvm_unreachable("two numbers have no element type");
}

std::string outOfRange(const std::string &what, const Expr &low, const Expr &high) {
  return what + " is outside the range from " + low.plain() + " to " + high.plain();
}

Tensor binary(Function function, const Tensor::Operand &a, const Tensor::Operand &b) {
  const Tensor left = a.beside(b);
  return {left.node(), left.node().apply(function, left, b.beside(a))};
}

Tensor where(const Tensor &condition, const Tensor::Operand &a, const Tensor::Operand &b) {
  Node &node = condition.node();
  return {node, node.elementwise(Function::Select, {condition, a.beside(b), b.beside(a)})};
}

} // namespace vkmlc
