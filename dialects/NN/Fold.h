#pragma once

#include "dialects/NN/Builder.h"

namespace vkmlc::nn {

/// Enough for any list of sizes, axes or scales.
inline constexpr int64_t kMaxListLength = 1024;

/// The elements of a short integer tensor that is a constant or a list of sizes.
std::optional<Shape> knownIntegers(mlir::Value value);

/// The element at d0, d1, ... of an integer tensor that is an iota, a list of sizes, or a constant
/// that is short or evenly spaced along each axis.
std::optional<Expr> knownFormula(mlir::Value value);

/// Whether it is a constant of integers or bool, none of them zero.
bool hasNoZero(mlir::Value value);
/// Whether `op` checks its data, and constants do not show that it passes.
bool mayFail(mlir::Operation *op);

/// An elementwise function of expressions, where they or their ranges can give it.
std::optional<Expr> applyToSizes(Function function, llvm::ArrayRef<Expr> operands);

/// Builds the iota that `op` amounts to, or the view that a gather at an iota is. Null if neither.
mlir::Value foldIotas(Builder &builder, mlir::Operation *op);

/// Builds the constant or the list of sizes that `op` amounts to. Null if there is none, or if it
/// would take far more room than its operands, or long to compute.
mlir::Value foldToKnownValue(Builder &builder, mlir::Operation *op);

} // namespace vkmlc::nn
