#include "dialects/Expr/Shape.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace vkmlc {
namespace {

TEST(Expr, EqualPolynomialsAreEqual) {
  const Expr h = Expr::symbol("H"), w = Expr::symbol("W");
  EXPECT_EQ((h + 1) * (w - 1), w * h + w - h - 1);
  EXPECT_EQ(h * w - w * h, 0);
  EXPECT_NE(h * h, h * w);
  EXPECT_EQ(floorDiv(h * w * 6, w * 2), h * 3);
  EXPECT_EQ(floorDiv(floorDiv(h + 1, 2) + 1, 2), floorDiv(h + 3, 4));
}

TEST(Expr, RangesDecideDivisionsAndExtremes) {
  const Expr tile = Expr::symbol("tile", {0, 99}), lane = Expr::symbol("lane", {0, 7});
  EXPECT_EQ(floorDiv(tile * 8 + lane, 8), tile);
  EXPECT_EQ(mod(tile * 8 + lane, 32), mod(tile, 4) * 8 + lane);
  EXPECT_EQ(minimum(lane, 7), lane);
  EXPECT_NE(minimum(lane, 6), lane);
  EXPECT_NE(floorDiv(tile * 8 + lane + 1, 8), tile);
}

TEST(Expr, DelinearizingThenLinearizingIsTheIdentity) {
  const Shape shape = {5, 1, 6, 7};
  const Expr offset = Expr::symbol("offset", {0, 5 * 6 * 7 - 1});
  EXPECT_EQ(linearize(delinearize(offset, shape), shape), offset);
}

/// An expression, and the same arithmetic on plain integers.
struct Twin {
  Expr expr;
  std::function<int64_t(llvm::ArrayRef<int64_t>)> plain;
};

Twin randomTwin(std::mt19937 &random, const Index &symbols, int depth) {
  auto below = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  if (depth == 0) {
    const int64_t which = below(std::ssize(symbols)), shift = below(3) == 0 ? below(21) - 10 : 0;
    return {symbols[which] + shift, [=](auto values) { return values[which] + shift; }};
  }
  const Twin a = randomTwin(random, symbols, depth - 1);
  const Twin b = randomTwin(random, symbols, static_cast<int>(below(depth)));
  const int64_t c = std::array{2, 3, 4, 6, 8, 12, 16, 24}[below(8)];
  switch (below(9)) {
  case 0:
    return {a.expr - b.expr, [=](auto v) { return a.plain(v) - b.plain(v); }};
  case 1:
    return {a.expr * b.expr, [=](auto v) { return a.plain(v) * b.plain(v); }};
  case 2:
    return {minimum(a.expr, b.expr), [=](auto v) { return std::min(a.plain(v), b.plain(v)); }};
  case 3:
    return {maximum(a.expr, c), [=](auto v) { return std::max(a.plain(v), c); }};
  case 4:
  case 5:
    return {floorDiv(a.expr, c), [=](auto v) { return llvm::divideFloorSigned(a.plain(v), c); }};
  case 6:
    return {mod(a.expr, c), [=](auto v) { return llvm::mod(a.plain(v), c); }};
  default:
    return {joinDigits(a.expr * c + b.expr), [=](auto v) { return a.plain(v) * c + b.plain(v); }};
  }
}

TEST(Expr, SimplifyingKeepsEveryValueWithinItsRange) {
  const Extents extents = {2, 4, 13};
  const Index symbols = anyIndex(extents);
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const Twin twin = randomTwin(random, symbols, 1 + trial % 4);
    const Range range = twin.expr.range();
    forEachIndex(extents, [&](llvm::ArrayRef<int64_t> values) {
      const Expr value = twin.expr.substitute([&](const Atom &leaf) {
        return Expr(values[llvm::find(symbols, leaf.toExpr()) - symbols.begin()]);
      });
      const int64_t expected = twin.plain(values);
      ASSERT_EQ(value.constantPart(), expected) << twin.expr.str();
      ASSERT_TRUE(range.low <= expected && expected <= range.high) << twin.expr.str();
    });
    ASSERT_FALSE(HasFailure());
  }
}

TEST(IndexFunction, AgreesWithEvaluation) {
  const Extents extents = {11, 3, 5};
  const Index d = coordinates(3);
  const Expr expr = floorDiv(d[0], 8) * 120 + mod(d[0], 8) + d[1] * 40 + mod(d[1] + d[2], 4) - 7;
  const IndexFunction function(expr, extents);
  forEachIndex(extents, [&](auto index) { EXPECT_EQ(function(index), expr.evaluate(index)); });
}

} // namespace
} // namespace vkmlc
