#pragma once

#include "compiler/Codegen/Kernels/Shader.h"
#include "compiler/Codegen/Schedule/AttentionNodes.h"

namespace vkmlc::codegen {

/// One row of attention's softmax, taken a few keys at a time. It keeps the greatest score so far,
/// and the sums are rescaled whenever that grows, so no score is stored.
class OnlineSoftmax : public AttentionNodes {
public:
  explicit OnlineSoftmax(ShaderContext &context)
      : AttentionNodes(context.formula), context(context), writer(context.writer) {}

  /// What the softmax reads, given the product of the query and the key.
  std::string score(const Index &point, const Expr &key, const Site &site, const std::string &dot);

  /// Declares `peak` and `sum`.
  void start();
  /// Rescales the sum of the weights, and returns the factor that the totals need as well.
  std::string raisePeak(const std::string &newPeak);
  /// Adds a score's weight to the sum, and returns it.
  std::string weigh(const std::string &score);
  /// The result, from the sum of its weighted values.
  std::string finish(const std::string &total);

  std::string peak, sum;

private:
  ShaderContext &context;
  CodeWriter &writer;
};

} // namespace vkmlc::codegen
