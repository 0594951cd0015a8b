#include "compiler/Codegen/Kernels/Shuffles.h"

#include "compiler/Codegen/Kernels/Templates.h"
#include "compiler/Support/Text.h"

namespace vkmlc::codegen {

Value lanesAreSplit() { return global("kSubgroupSize") < unsigned(kLaneCount); }

Value fromPartner(Builder &builder, const Value &value, unsigned distance) {
  if (distance < kHalfLaneCount)
    return builder.declare("other", call("subgroupShuffleXor", {value, distance}));
  const Value other = builder.declare(
      "other", call("subgroupShuffleXor", {value, (global("kSubgroupSize") - 1U) & distance}));
  builder.onlyIf(lanesAreSplit(), [&] {
    const Value halves =
        sharedArray(value.type(), text("halves_{0}", value.type().name()), {2, kHalfLaneCount});
    const Value half = global("gl_SubgroupID"), place = global("gl_SubgroupInvocationID");
    builder.assign(halves[half][place], other);
    builder.evaluate(call("barrier", {}));
    builder.assign(other, halves[half ^ 1U][place]);
    builder.evaluate(call("barrier", {}));
  });
  return other;
}

Values fromEachLane(Builder &builder, const Value &value) {
  const Value other = fromPartner(builder, value, kHalfLaneCount), isUpper = global("hasBit2");
  const std::array halves = {
      builder.declare("lower", choose(lanesAreSplit() && isUpper, other, value)),
      builder.declare("upper", choose(lanesAreSplit() && !isUpper, other, value))};
  Values all;
  for (unsigned lane = 0; lane < kLaneCount; ++lane)
    all.push_back(call("subgroupShuffle",
                       {halves[lane / kHalfLaneCount], (global("kSubgroupSize") - 1U) & lane}));
  return all;
}

} // namespace vkmlc::codegen
