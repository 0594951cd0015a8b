#include "dialects/NN/NarrowFloat.h"

#include <gtest/gtest.h>

#include <cmath>

namespace vkmlc {
namespace {

using enum ElementType;

TEST(NarrowFloat, EachValueAndEachTieRoundsToTheNearestEvenCode) {
  for (const ElementType type : {F16, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F4E2M1}) {
    SCOPED_TRACE(info(type).name.str());
    const FloatFormat &format = formatOf(type);
    for (uint32_t code = 0; code < format.largestCode; ++code) {
      const double low = decodeNarrowFloat(type, code), high = decodeNarrowFloat(type, code + 1);
      const double tie = (low + high) / 2;
      ASSERT_EQ(encodeNarrowFloat(type, low), code);
      ASSERT_EQ(encodeNarrowFloat(type, std::nextafter(tie, low)), code);
      ASSERT_EQ(encodeNarrowFloat(type, tie), code + code % 2);
      ASSERT_EQ(encodeNarrowFloat(type, std::nextafter(tie, high)), code + 1);
      ASSERT_EQ(encodeNarrowFloat(type, -high), format.signBit() | (code + 1));
    }
    const double largest = decodeNarrowFloat(type, format.largestCode);
    for (const double beyond : {largest * 2, 1e300, double(INFINITY)}) {
      EXPECT_EQ(encodeNarrowFloat(type, beyond), format.overflowCode);
      EXPECT_EQ(encodeNarrowFloat(type, -beyond), format.signBit() | format.overflowCode);
    }
    EXPECT_EQ(encodeNarrowFloat(type, NAN), format.nanCode);
    for (const double zero : {-0.0, -1e-300})
      EXPECT_EQ(encodeNarrowFloat(type, zero),
                format.hasNanForNegativeZero() ? 0 : format.signBit());
  }
}

TEST(NarrowFloat, ABareExponentRoundsDown) {
  for (int code = 0; code < 255; ++code)
    EXPECT_EQ(decodeNarrowFloat(F8E8M0, code), std::ldexp(1.0, code - 127));
  EXPECT_EQ(decodeNarrowFloat(F8E8M0, encodeNarrowFloat(F8E8M0, 7.9)), 4);
  EXPECT_TRUE(std::isnan(decodeNarrowFloat(F8E8M0, 255)));
}

} // namespace
} // namespace vkmlc
