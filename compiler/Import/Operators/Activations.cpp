// Activations that bend or cut the negative half.

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Maths.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

Tensor elu(const Tensor &x) { return where(x < 0, expMinusOne(x) * x.node().real("alpha"), x); }

Tensor selu(const Tensor &x) { return elu(x) * x.node().real("gamma"); }

Tensor celu(const Tensor &x) {
  const double alpha = x.node().real("alpha");
  if (alpha == 0)
    refuse("its alpha must not be 0");
  return where(x < 0, expMinusOne(x / alpha) * alpha, x);
}

/// In this form exp cannot overflow, and small results keep their digits.
Tensor softplus(const Tensor &x) {
  const Tensor excess = (-x.apply(Abs)).apply(Exp).apply(Log1p);
  return binary(Max, x, 0) + excess;
}

Tensor mish(const Tensor &x) { return x * softplus(x).apply(Tanh); }

Tensor softsign(const Tensor &x) { return x / (x.apply(Abs) + 1); }

Tensor swish(const Tensor &x) { return x * (x * x.node().real("alpha")).apply(Sigmoid); }

Tensor thresholdedRelu(const Tensor &x) { return where(x.node().real("alpha") < x, x, 0); }

Tensor shrink(const Tensor &x) {
  const double bias = x.node().real("bias"), limit = x.node().real("lambd");
  return where(x < -limit, x + bias, where(limit < x, x - bias, 0));
}

constexpr Importer kImporters[] = {
    {"Celu", importFormula<celu>},
    {"Elu", importFormula<elu>},
    {"Mish", importFormula<mish>},
    {"Selu", importFormula<selu>},
    {"Shrink", importFormula<shrink>, "Integers are computed in float32"},
    {"Softplus", importFormula<softplus>},
    {"Softsign", importFormula<softsign>},
    {"Swish", importFormula<swish>},
    {"ThresholdedRelu", importFormula<thresholdedRelu>},
};

} // namespace

ArrayRef<Importer> activationImporters() { return kImporters; }

} // namespace vkmlc
