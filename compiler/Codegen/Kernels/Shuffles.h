// How the lanes of the CPU family read each other's values. A driver whose subgroups have only four
// invocations runs them as two halves, and says so in `kSubgroupSize` when it makes the pipeline.

#pragma once

#include "compiler/Codegen/IR/Builder.h"

namespace vkmlc::codegen {

inline constexpr unsigned kHalfLaneCount = 4;

Value lanesAreSplit();

/// The value of the lane whose number differs from the caller's by the bit `distance`.
Value fromPartner(Builder &builder, const Value &value, unsigned distance);

/// Each lane's value, in all lanes.
Values fromEachLane(Builder &builder, const Value &value);

} // namespace vkmlc::codegen
