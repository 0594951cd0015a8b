#include "dialects/Expr/Bounds.h"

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
  const Index symbols = anyIndex(toShape(extents));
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

TEST(Expr, SizesDivideTheirMultiples) {
  const Expr n = Expr::symbol("N"), total = n + Expr::symbol("past");
  const Index d = coordinates(2);
  EXPECT_EQ(floorDiv(total * n * 3, total), n * 3);
  EXPECT_EQ(mod(total * d[0] + d[1], total), mod(d[1], total));
  EXPECT_EQ(simplifyOver(floorDiv(total * d[0] + d[1], total), {n, total}), d[0]);
  EXPECT_NE(simplifyOver(floorDiv(total * d[0] + d[1], total), {n, total + 1}), d[0]);
}

TEST(Expr, SignIsProvedThroughMinimaAndMaxima) {
  const Expr m = Expr::symbol("M"), n = Expr::symbol("N");
  EXPECT_TRUE(isNonNegative(n - minimum(n, m)));
  EXPECT_TRUE(isNonNegative(maximum(n, m) - minimum(n, 512)));
  EXPECT_FALSE(isNonNegative(n - maximum(n, m)));
}

TEST(Expr, CoefficientsNeverWrapAround) {
  const Expr huge = Expr::symbol("n") * (int64_t{1} << 62);
  EXPECT_THROW(huge + huge, std::overflow_error);
  EXPECT_THROW(huge * huge, std::overflow_error);
  EXPECT_THROW(huge.replace(Expr::symbol("n"), 2), std::overflow_error);
  EXPECT_EQ(huge - huge, 0);
}

TEST(Expr, AProductOfExtentsSaturates) {
  EXPECT_EQ(product(Extents(11, 127)), int64_t{1} << 52);
  EXPECT_EQ(product(Extents{kMaxExtent, kMaxExtent, kMaxExtent, 0}), 0);
}

TEST(Expr, ValueSaturatesAndSurvivesDivisionByZero) {
  const Expr m = Expr::symbol("M"), n = Expr::symbol("N");
  auto longest = [](const Atom &) { return kMaxExtent; };
  EXPECT_EQ(valueOf(n * n * n * m, longest), int64_t{1} << 61);
  EXPECT_EQ(valueOf(n * n * n * m * -1, longest), -(int64_t{1} << 61));
  EXPECT_EQ(valueOf(floorDiv(m, n), [](const Atom &) { return 0; }), 0);
}

/// Random indices into tensors of symbolic shape. A twin's values are those of M, N, d0 and d1.
class SymbolicExpr : public testing::Test {
protected:
  static constexpr int kTrials = 1500;
  using Values = llvm::ArrayRef<int64_t>;

  int64_t below(int64_t count) { return static_cast<int64_t>(random() % count); }

  Twin leaf(int64_t which) const {
    return {leaves[which], [=](Values v) { return v[which]; }};
  }

  /// Never less than 1, so it can be a divisor or a length.
  Twin randomSize() {
    const int64_t a = below(3), b = below(2), ab = below(4) == 0;
    const int64_t c = a + ab == 0 ? 1 + below(4) : below(3) == 0;
    return {leaves[0] * a + leaves[1] * b + leaves[0] * (leaves[1] + 1) * ab + c,
            [=](Values v) { return v[0] * a + v[1] * b + v[0] * (v[1] + 1) * ab + c; }};
  }

  /// Sizes come from a few, so that divisions meet multiples of their divisors.
  Twin randomIndex(llvm::ArrayRef<Twin> sizes, int depth) {
    if (depth == 0)
      return below(4) == 0 ? sizes[below(std::ssize(sizes))] : leaf(below(4));
    const Twin a = randomIndex(sizes, depth - 1), b = randomIndex(sizes, int(below(depth)));
    const Twin &c = sizes[below(std::ssize(sizes))];
    switch (below(8)) {
    case 0:
      return {a.expr - b.expr, [=](Values v) { return a.plain(v) - b.plain(v); }};
    case 1:
      return {minimum(a.expr, b.expr), [=](Values v) { return std::min(a.plain(v), b.plain(v)); }};
    case 2:
      return {maximum(a.expr, b.expr), [=](Values v) { return std::max(a.plain(v), b.plain(v)); }};
    case 3:
      return {floorDiv(a.expr, c.expr),
              [=](Values v) { return llvm::divideFloorSigned(a.plain(v), c.plain(v)); }};
    case 4:
      return {mod(a.expr, c.expr), [=](Values v) { return llvm::mod(a.plain(v), c.plain(v)); }};
    case 5:
      return {a.expr * b.expr, [=](Values v) { return a.plain(v) * b.plain(v); }};
    default:
      return {joinDigits(a.expr * c.expr + b.expr),
              [=](Values v) { return a.plain(v) * c.plain(v) + b.plain(v); }};
    }
  }

