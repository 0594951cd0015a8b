#include "compiler/Import/Operators/Layers.h"

#include "compiler/Import/Operators/Reductions.h"

#include <numbers>

using namespace mlir;

namespace vkmlc {

using enum Function;
using nn::elementTypeOf;

/// The variance is that of the centred values, since E[x²] - E[x]² cancels where the mean is large.
Standardized standardize(Node &node, Value x, ArrayRef<int64_t> axes, bool centres) {
  const ElementType type = elementTypeOf(x);
  if (info(type).byteCount < 4)
    x = node.cast(x, ElementType::F32);
  const Value centre = centres ? mean(node, x, axes) : Value();
  const Value deviation = centres ? node.apply(Sub, x, centre) : x;
  const Value variance = mean(node, node.apply(Mul, deviation, deviation), axes);
  const Value inverse = node.apply(InverseSqrt, node.apply(Add, variance, node.real("epsilon")));
  return {node.cast(node.apply(Mul, deviation, inverse), type), centre, inverse};
}

Value gelu(Node &node, Value x, bool byTanh) {
  Value gate;
  if (byTanh) {
    const Value cubic = node.apply(Mul, node.apply(Mul, node.apply(Mul, x, x), x), 0.044715);
    const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    gate = node.apply(Tanh, node.apply(Mul, node.apply(Add, x, cubic), scale));
  } else {
    gate = node.apply(Erf, node.apply(Mul, x, 1 / std::numbers::sqrt2));
  }
  const Value half = node.apply(Mul, x, 0.5);
  return node.apply(Mul, half, node.apply(Add, gate, 1));
}

int64_t countParameters(StringRef activation) {
  if (llvm::is_contained({"relu", "tanh", "sigmoid", "softsign", "softplus", "hardswish"},
                         activation))
    return 0;
  if (llvm::is_contained({"leakyrelu", "thresholdedrelu", "elu"}, activation))
    return 1;
  if (llvm::is_contained(
          {"affine", "scaledtanh", "hardsigmoid", "selu", "clip", "parametricsoftplus"},
          activation))
    return 2;
  refuse("there is no activation {0}", quote(activation));
}

Value activate(Node &node, const Activation &activation, Value x) {
  const auto &[name, alpha, beta] = activation;
  auto below = [&](double edge, Value lower) {
    return node.elementwise(Select, {node.apply(Less, x, edge), lower, x});
  };
  auto line = [&] { return node.apply(Add, node.apply(Mul, x, alpha), beta); };
  if (name == "sigmoid" || name == "tanh")
    return node.apply(name == "tanh" ? Tanh : Sigmoid, x);
  if (name == "relu")
    return node.apply(Max, x, 0);
  if (name == "affine")
    return line();
  if (name == "hardsigmoid")
    return node.apply(Min, node.apply(Max, line(), 0), 1);
  if (name == "scaledtanh")
    return node.apply(Mul, node.apply(Tanh, node.apply(Mul, x, beta)), alpha);
  if (name == "leakyrelu")
    return below(0, node.apply(Mul, x, alpha));
  if (name == "thresholdedrelu")
    return below(alpha, node.scalar(x, 0));
  if (name == "elu")
    return below(0, node.apply(Mul, node.apply(Sub, node.apply(Exp, x), 1), alpha));
  if (name == "selu")
    return node.apply(Mul, activate(node, {"elu", alpha}, x), beta);
  if (name == "clip")
    return node.apply(Min, node.apply(Max, x, alpha), beta);
  if (name == "hardswish")
    return node.apply(Mul, x, activate(node, {"hardsigmoid", 1.0 / 6, 0.5}, x));
  if (name == "parametricsoftplus")
    return node.apply(Mul, activate(node, {"softplus"}, node.apply(Mul, x, beta)), alpha);
  if (name == "softsign")
    return node.apply(Div, x, node.apply(Add, node.apply(Abs, x), 1));
  const Value excess = node.apply(Log1p, node.apply(Exp, node.apply(Neg, node.apply(Abs, x))));
  return node.apply(Add, node.apply(Max, x, 0), excess);
}

} // namespace vkmlc
