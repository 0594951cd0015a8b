#pragma once

#include "compiler/Lower/Formula.h"

namespace vkmlc::codegen {

/// A matmul's operand as `(codes - zeroPoints) * scales`, each read at the matmul's coordinates.
struct ScaledWeights {
  Read codes, zeroPoints, scales;
};

/// An element's error, relative to the typical one, where a matmul quantises its input.
inline constexpr double kQuantisingTolerance = 5e-2;

/// Whether it has weights that allow that.
bool mayQuantise(const Formula &formula);

/// Empty unless the operand has that form.
std::optional<ScaledWeights> findScaledWeights(const Formula &formula, const Read &operand);

} // namespace vkmlc::codegen
