// Trigonometric and hyperbolic functions, in forms that neither cancel nor overflow early.

#include "compiler/Import/Operators/Maths.h"

#include "compiler/Import/Operators/Families.h"

#include <numbers>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using std::numbers::pi;

/// Above this, x² + 1 is x² even in float64.
constexpr double kHuge = 0x1p28;

Tensor withSignOf(const Tensor &x, const Tensor &size) { return where(x < 0, -size, size); }

/// The angle of a point in the first quadrant. Two reflections bring its tangent within
/// tan(pi / 8), where Taylor's series gains 2.5 bits with each term.
Tensor angleOf(const Tensor &x, const Tensor &y) {
  const Tensor isSteep = x < y, ratio = where(isSteep, x, y) / where(isSteep, y, x);
  const Tensor isWide = std::numbers::sqrt2 - 1 < ratio;
  const Tensor tangent = where(isWide, (ratio - 1) / (ratio + 1), ratio);
  const Tensor square = tangent * tangent;
  Tensor series = x.scalar(0);
  for (int term = x.type() == ElementType::F64 ? 20 : 8; term >= 0; --term)
    series = 1.0 / (2 * term + 1) - square * series;
  const Tensor narrow = tangent * series, shallow = where(isWide, narrow + pi / 4, narrow);
  return where(isSteep, pi / 2 - shallow, shallow);
}

/// sqrt(1 - x²)
Tensor otherLeg(const Tensor &x) { return ((1 - x) * (1 + x)).apply(Sqrt); }

/// Kernels have no sine of float64, so this is Taylor's series within a quarter turn of a zero. The
/// first two parts of pi have 24 bits each, and so multiply exactly for angles up to 2^29.
Tensor shiftedSine(const Tensor &x, Function function) {
  if (x.type() != ElementType::F64 || nn::HostTensor::of(x))
    return x.apply(function);
  const double shift = function == Cos ? 0.5 : 0;
  const Tensor whole = (x * std::numbers::inv_pi + shift).apply(Round), turns = whole - shift;
  const Tensor rest =
      x - turns * 0x1.921fb4p1 - turns * 0x1.4442dp-23 - turns * 0x1.8469898cc517p-47;
  const Tensor square = rest * rest;
  Tensor series = x.scalar(1);
  for (int term = 22; term > 0; term -= 2)
    series = 1 - square * series * (1.0 / (term * (term + 1)));
  const Tensor isEven = isEqual((whole * 0.5).apply(Floor) * 2, whole);
  return where(x.apply(Abs) < 0x1p40, where(isEven, rest * series, -rest * series), NAN);
}

Tensor sine(const Tensor &x) { return shiftedSine(x, Sin); }
Tensor cosine(const Tensor &x) { return shiftedSine(x, Cos); }
Tensor tangent(const Tensor &x) { return sine(x) / cosine(x); }

Tensor arcTangent(const Tensor &x) { return withSignOf(x, angleOf(x.scalar(1), x.apply(Abs))); }

Tensor arcSine(const Tensor &x) { return withSignOf(x, angleOf(otherLeg(x), x.apply(Abs))); }

Tensor arcCosine(const Tensor &x) {
  const Tensor acute = angleOf(x.apply(Abs), otherLeg(x));
  return where(x < 0, pi - acute, acute);
}

/// exp(x) overflows a little before half of it does.
Tensor hyperbolicCosine(const Tensor &x) {
  const Tensor size = x.apply(Abs), root = (size * 0.5).apply(Exp);
  return root * 0.5 * root + (-size).apply(Exp) * 0.5;
}

Tensor hyperbolicSine(const Tensor &x) { return x.apply(Tanh) * hyperbolicCosine(x); }

/// Both inverses tend to log(2x), which takes over before a square can overflow.
Tensor logOfOnePlusOrTwice(const Tensor &excess, const Tensor &x) {
  return where(kHuge < x, x.apply(Log) + std::numbers::ln2, excess.apply(Log1p));
}

Tensor areaSine(const Tensor &x) {
  const Tensor size = x.apply(Abs), square = x * x;
  return withSignOf(x, logOfOnePlusOrTwice(size + square / (1 + (1 + square).apply(Sqrt)), size));
}

Tensor areaCosine(const Tensor &x) {
  const Tensor above = x - 1;
  return where(x < 1, NAN, logOfOnePlusOrTwice(above + (above * (x + 1)).apply(Sqrt), x));
}

Tensor areaTangent(const Tensor &x) {
  const Tensor size = x.apply(Abs);
  return withSignOf(x, (size * 2 / (1 - size)).apply(Log1p) * 0.5);
}

/// By repeated squaring. Past an exponent of 63 only -1, 0 and 1 do not overflow, and they need no
/// more than its parity.
Tensor wholePower(const Tensor &base, const Tensor &exponent) {
  const Tensor isBeyond = (exponent < 0) | (63 < exponent);
  Tensor bits = where(isBeyond, binary(Mod, exponent, 2) + 62, exponent).cast(ElementType::I32);
  Tensor result = base.scalar(1), square = base;
  for (int bit = 0; bit < 6; ++bit) {
    result = where(isEqual(binary(Mod, bits, 2), 1), result * square, result);
    square = square * square;
    bits = bits / 2;
  }
  return where((exponent < 0) & ((base < -1) | (1 < base)), 0, result);
}

constexpr Importer kImporters[] = {
    {"Acos", importFormula<arcCosine>},
    {"Acosh", importFormula<areaCosine>},
    {"Asin", importFormula<arcSine>},
    {"Asinh", importFormula<areaSine>},
    {"Atan", importFormula<arcTangent>},
    {"Atanh", importFormula<areaTangent>},
    {"Cosh", importFormula<hyperbolicCosine>},
    {"Sinh", importFormula<hyperbolicSine>},
    {"Cos", importFormula<cosine>},
    {"Sin", importFormula<sine>},
    {"Tan", importFormula<tangent>},
};

} // namespace

Tensor expMinusOne(const Tensor &x) {
  const Tensor half = (x * 0.5).apply(Tanh);
  return where(x < 1, half * 2 / (1 - half), x.apply(Exp) - 1);
}

Tensor integerPower(const Tensor &base, const Tensor &exponent) {
  const Tensor exact = wholePower(base, exponent.cast(ElementType::I64));
  if (!isFloat(exponent.type()))
    return exact;
  const Tensor power = exponent.widen(), real = binary(Pow, base.cast(power.type()), power);
  return where(isEqual(power.apply(Floor), power), exact, real.cast(base.type()));
}

ArrayRef<Importer> mathsImporters() { return kImporters; }

} // namespace vkmlc
