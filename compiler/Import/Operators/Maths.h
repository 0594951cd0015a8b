// Functions that are composed from the scalar ones.
#pragma once

#include "compiler/Import/Onnx/Tensor.h"

namespace vkmlc {

/// exp(x) - 1, with all its digits near 0.
Tensor expMinusOne(const Tensor &x);
/// For a base of integers. The result is rounded towards zero.
Tensor integerPower(const Tensor &base, const Tensor &exponent);

} // namespace vkmlc
