// Weights of fewer than 32 bits stay small: each kernel that reads them widens them in its loads.
// An image is likewise normalised where it is read, and a KV cache in fp16 widened.
#pragma once

#include "dialects/NN/NN.h"

namespace vkmlc::nn {

/// A cast of many constant narrow numbers to a wider type, or a view that repeats their scales.
/// It is never folded.
bool widensWeights(mlir::Operation *op);

/// Such a cast, or one of the few elementwise ops after it or after an image that read nothing else
/// but constants, as dequantisation does. Like a view, it has no kernel of its own.
bool isDecodedInLoads(mlir::Operation *op);

/// The constant of `value`'s own shape that it is, or is decoded from. Null if there is none.
ConstantOp findStoredWeights(mlir::Value value);

} // namespace vkmlc::nn
