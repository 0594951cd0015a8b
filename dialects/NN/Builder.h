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

/// What must hold of the sizes at run time: `holds` is 0 or more, or exactly 0 for an equality.
struct SizeRule {
  Expr holds;
  bool isEquality;
  std::string text;
  /// For a broadcast: the size that may be 1.
  Expr stretched;
};

/// The shape that NumPy would stretch both to. Whether they fit is left to the builder.
Shape broadcastShapes(llvm::ArrayRef<Expr> a, llvm::ArrayRef<Expr> b);

/// Creates primitives with their result types inferred, and leaves out those that do nothing.
/// Operands whose sizes might agree are made to, under a rule.
class Builder {
public:
  /// An op whose result is known and has fewer than `foldLimit` elements is folded at once. Passes
  /// give no `rules`, since what they build follows from those that the importer noted.
  Builder(mlir::OpBuilder &ops, mlir::Location location, int64_t foldLimit = 0,
          std::vector<SizeRule> *rules = nullptr)
      : ops(ops), location(location), foldLimit(foldLimit), rules(rules) {}

  /// A builder that folds whatever it can.
  Builder folding() const { return {ops, location, INT64_MAX, rules}; }
  Builder withoutRules() const { return {ops, location}; }
  mlir::Location getLocation() const { return location; }
  Builder at(mlir::Location other) const { return {ops, other, foldLimit, rules}; }

  /// These note a rule unless it is proved, and throw a ShapeError if it is disproved.
  void requireNonNegative(const Expr &size, const std::string &text);
  void requireEqual(const Expr &a, const Expr &b);
  /// The index `last` lies on an axis of `length`, unless there are no indices.
  void requireWithin(const Expr &last, const Expr &length, const Expr &indexCount);
  /// `source` with the sizes of `shape` wherever its own might be equal to them.
  mlir::Value conform(mlir::Value source, const Shape &shape);

  mlir::Value constant(const HostTensor &tensor);
  /// A tensor with `value` everywhere.
  mlir::Value splat(ElementType type, const Shape &shape, Scalar value);
  /// A tensor of rank 0 with the element type of `like`.
  mlir::Value scalar(mlir::Value like, double value);
  /// An integer tensor: a constant unless a value is symbolic.
  mlir::Value sizes(const Shape &values, const Shape &shape, ElementType type = ElementType::I64);
  /// `value` is the element at d0, d1, ...
  mlir::Value iota(const Expr &value, const Shape &shape, ElementType type = ElementType::I64);

  mlir::Value reshape(mlir::Value source, const Shape &shape);
  mlir::Value transpose(mlir::Value source, llvm::ArrayRef<int64_t> permutation);
  /// Adds leading axes where they are missing, as NumPy does. So does `elementwise`.
  mlir::Value broadcast(mlir::Value source, const Shape &shape);
  mlir::Value view(mlir::Value source, const Shape &shape, const Index &map, mlir::Value fill = {});
  mlir::Value slice(mlir::Value source, int64_t axis, const Expr &start, const Expr &count,
                    int64_t step = 1);
  /// If there is a `failure`, an index out of range fails the run with those words.
  mlir::Value gather(mlir::Value source, mlir::Value indices, int64_t axis,
                     llvm::StringRef failure = {}, bool allowsNegative = true);
  mlir::Value concat(mlir::ValueRange parts, int64_t axis);
  /// `length` is the result's along `axis`.
  mlir::Value append(mlir::Value past, mlir::Value fresh, mlir::Value starts, int64_t axis,
                     const Expr &length);

  /// The same result from a gather and selects.
  mlir::Value appendToCopy(mlir::Value past, mlir::Value fresh, mlir::Value starts, int64_t axis,
                           const Expr &length);
  mlir::Value elementwise(Function function, llvm::ArrayRef<mlir::Value> inputs);
  mlir::Value cast(mlir::Value source, ElementType type, Function conversion = Function::Cast);
  /// `value`, in a run that fails with the words `failure` unless all of `holds` is true.
  mlir::Value require(mlir::Value holds, mlir::Value value, llvm::StringRef failure);
  /// What `op` does, on other inputs.
  mlir::Value redo(ElementwiseOp op, llvm::ArrayRef<mlir::Value> inputs);
  mlir::Value reduce(Function combiner, mlir::Value source, llvm::ArrayRef<int64_t> axes);
  mlir::Value softmax(mlir::Value source, llvm::ArrayRef<int64_t> axes, bool orZeros = false);
  mlir::Value contract(const ContractOp::Labels &labels, mlir::Value lhs, mlir::Value rhs);
  mlir::Value conv(mlir::Value input, mlir::Value filter, llvm::ArrayRef<int64_t> strides,
                   llvm::ArrayRef<int64_t> dilations, const Shape &pads, int64_t groups);
  mlir::Value transform(mlir::Value source, llvm::ArrayRef<int64_t> axes,
                        llvm::ArrayRef<float> matrix, int64_t rows, int64_t step);
  /// `length` is the result's along `axis`.
  mlir::Value merge(mlir::Value order, mlir::Value keys, int64_t axis, const Expr &run,
                    const Expr &kept, const Expr &length, bool descends);
  mlir::Value scatter(Function combiner, mlir::Value base, mlir::Value updates, mlir::Value targets,
                      int64_t axis);
  /// `length` is the result's along `axis`.
  mlir::Value invert(mlir::Value targets, int64_t axis, const Expr &length);
  mlir::Value align(Function combiner, mlir::Value source, mlir::Value regions, int64_t rowCount,
                    int64_t columnCount);
  mlir::Value recur(llvm::StringRef cell, mlir::Value terms, mlir::Value weights,
                    mlir::Value initial);
  mlir::Value suppress(mlir::Value scores, mlir::Value corners, mlir::Value limits,
                       const Expr &kept);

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
  /// As `conform`, but a symbol that may be 1 at run time then stretches, and a 1 stays.
  mlir::Value conformOrStretch(mlir::Value source, const Shape &shape);

  mlir::OpBuilder &ops;
  mlir::Location location;
  int64_t foldLimit;
  std::vector<SizeRule> *rules;
};

} // namespace vkmlc::nn
