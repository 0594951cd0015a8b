#pragma once

#include "compiler/Lower/Formula.h"

namespace vkmlc {

/// Finds formulas that differ only in constant offsets, as the steps of a traced loop do, and makes
/// those offsets push constants so that one kernel serves them all.
void pushOffsets(llvm::ArrayRef<codegen::Formula *> formulas);

} // namespace vkmlc
