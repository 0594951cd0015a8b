#pragma once

#include "dialects/NN/Decoding.h"

namespace vkmlc {

/// A copy of decoded weights is made once, at load, and spares its readers the decoding. Returns
/// what it copies, or null if `value` is no such copy.
inline mlir::Value findWidenedWeights(mlir::Value value) {
  auto copy = value.getDefiningOp<nn::ElementwiseOp>();
  return copy && copy.getFunction() == Function::Copy && nn::findStoredWeights(copy.getInputs()[0])
             ? copy.getInputs()[0]
             : mlir::Value();
}

} // namespace vkmlc
