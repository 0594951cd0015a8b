#include "dialects/NN/NarrowFloat.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>
#include <mutex>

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

const llvm::fltSemantics &semanticsOf(ElementType type) {
  using llvm::APFloat;
  // clang-format off
  switch (type) {
  case ElementType::F16: return APFloat::IEEEhalf();
  case ElementType::BF16: return APFloat::BFloat();
  case ElementType::F8E4M3FN: return APFloat::Float8E4M3FN();
  case ElementType::F8E4M3FNUZ: return APFloat::Float8E4M3FNUZ();
  case ElementType::F8E5M2: return APFloat::Float8E5M2();
  case ElementType::F8E5M2FNUZ: return APFloat::Float8E5M2FNUZ();
  case ElementType::F4E2M1: return APFloat::Float4E2M1FN();
  default: llvm_unreachable("not a narrow float");
  }
  // clang-format on
}

} // namespace

const FloatFormat &formatOf(ElementType type) {
  return *llvm::find_if(kFormats, [&](const FloatFormat &format) { return format.type == type; });
}

double decodeNarrowFloat(ElementType type, uint32_t code) {
  // APFloat misreads one code of a bare exponent.
  if (type == ElementType::F8E8M0)
    return code == kExponentNan ? NAN : std::ldexp(1.0, static_cast<int>(code) - kExponentBias);
  // It is too slow for each element of a weight, so it fills a table for each type in use.
  struct Table {
    std::once_flag isFilled;
    std::vector<double> values;
  };
  static std::array<Table, size_t(ElementType::F4E2M1) + 1> tables;
  Table &table = tables[size_t(type)];
  std::call_once(table.isFilled, [&] {
    const auto bitCount = static_cast<unsigned>(info(type).bitCount);
    for (uint32_t bits = 0; bits < 1U << bitCount; ++bits)
      table.values.push_back(llvm::APFloat(semanticsOf(type), {bitCount, bits}).convertToDouble());
  });
  return table.values[code];
}

uint32_t encodeNarrowFloat(ElementType type, double value) {
  // ONNX's conversion to a bare exponent is not APFloat's.
  if (type == ElementType::F8E8M0)
    return std::isnan(value)
               ? kExponentNan
               : std::clamp(std::ilogb(value), -kExponentBias, kExponentBias + 1) + kExponentBias;
  const FloatFormat &format = formatOf(type);
  const uint32_t sign = std::signbit(value) ? format.signBit() : 0;
  // APFloat would keep a NaN's payload, and has no result for these where the format lacks them.
  if (!std::isfinite(value))
    return sign | (std::isnan(value) ? format.nanCode : format.overflowCode);

  // Nearly all of a weight is normal numbers, whose code is the double's own bits, rounded.
  const int droppedBits = 52 - format.mantissaBits;
  const auto bits = std::bit_cast<int64_t>(std::abs(value));
  const int64_t rebased = bits - (int64_t{1023 - format.bias} << 52);
  const int64_t code =
      (rebased + (int64_t{1} << (droppedBits - 1)) - 1 + (bits >> droppedBits & 1)) >> droppedBits;
  if (rebased >> 52 > 0 && code <= format.largestCode)
    return sign | static_cast<uint32_t>(code);

  llvm::APFloat narrow(value);
  bool isInexact = false;
  narrow.convert(semanticsOf(type), llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return static_cast<uint32_t>(narrow.bitcastToAPInt().getZExtValue());
}

} // namespace vkmlc
