#pragma once

#include "compiler/Lower/Formula.h"

namespace vkmlc::codegen {

/// A matmul's operand as `(codes - zeroPoints) * scales`, each read at the matmul's coordinates.
struct ScaledWeights {
  Read codes, zeroPoints, scales;
};

/// Empty unless the operand has that form, and allows the other one to be quantised.
std::optional<ScaledWeights> findScaledWeights(const Formula &formula, const Read &operand);

} // namespace vkmlc::codegen
