#pragma once

#include "compiler/Dispatches.h"
#include "compiler/Variant.h"

namespace vkmlc {

struct PackContents {
  /// The header and the metadata, up to the start of the weights.
  std::string head;
  std::vector<char> weights;
  int64_t arenaBytes = 0;
};

PackContents writePack(mlir::Block &plan, llvm::ArrayRef<Dispatch> dispatches,
                       llvm::ArrayRef<Variant> variants);

} // namespace vkmlc
