#pragma once

#include "runtime/format/pack_generated.h"

#include "mlir/IR/BuiltinOps.h"

namespace vkmlc {

/// Returns the pack's weights, which hold each stored weight once, and describes how the blocks of
/// all plans are assembled from them. The zero page, if there is one, is the last block.
std::vector<char> storeWeights(mlir::ModuleOp allPlans, int64_t zeroPageBytes,
                               vkpack::format::RootT &root);

} // namespace vkmlc