  struct Case {
    Twin index, rows, columns;

    Shape shape() const { return {rows.expr, columns.expr}; }
  };

  Case randomCase(int trial) {
    const Twin rows = randomSize(), columns = randomSize();
    return {randomIndex({rows, columns, randomSize()}, 1 + trial % 3), rows, columns};
  }

  /// Visits every element, at every size.
  static void forEachValue(const Case &one, llvm::function_ref<void(Values)> visit) {
    for (const int64_t m : {1, 2, 3})
      for (const int64_t n : {0, 1, 2})
        forEachIndex({one.rows.plain({m, n}), one.columns.plain({m, n})},
                     [&](Values index) { visit({m, n, index[0], index[1]}); });
  }

  static int64_t at(const Expr &expr, Values values) {
    return valueOf(expr, [&](const Atom &leaf) {
      return values[leaf.kind == Atom::Kind::Symbol ? leaf.name == "N" : 2 + leaf.position];
    });
  }

  const Index leaves = {Expr::symbol("M", {1, 3}), Expr::symbol("N", {0, 2}), Expr::coordinate(0),
                        Expr::coordinate(1)};
  std::mt19937 random{1};
};

TEST_F(SymbolicExpr, DivisionBySizesKeepsEveryValueWithinItsRange) {
  for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
    const Case one = randomCase(trial);
    const Range range = one.index.expr.range();
    forEachValue(one, [&](Values values) {
      const int64_t expected = one.index.plain(values);
      ASSERT_EQ(at(one.index.expr, values), expected) << one.index.expr.str();
      ASSERT_TRUE(range.low <= expected && expected <= range.high) << one.index.expr.str();
    });
  }
}

TEST_F(SymbolicExpr, WhatIsProvedNonNegativeIs) {
  int beyondRangeCount = 0;
  for (int trial = 0; trial < 4 * kTrials && !HasFailure(); ++trial) {
    const Case one = randomCase(trial);
    const Twin other = below(2) == 0 ? one.rows : leaf(below(4));
    const Expr difference = one.index.expr - other.expr;
    if (!isNonNegative(difference))
      continue;
    beyondRangeCount += difference.range().low < 0;
    forEachValue(one, [&](Values values) {
      ASSERT_GE(one.index.plain(values), other.plain(values)) << difference.str();
    });
  }
  EXPECT_GT(beyondRangeCount, 50);
}

TEST_F(SymbolicExpr, BoundsAreSizesThatHoldEveryElement) {
  for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
    const Case one = randomCase(trial);
    const Bounds bounds = boundsOver(one.index.expr, one.shape());
    ASSERT_TRUE(bounds.low.isSize() && bounds.high.isSize());
    forEachValue(one, [&](Values values) {
      ASSERT_LE(at(bounds.low, values), one.index.plain(values)) << one.index.expr.str();
      ASSERT_GE(at(bounds.high, values), one.index.plain(values)) << one.index.expr.str();
    });
  }
}

TEST_F(SymbolicExpr, SimplifyingOverAShapeKeepsEveryElement) {
  int changedCount = 0;
  for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
    const Case one = randomCase(trial);
    const Expr simplified = simplifyOver(one.index.expr, one.shape());
    changedCount += simplified != one.index.expr;
    forEachValue(one, [&](Values values) {
      ASSERT_EQ(at(simplified, values), one.index.plain(values))
          << one.index.expr.str() << " over " << toString(one.shape());
    });
  }
  EXPECT_GT(changedCount, 50);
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
