#pragma once

#include "compiler/Import/Node.h"

namespace vkmlc {

/// Expands a node. One that computes in float16 or bfloat16 does so in float32, constants and sums
/// included, and rounds only its outputs.
Results expandWidened(Node &node, const Importer &importer);

} // namespace vkmlc
