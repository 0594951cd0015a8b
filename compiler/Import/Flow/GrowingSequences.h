// A loop of unknown length that only appends to a sequence builds one tensor instead.
#pragma once

#include "compiler/Import/Flow/Loops.h"

namespace vkmlc {

/// As `iterate`, but sequences that start empty may gain a tensor in each step.
Items iterateAppending(Node &node, const Expr &limit, mlir::Value starts, const Items &initial,
                       LoopBody body);

} // namespace vkmlc
