#include "test/runtime/unkind/Fixture.h"

#include <bit>
#include <cmath>
#include <random>

namespace vkpack::test {
namespace {

using testing::ElementsAre, testing::IsNan;
using Values = std::vector<float>;
using Bits = std::vector<uint32_t>;

/// The cases of functions.comp.
// clang-format off
enum Function : uint8_t {
  Divide, DivideBySelf, DivideBy41, Sqrt, InverseSqrt, Exp, Exp2, Log, Log2, Pow, Sin, Cos, Tanh,
  Fma, Add, Multiply, Min, Max, Clamp, Round, RoundEven, PackHalf, UnpackHalf, ToHalf, FromHalf,
  Modulo, DivideIntegers, Shift, ToInt, ToUint, Lane, Ids, ReadBuffer, ReadShared,
};
// clang-format on

constexpr uint32_t kGarbage = 0x7ff97ff9;
constexpr size_t kSamples = 1 << 18;

template <typename To, typename From>
std::vector<To> castBits(const std::vector<From> &values) {
  std::vector<To> cast;
  cast.reserve(values.size());
  for (const From value : values)
    cast.push_back(std::bit_cast<To>(value));
  return cast;
}

Values integers(const std::vector<int32_t> &values) { return castBits<float>(values); }
Bits bitsOf(const Values &values) { return castBits<uint32_t>(values); }

Values uniform(double least, double greatest, uint32_t seed = 1) {
  std::mt19937 random(seed);
  Values values(kSamples);
  for (float &value : values)
    value = static_cast<float>(least + ((greatest - least) * random() / 0x1p32));
  return values;
}

/// Of any exponent between these. A quarter lie beside a power of two, where a ULP changes.
Values positive(int leastExponent, int greatestExponent, uint32_t seed = 1) {
  Values values = uniform(leastExponent, greatestExponent, seed);
  std::mt19937 random(seed);
  for (float &value : values) {
    const float beside = 1 + (static_cast<float>(random() % 17) - 8) * 0x1p-24F;
    value = random() % 4 == 0 ? std::exp2(std::round(value)) * beside : std::exp2(value);
  }
  return values;
}

/// As Vulkan defines it: at a power of two, it is the smaller gap.
double ulp(double x) { return std::ldexp(1, std::ilogb(std::nextafter(x, 0)) - 23); }

class UnkindArithmetic : public UnkindFixture {
protected:
  /// There must be an even number of values.
  Values compute(const std::string &modes, Function function, const Values &x, Values y = {}) {
    y.resize(x.size());
    const auto count = static_cast<int64_t>(x.size());
    PackBuilder pack;
    const auto buffers = {pack.input("x", {count}), pack.input("y", {count}),
                          pack.output("result", {count})};
    pack.variant("any", 2).features = {"shaderFloat16"};
    pack.kernel("functions",
#include "functions.inc"
                , 2, format::Reach::Storage, 1);
    pack.dispatch("/Function", count);
    pack.alternative(0).constants = {pack.numberOf(static_cast<int>(function))};
    pack.grid((count + 15) / 16);
    for (const BufferId buffer : buffers)
      pack.bind(buffer, 0, count * 4);
    useModes(modes);
    if (start(pack) != VKPACK_OK || setInput(0, {count}, x) != VKPACK_OK ||
        runWith(1, {count}, y) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return output(0).values;
  }

  /// The errors must never pass `bound(x, exact)`, and come near it in both directions.
  template <typename Exact, typename Bound>
  void expectErrors(Function function, const Values &x, Exact exact, Bound bound,
                    const Values &y = Values(kSamples)) {
    const Values got = compute("default", function, x, y);
    size_t above = 0, below = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double want = exact(double{x[i]}, double{y[i]});
      const double share = (got[i] - want) / bound(double{x[i]}, want);
      ASSERT_LE(std::abs(share), 1) << "function " << int{function} << " of " << std::hexfloat
                                    << x[i] << " and " << y[i] << " is " << got[i];
      above += share > 0.45 ? 1 : 0;
      below += share < -0.45 ? 1 : 0;
    }
    EXPECT_GT(std::min(above, below), x.size() / 10) << "function " << int{function};
  }

