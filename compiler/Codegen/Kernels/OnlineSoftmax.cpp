#include "compiler/Codegen/Kernels/OnlineSoftmax.h"

#include <limits>

namespace vkmlc::codegen {

Value OnlineSoftmax::score(const Index &point, const Expr &key, const Site &site,
                           const Value &dot) {
  return context.elements.operand(formula.nodes[softmaxNode].reads[0], softmaxIndex(point, key),
                                  site, {{scoresNode, dot}});
}

void OnlineSoftmax::start() {
  // A finite start keeps the difference from a masked score from being NaN.
  peak = builder.declare("peak", std::numeric_limits<float>::lowest());
  sum = builder.declare("sum", 0.0F);
}

Value OnlineSoftmax::raisePeak(const Value &newPeak) {
  Value factor = builder.declare("factor", call("expOrZero", peak - newPeak));
  builder.assign(peak, newPeak);
  builder.assign(sum, sum * factor);
  return factor;
}

Value OnlineSoftmax::weigh(const Value &score) {
  Value weight = builder.declare("weight", call("expOrZero", score - peak));
  builder.assign(sum, sum + weight);
  return weight;
}

Value OnlineSoftmax::finish(const Value &accumulator) {
  Guard hasKeys;
  hasKeys.requireNonNegative(formula.nodes[mixNode].inner[0] - 1);
  const Value isDefined =
      formula.nodes[softmaxNode].orZeros ? builder.let(sum > 0.0F) : builder.condition(hasKeys);
  const Value mean = builder.let(accumulator * builder.let(1.0F / sum));
  return builder.let(ifElse(isDefined, mean, 0.0F));
}

} // namespace vkmlc::codegen
