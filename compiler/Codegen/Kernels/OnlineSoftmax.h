#pragma once

#include "compiler/Codegen/Kernels/Templates.h"
#include "compiler/Codegen/Schedule/AttentionNodes.h"

namespace vkmlc::codegen {

/// One row of attention's softmax, taken a few keys at a time. It keeps the greatest score so far,
/// and the sums are rescaled whenever that grows, so no score is stored.
class OnlineSoftmax : public AttentionNodes {
public:
  explicit OnlineSoftmax(KernelContext &context)
      : AttentionNodes(context.formula), context(context), builder(context.builder) {}

  /// What the softmax reads, given the product of the query and the key.
  Value score(const Index &point, const Expr &key, const Site &site, const Value &dot);

  /// Declares `peak` and `sum`.
  void start();
  /// Rescales the sum of the weights, and returns the factor that the accumulators need as well.
  Value raisePeak(const Value &newPeak);
  /// Adds a score's weight to the sum, and returns it.
  Value weigh(const Value &score);
  /// The result, from the sum of its weighted values.
  Value finish(const Value &accumulator);

  Value peak, sum;

private:
  KernelContext &context;
  KernelBuilder &builder;
};

} // namespace vkmlc::codegen