  static auto ulps(double count) {
    return [count](double, double exact) { return count * ulp(exact); };
  }
};

TEST_F(UnkindArithmetic, DivisionIsByTheReciprocalEvenOfAConstantOrOfItself) {
  for (const Function function : {Divide, DivideBySelf, DivideBy41}) {
    EXPECT_THAT(compute("", function, {41, 41}, {41, 41}), ElementsAre(1, 1));
    for (const char *modes : {"reciprocal", "default"})
      EXPECT_EQ(compute(modes, function, {41, 41}, {41, 41})[0], std::nextafter(1.0F, 0.0F));
  }
}

TEST_F(UnkindArithmetic, QuotientsAndRootsAreOffByWhatIsAllowed) {
  expectErrors(
      Divide, positive(-60, 60), [](double x, double y) { return x / y; }, ulps(2.5),
      positive(-60, 60, 2));
  const Values x = positive(-125, 127);
  expectErrors(Sqrt, x, [](double x, double) { return std::sqrt(x); }, ulps(3));
  expectErrors(InverseSqrt, x, [](double x, double) { return 1 / std::sqrt(x); }, ulps(2));
}

TEST_F(UnkindArithmetic, ExponentialsAndLogarithmsAreOffByWhatIsAllowed) {
  const auto growing = [](double x, double exact) { return (3 + (2 * std::abs(x))) * ulp(exact); };
  for (const Values &x : {uniform(-87, 88), uniform(-1, 1)}) {
    expectErrors(Exp, x, [](double x, double) { return std::exp(x); }, growing);
    expectErrors(Exp2, x, [](double x, double) { return std::exp2(x); }, growing);
  }
  const auto mixed = [](double x, double exact) {
    return x >= 0.5 && x <= 2 ? 0x1p-21 : 3 * ulp(exact);
  };
  for (const Values &x : {positive(-125, 127), uniform(0.01, 9), uniform(0.5, 2)}) {
    expectErrors(Log, x, [](double x, double) { return std::log(x); }, mixed);
    expectErrors(Log2, x, [](double x, double) { return std::log2(x); }, mixed);
  }
}

TEST_F(UnkindArithmetic, SinesHaveElevenBitsWithinATurnAndNoneBeyond) {
  const auto absolute = [](double, double) { return 0x1p-11; };
  const Values x = uniform(-3.14, 3.14);
  expectErrors(Sin, x, [](double x, double) { return std::sin(x); }, absolute);
  expectErrors(Cos, x, [](double x, double) { return std::cos(x); }, absolute);
  EXPECT_THAT(compute("ulps", Sin, {4, -100}), ElementsAre(0.5, 0.5));
}

TEST_F(UnkindArithmetic, PowAndTanhInheritTheFaultsOfTheirFormulas) {
  const Values powers = compute("ulps", Pow, {10, -2}, {2, 2});
  EXPECT_THAT(powers, ElementsAre(testing::FloatNear(100, 1e-3), IsNan()));
  EXPECT_GT(std::abs(powers[0] - 100), 4 * ulp(100));
  EXPECT_EQ(compute("", Tanh, {100, 1})[0], 1);
  EXPECT_THAT(compute("ulps", Tanh, {100, 1}),
              ElementsAre(IsNan(), testing::FloatNear(0.761594, 1e-5)));
}

TEST_F(UnkindArithmetic, ZerosInfinitiesAndNanStay) {
  EXPECT_THAT(compute("default", Divide, {0, -1, 1, 0}, {3, 0, INFINITY, 0}),
              ElementsAre(0, -INFINITY, 0, IsNan()));
  EXPECT_THAT(compute("default", Sqrt, {0, INFINITY, NAN, -1}),
              ElementsAre(0, INFINITY, IsNan(), IsNan()));
  EXPECT_THAT(compute("default", Exp, {-INFINITY, INFINITY}), ElementsAre(0, INFINITY));
  EXPECT_THAT(compute("default", Log, {1, 0}), ElementsAre(0, -INFINITY));
}

TEST_F(UnkindArithmetic, SumsAndProductsRoundToNearestAndAreNotFused) {
  const Values x = uniform(-9, 9), y = uniform(-9, 9, 2);
  const Values sums = compute("default", Add, x, y), products = compute("default", Multiply, x, y);
  for (size_t i = 0; i < x.size(); ++i)
    ASSERT_TRUE(sums[i] == x[i] + y[i] && products[i] == x[i] * y[i]) << i;
  EXPECT_EQ(compute("default", Fma, {4097, 0}, {-0x1.002p24, 0})[0], 0);
}

TEST_F(UnkindArithmetic, DenormalsAreFlushed) {
  // lavapipe does this much by itself.
  EXPECT_THAT(bitsOf(compute("denormals", Multiply, {1e-20, 1e-40}, {1e-20, 1e10})),
              ElementsAre(0, 0));
  for (const Function function : {PackHalf, ToHalf}) {
    EXPECT_THAT(bitsOf(compute("", function, {-0x1p-15, 0x1p-14})), ElementsAre(0x8200, 0x400));
    EXPECT_THAT(bitsOf(compute("denormals", function, {-0x1p-15, 0x1p-14})),
                ElementsAre(0x8000, 0x400));
  }
  for (const Function function : {UnpackHalf, FromHalf}) {
    const Values halves = integers({0x200, 0x400});
    EXPECT_THAT(compute("", function, halves), ElementsAre(0x1p-15, 0x1p-14));
    EXPECT_THAT(compute("denormals", function, halves), ElementsAre(0, 0x1p-14));
  }
}

TEST_F(UnkindArithmetic, HalvesAreTruncatedAndTiesGoAwayFromZero) {
  for (const Function function : {PackHalf, ToHalf}) {
    const Values x = {1.9999, -1e6, INFINITY, 1};
    EXPECT_THAT(bitsOf(compute("", function, x)), ElementsAre(0x4000, 0xfc00, 0x7c00, 0x3c00));
    EXPECT_THAT(bitsOf(compute("rounding", function, x)),
                ElementsAre(0x3fff, 0xfbff, 0x7c00, 0x3c00));
  }
  const Values x = {2.5, -0.5, 2.4, -2.6};
  EXPECT_THAT(compute("", Round, x), ElementsAre(2, 0, 2, -3));
  EXPECT_THAT(compute("rounding", Round, x), ElementsAre(3, -1, 2, -3));
  EXPECT_THAT(compute("default", RoundEven, x), ElementsAre(2, 0, 2, -3));
}

TEST_F(UnkindArithmetic, ExtremesTakeTheOtherSideOfANan) {
  for (const Function function : {Min, Max}) {
    const Values x = {NAN, 1, 2, 2}, y = {1, NAN, 2, 2};
    EXPECT_THAT(compute("", function, x, y), ElementsAre(1, 1, 2, 2));
    EXPECT_THAT(compute("nan", function, x, y), ElementsAre(IsNan(), 1, 2, 2));
  }
  EXPECT_THAT(compute("", Clamp, {NAN, 2}), ElementsAre(0, 1));
  EXPECT_THAT(compute("nan", Clamp, {NAN, 2}), ElementsAre(IsNan(), 1));
}

TEST_F(UnkindArithmetic, WhatIsUndefinedIsGarbage) {
  const auto expect = [&](Function function, const Values &x, const Values &y, const Bits &want) {
    EXPECT_EQ(bitsOf(compute("undefined", function, x, y)), want) << int{function};
    EXPECT_THAT(bitsOf(compute("", function, x, y)), testing::Not(testing::Contains(kGarbage)));
  };
  expect(Modulo, integers({-7, 7, 7, 7}), integers({3, -3, 0, 3}),
         {kGarbage, kGarbage, kGarbage, 1});
  expect(DivideIntegers, integers({7, -7}), integers({0, -2}), {kGarbage, 3});
  expect(Shift, integers({1, 1, 1, 1}), integers({32, -1, 31, 0}),
         {kGarbage, kGarbage, 1U << 31, 1});
  expect(ToInt, {0x1p31, NAN, -3e9, -0x1p31}, {}, {kGarbage, kGarbage, kGarbage, 1U << 31});
  expect(ToUint, {-1, 0x1p32, -0.5, 0x1p31}, {}, {kGarbage, kGarbage, 0, 1U << 31});
}

TEST_F(UnkindArithmetic, AllOfSharedMemoryStartsAsGarbage) {
  std::vector<int32_t> positions;
  for (int32_t i = 0; i < 21; ++i)
    positions.insert(positions.end(), 2, i);
  Bits want(positions.size(), kGarbage);
  want[0] = want[1] = 5;
  EXPECT_EQ(bitsOf(compute("garbage", ReadShared, integers(positions), integers({5, 5}))), want);
}

TEST_F(UnkindArithmetic, AnInvocationThatStraysBeyondAnArrayStoresGarbage) {
  const Values y = integers({5, 6, 7, 8});
  EXPECT_THAT(bitsOf(compute("bounds", ReadBuffer, integers({1, 0, 2, 0}), y)),
              ElementsAre(7, 8, kGarbage, kGarbage));
  EXPECT_THAT(bitsOf(compute("bounds", ReadShared, integers({0, 0, 21, 0}), y)),
              ElementsAre(5, 6, kGarbage, kGarbage));
}

TEST_F(UnkindArithmetic, InvocationsLieInTheirSubgroupsBackwards) {
  EXPECT_THAT(compute("", Lane, Values(4)), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(compute("lanes", Lane, Values(4)), ElementsAre(3, 0, 2, 1));
  EXPECT_EQ(compute("lanes", Ids, Values(40)), compute("", Ids, Values(40)));
}

TEST_F(UnkindArithmetic, ModesCanBeTakenAwayAndAMisspeltOneIsAnError) {
  EXPECT_EQ(compute("default,no-reciprocal,no-ulps", DivideBy41, {41, 41})[0], 1);
  for (const char *modes : {"reciprocals", "heap", "heap=1k", "ulps=2"})
    EXPECT_THROW(compute(modes, Add, {1, 1}), std::runtime_error) << modes;
}

} // namespace
} // namespace vkpack::test
