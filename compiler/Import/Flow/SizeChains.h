// Exporters compute sizes through floats and booleans too, which lists of sizes cannot hold.
#pragma once

#include "dialects/NN/Builder.h"

namespace vkmlc {

/// The elements of a small tensor of any type, if they are whole numbers that follow from sizes.
/// Notes the rules under which floats round as exact fractions do.
std::optional<Shape> traceSizes(nn::Builder &builder, mlir::Value value);

/// A cast or a choice is where a size comes back from floats or booleans. Returns `value` as sizes
/// if it can be.
mlir::Value recoverSizes(nn::Builder &builder, mlir::Value value);

/// The denominator is positive.
struct Ratio {
  Expr numerator, denominator = 1;
};

struct ScaledSize {
  /// The fraction that the scale stands for.
  Ratio scale;
  Expr size;
};

/// `floor(size * scale)` in float32, if a formula gives that for every size.
std::optional<ScaledSize> scaleSize(nn::Builder &builder, const Expr &size, double scale);

} // namespace vkmlc
