#pragma once

#include "dialects/NN/HostTensor.h"

#include <stdexcept>

namespace vkmlc::nn {

/// Operands that a shape rule rejects. Only a model can bring these, so only the importer catches.
struct ShapeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether no size is negative, and none so large that arithmetic on it could overflow.
bool hasValidSizes(const Shape &shape);

/// Creates primitives with their result types inferred, and leaves out those that do nothing.
class Builder {
public:
  /// An op whose result is known and has fewer than `foldLimit` elements is folded at once.
  Builder(mlir::OpBuilder &ops, mlir::Location location, int64_t foldLimit = 0)
      : ops(ops), location(location), foldLimit(foldLimit) {}

  /// A builder that folds whatever it can.
  Builder folding() const { return {ops, location, INT64_MAX}; }
  Builder at(mlir::Location other) const { return {ops, other, foldLimit}; }

  mlir::Value constant(const HostTensor &tensor);
  /// A tensor with `value` everywhere.
  mlir::Value splat(ElementType type, const Shape &shape, Scalar value);
  /// A tensor of rank 0 with the element type of `like`.
  mlir::Value scalar(mlir::Value like, double value);
  /// An integer tensor: a constant unless a value is symbolic.
  mlir::Value sizes(const Shape &values, const Shape &shape, ElementType type = ElementType::I64);

  mlir::Value reshape(mlir::Value source, const Shape &shape);
  mlir::Value transpose(mlir::Value source, llvm::ArrayRef<int64_t> permutation);
  /// Adds leading axes where they are missing, as NumPy does. So does `elementwise`.
  mlir::Value broadcast(mlir::Value source, const Shape &shape);
  mlir::Value view(mlir::Value source, const Shape &shape, const Index &map, mlir::Value fill = {});
  mlir::Value slice(mlir::Value source, int64_t axis, const Expr &start, const Expr &count,
                    int64_t step = 1);
  mlir::Value gather(mlir::Value source, mlir::Value indices, int64_t axis);
  mlir::Value concat(mlir::ValueRange parts, int64_t axis);

  mlir::Value elementwise(Function function, llvm::ArrayRef<mlir::Value> inputs);
  mlir::Value cast(mlir::Value source, ElementType type);
  mlir::Value reduce(Function combiner, mlir::Value source, llvm::ArrayRef<int64_t> axes);
  mlir::Value softmax(mlir::Value source, llvm::ArrayRef<int64_t> axes);
  mlir::Value contract(const ContractOp::Labels &labels, mlir::Value lhs, mlir::Value rhs);
  mlir::Value conv(mlir::Value input, mlir::Value filter, llvm::ArrayRef<int64_t> strides,
                   llvm::ArrayRef<int64_t> dilations, const Shape &pads, int64_t groups);

  /// Shorthands, for which a number stands for a scalar of the other operand's type.
  mlir::Value apply(Function function, mlir::Value a) { return elementwise(function, a); }
  mlir::Value apply(Function function, mlir::Value a, mlir::Value b) {
    return elementwise(function, {a, b});
  }
  mlir::Value apply(Function function, mlir::Value a, double b) {
    return elementwise(function, {a, scalar(a, b)});
  }

private:
  /// `hint` supplies what the shape rule leaves open.
  template <typename Op, typename... Args>
  mlir::Value create(TensorType hint, Args &&...args);
  mlir::Value withRank(mlir::Value source, int64_t rank);

  mlir::OpBuilder &ops;
  mlir::Location location;
  int64_t foldLimit;
};

} // namespace vkmlc::nn
