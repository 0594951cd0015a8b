#include "compiler/Codegen/Kernels/OnlineSoftmax.h"

#include "compiler/Codegen/Glsl/ScalarCode.h"

#include <limits>

namespace vkmlc::codegen {

std::string OnlineSoftmax::score(const Index &point, const Expr &key, const Site &site,
                                 const std::string &dot) {
  return context.elements.operand(formula.nodes[softmaxNode].reads[0], softmaxIndex(point, key),
                                  site, {{scoresNode, dot}});
}

void OnlineSoftmax::start() {
  // A finite start keeps the difference from a masked score from being NaN.
  peak = writer.declare("float", "peak",
                        literal(ElementType::F32, {.real = std::numeric_limits<float>::lowest()}));
  sum = writer.declare("float", "sum", "0.0");
}

std::string OnlineSoftmax::raisePeak(const std::string &newPeak) {
  std::string factor =
      writer.declare("float", "factor", text("expOrZero({0} - {1})", peak, newPeak));
  writer.statement(text("{0} = {1};", peak, newPeak));
  writer.statement(text("{0} *= {1};", sum, factor));
  return factor;
}

std::string OnlineSoftmax::weigh(const std::string &score) {
  std::string weight = writer.declare("float", "weight", text("expOrZero({0} - {1})", score, peak));
  writer.statement(text("{0} += {1};", sum, weight));
  return weight;
}

std::string OnlineSoftmax::finish(const std::string &total) {
  Guard hasKeys;
  hasKeys.requireNonNegative(formula.nodes[mixNode].inner[0] - 1);
  const std::string isDefined = formula.nodes[softmaxNode].orZeros
                                    ? writer.define("bool", sum + " > 0.0")
                                    : writer.condition(hasKeys);
  const std::string inverse = writer.define("float", "1.0 / " + sum);
  const std::string mean = writer.define("float", text("{0} * {1}", total, inverse));
  return writer.define("float", text("{0} ? {1} : 0.0", isDefined, mean));
}

} // namespace vkmlc::codegen
