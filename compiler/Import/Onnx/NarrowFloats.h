#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace vkmlc {

/// Expands a node. One that computes in float16 or bfloat16 does so in float32, constants and sums
/// included. Its outputs are rounded to their type, but the next node reads them as they were
/// computed, as on ONNX Runtime's CPU: a square that float16 cannot hold does no harm.
Results expandWidened(Node &node, const Importer &importer);
/// The float32 that such an output was rounded from, or else `value`.
mlir::Value unrounded(mlir::Value value);

} // namespace vkmlc
