#include "dialects/NN/NarrowFloat.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace vkmlc {
namespace {

constexpr FloatFormat kFormats[] = {
    {ElementType::F16, 10, 15, 0x7bff, 0x7c00, 0x7e00},
    {ElementType::BF16, 7, 127, 0x7f7f, 0x7f80, 0x7fc0},
    {ElementType::F8E4M3FN, 3, 7, 0x7e, 0x7f, 0x7f},
    {ElementType::F8E4M3FNUZ, 3, 8, 0x7f, 0x80, 0x80},
    {ElementType::F8E5M2, 2, 15, 0x7b, 0x7c, 0x7e},
    {ElementType::F8E5M2FNUZ, 2, 16, 0x7f, 0x80, 0x80},
    {ElementType::F4E2M1, 1, 1, 0x7, 0x7, 0x8},
};

constexpr int kExponentBias = 127, kExponentNan = 255;

} // namespace

const FloatFormat &formatOf(ElementType type) {
  return *llvm::find_if(kFormats, [&](const FloatFormat &format) { return format.type == type; });
}

double decodeNarrowFloat(ElementType type, uint32_t code) {
  if (type == ElementType::F8E8M0)
    return code == kExponentNan ? NAN : std::ldexp(1.0, static_cast<int>(code) - kExponentBias);
  const FloatFormat &format = formatOf(type);
  if (format.hasNanForNegativeZero() && code == format.nanCode)
    return NAN;
  const uint32_t magnitude = code & (format.signBit() - 1);
  const int steps = std::max(static_cast<int>(magnitude >> format.mantissaBits) - 1, 0);
  double size = std::ldexp(magnitude - (steps << format.mantissaBits),
                           steps + 1 - format.bias - format.mantissaBits);
  if (magnitude > format.largestCode)
    size = format.hasInfinity() && magnitude == format.overflowCode ? INFINITY : NAN;
  return (code & format.signBit()) != 0 ? -size : size;
}

uint32_t encodeNarrowFloat(ElementType type, double value) {
  if (type == ElementType::F8E8M0)
    return std::isnan(value)
               ? kExponentNan
               : std::clamp(std::ilogb(value), -kExponentBias, kExponentBias + 1) + kExponentBias;
  const FloatFormat &format = formatOf(type);
  uint32_t code = std::isnan(value) ? format.nanCode : format.overflowCode;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const auto significand = static_cast<uint32_t>(
        std::nearbyint(std::ldexp(std::abs(value), format.mantissaBits - exponent)));
    const uint32_t rounded = ((exponent + format.bias - 1) << format.mantissaBits) + significand;
    if (rounded <= format.largestCode)
      code = rounded;
  }
  const bool hasSign = std::signbit(value) && (code != 0 || !format.hasNanForNegativeZero());
  return hasSign ? code | format.signBit() : code;
}

} // namespace vkmlc
