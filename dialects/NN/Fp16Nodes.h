// The importer computes a float16 node in float32, so only an op's location still tells that the
// model holds its result in float16: `loc(fused<f16>["name"("Relu, opset 14")])`.
#pragma once

#include "mlir/IR/Operation.h"

namespace vkmlc::nn {

/// The location of a node whose results are float16.
mlir::Location inFp16(mlir::Location node);
/// Whether all the nodes in a location are such.
bool isInFp16(mlir::Location location);
/// Whether any op in `root` has such a location.
bool hasFp16Nodes(mlir::Operation *root);

} // namespace vkmlc::nn
