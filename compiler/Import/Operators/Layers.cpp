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

} // namespace vkmlc
