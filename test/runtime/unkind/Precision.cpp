// Makes results as wrong as Vulkan's "Precision of Individual Operations" lets them be.

#include "test/runtime/unkind/Rewrites.h"

#include <numbers>

namespace vkpack::unkind {
namespace {

using enum spv::Op;
using std::numbers::ln2, std::numbers::log2e;

constexpr double kOdd = 0x9e3779b1;
/// Its products with exponents are exact.
constexpr double kShortLn2 = 355.0 / 512;

/// True for about half of all seeds.
Value toss(Value seed) { return (seed ^ (seed >> 15.0)) * kOdd > double{0x7fffffff}; }

/// Moves a float32 up or down by at most so many ULPs. Zeros, infinities and NaN stay.
Value nudge(Value x, Value ulps, Value seed) {
  const Value bits = bitsOf(x), raised = bits + ulps;
  // Above a power of two a step is two ULPs of a true value that lies below it.
  const Value isNearPower = (raised & double{0x7fffff}) < ulps + 3.0;
  const Value moved =
      select(toss(seed), select(isNearPower, bits + (ulps >> 1.0), raised), bits - ulps);
  const Value isOrdinary = (bits & double{0x7fffffff}) - double{0x1000000} < double{0x7e000000};
  return floatWithBits(select(isOrdinary, moved, bits));
}

Value nudge(Value x, double ulps, Value seed) { return nudge(x, seed.like(ulps), seed); }

Value offBy(Value x, double error, Value seed) {
  return x + select(toss(seed), x.like(error), x.like(-error));
}

Value divide(Value x, Value y, const Modes &modes) {
  if (!modes.ulps || x.type().bitCount != 32)
    return modes.reciprocal ? x * (y.like(1) / y) : x / y;
  const Value quotient = x / y, nudged = nudge(quotient, 2, bitsOf(x) * kOdd + bitsOf(y));
  if (!modes.reciprocal)
    return nudged;
  // The errors of both together could pass 2.5 ULPs.
  const Value product = x * (y.like(1) / y);
  return select(equal(product, quotient), nudged, product);
}

/// e^x or 2^x, within 3 + 2|x| ULPs. lavapipe's own error is near that bound and in no known
/// direction, so this starts from a series that is within one.
Value exponential(Glsl function, Value operand) {
  const bool isBinary = function == Glsl::Exp2;
  const Value isInRange = call(Glsl::FAbs, operand) < (isBinary ? 125.0 : 87.0);
  // The casts below are undefined for other operands, even where their results are not selected.
  const Value x = select(isInRange, operand, operand.like(0));
  const Value power = call(Glsl::RoundEven, isBinary ? x : x * log2e);
  const Value rest =
      isBinary ? (x - power) * ln2 : x - power * kShortLn2 - power * (ln2 - kShortLn2);
  Value series = x.like(1.0 / 5040);
  for (const double factorial : {720, 120, 24, 6, 2})
    series = series * rest + 1 / factorial;
  series = series * (rest * rest) + rest + 1.0;

  const Value bits = bitsOf(x), size = call(Glsl::FAbs, x);
  const Value scaled = bitsOf(series) + (power.apply(OpConvertFToS, bits.type()) << 23.0);
  const Value ulps = (size * 2.0 + 1.9).apply(OpConvertFToS, bits.type());
  return select(isInRange, nudge(floatWithBits(scaled), ulps, bits), call(function, operand));
}

/// Within 2^-21 from 0.5 to 2, and 3 ULPs elsewhere. This too starts from a series.
Value logarithm(Glsl function, Value x) {
  const Value bits = bitsOf(x), exponent = (bits + double{0x4afb0d}) >> 23.0;
  const Value power = exponent.apply(OpConvertSToF, x.type()) - 127.0;
  const Value excess = floatWithBits(bits - ((exponent - 127.0) << 23.0)) - 1.0;
  const Value ratio = excess / (excess + 2.0), square = ratio * ratio;
  Value series = square * (2.0 / 9);
  for (const double odd : {7, 5, 3})
    series = (series + 2 / odd) * square;
  const Value shortfall = ratio * (excess - series);
  const Value close = function == Glsl::Log2
                          ? power + (excess - shortfall) * log2e
                          : power * kShortLn2 + (excess - (shortfall - power * (ln2 - kShortLn2)));

  const Value near = select(equal(x, 1.0), close, offBy(close, 0x1.8p-22, bits));
  return select(bits - double{0x800000} < double{0x7f000000},
                select((x > 0.5) & (x < 2.0), near, nudge(close, 2, bits)), call(function, x));
}

/// The root of the reciprocal is within one ULP, unless the reciprocal is flushed.
Value inverseRoot(Value x) {
  return select((x > 0.0) & (x < 0x1p125), nudge(call(Glsl::Sqrt, x.like(1) / x), 1, bitsOf(x)),
                call(Glsl::InverseSqrt, x));
}

std::optional<Value> loosen(Glsl function, const Site &site, const Modes &modes) {
  const Value x = site.operand(0);
  switch (function) {
  case Glsl::Sqrt:
    return nudge(call(function, x), 2, bitsOf(x));
  case Glsl::InverseSqrt:
    return inverseRoot(x);
  case Glsl::Exp:
  case Glsl::Exp2:
    return exponential(function, x);
  case Glsl::Log:
  case Glsl::Log2:
    return logarithm(function, x);
  case Glsl::Pow:
    return exponential(Glsl::Exp2, site.operand(1) * logarithm(Glsl::Log2, x));
  case Glsl::Sin:
  case Glsl::Cos:
    // Nothing is promised beyond half a turn.
    return select(call(Glsl::FAbs, x) > std::numbers::pi, x.like(0.5),
                  offBy(call(function, x), 0x1.fcp-12, bitsOf(x)));
  case Glsl::Tanh: {
    const Value up = exponential(Glsl::Exp, x), down = exponential(Glsl::Exp, x * -1.0);
    return divide(up - down, up + down, modes);
  }
  case Glsl::Fma:
    return x * site.operand(1) + site.operand(2);
  default:
    return std::nullopt;
  }
}

} // namespace

std::optional<Value> loosenPrecision(const Site &site, const Modes &modes) {
  const std::optional<Glsl> function = site.function();
  if (site.instruction.op == OpFDiv && (modes.reciprocal || modes.ulps))
    return divide(site.operand(0), site.operand(1), modes);
  if (function == Glsl::Sqrt && modes.brokenSqrt)
    return call(Glsl::FAbs, site.operand(0));
  if (function && modes.ulps && site.type().bitCount == 32)
    return loosen(*function, site, modes);
  return std::nullopt;
}

} // namespace vkpack::unkind
