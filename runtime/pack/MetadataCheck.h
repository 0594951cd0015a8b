#pragma once

#include "runtime/format/pack_generated.h"

namespace vkpack {

/// Checks what FlatBuffers' verifier cannot: that each index and enumerator names something, and
/// that the parts agree. What expressions evaluate to is checked when shapes are bound.
void checkMetadata(const format::Root &pack, uint64_t weightBytes);

} // namespace vkpack
