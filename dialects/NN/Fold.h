#pragma once

#include "dialects/NN/Builder.h"

namespace vkmlc::nn {

/// Enough for any list of sizes, axes or scales.
inline constexpr int64_t kMaxListLength = 1024;

/// The elements of a short integer tensor that is a constant or a list of sizes.
std::optional<Shape> knownIntegers(mlir::Value value);

/// Builds the constant or the list of sizes that `op` amounts to. Null if there is none, or if it
/// would take far more room than its operands, or long to compute.
mlir::Value foldToKnownValue(Builder &builder, mlir::Operation *op);

} // namespace vkmlc::nn
