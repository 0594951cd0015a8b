// How far a tensor is from what it should be. Infinite if only one of the two is finite somewhere.
#pragma once

#include "dialects/NN/HostTensor.h"

namespace vkmlc {

struct Difference {
  /// Relative to the element and to the tensor's typical size.
  double error = 0;
  int64_t offset = 0;
};

/// That of the worst element, once `sparedCount` worse ones are left out.
Difference findWorstElement(const nn::HostTensor &actual, const nn::HostTensor &expected,
                            int64_t sparedCount = 0);

double relativeL2Error(const nn::HostTensor &actual, const nn::HostTensor &expected);

} // namespace vkmlc
