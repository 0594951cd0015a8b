#pragma once

#include "compiler/Import/Node.h"

namespace vkmlc {

/// Kernels clamp or ignore an index, which would hide the faults that sizes alone can show.
void checkKnownIndices(Node &node, mlir::Value indices, const Expr &length);

} // namespace vkmlc
