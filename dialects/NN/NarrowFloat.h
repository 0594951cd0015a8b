// The encodings of the floats of fewer than 32 bits.
#pragma once

#include "dialects/NN/Scalar.h"

namespace vkmlc {

/// A sign, an exponent and a mantissa, with subnormals. The codes are those of positive values.
struct FloatFormat {
  ElementType type;
  int mantissaBits, bias;
  uint32_t largestCode;
  /// What larger values and NaN become.
  uint32_t overflowCode, nanCode;

  uint32_t signBit() const { return 1U << (info(type).bitCount - 1); }
  bool hasInfinity() const { return overflowCode > largestCode && overflowCode != nanCode; }
  /// If so, there is only one zero.
  bool hasNanForNegativeZero() const { return overflowCode == signBit(); }
};

/// Not for float8_e8m0fnu, which is a bare exponent.
const FloatFormat &formatOf(ElementType type);

double decodeNarrowFloat(ElementType type, uint32_t code);
/// Rounds to the nearest, and ties to even; but down for float8_e8m0fnu.
uint32_t encodeNarrowFloat(ElementType type, double value);

} // namespace vkmlc
