#include "dialects/Expr/SizeSet.h"

#include "dialects/Expr/Bounds.h"
#include "dialects/Expr/Print.h"

#include <gtest/gtest.h>

#include <random>

namespace vkmlc {
namespace {

Expr equal(const Expr &a, const Expr &b) { return magnitude(a - b) * -1; }

SizeSet solve(const Expr &symbol, const std::vector<Expr> &rules) {
  SizeSet values(symbol.range());
  int64_t effort = 4096;
  for (const Expr &rule : rules)
    values = values.where(rule, effort).value();
  return values;
}

TEST(SizeSet, IsDescribedInWords) {
  const Expr x = Expr::symbol("x", {1, kMaxExtent});
  auto words = [&](const std::vector<Expr> &rules) { return solve(x, rules).describe(x.range()); };
  const Expr even = equal(x, floorDiv(x, 2) * 2);
  EXPECT_EQ(words({even}), "even");
  EXPECT_EQ(words({equal(x, ceilDiv(x, 2) * 2 - 1)}), "odd");
  EXPECT_EQ(words({even, equal(mod(x, 3), 0)}), "a multiple of 6");
  EXPECT_EQ(words({even, x - 7, 101 - x}), "even and at least 8 and at most 100");
  EXPECT_EQ(words({equal(minimum(x, 512), x)}), "at most 512");
  EXPECT_EQ(words({equal(x, floorDiv(x - 1, 8) * 8 + 1)}), "1 more than a multiple of 8");
  EXPECT_EQ(words({equal(mod(floorDiv(x, 4), 7), 0)}), "a multiple of 28, or up to 3 more");
  EXPECT_EQ(words({equal(mod(ceilDiv(x, 2), 8), 0)}), "a multiple of 16, or 1 less");
  EXPECT_EQ(words({equal(x * x, floorDiv(x, 16) * floorDiv(x, 16) * 256)}), "a multiple of 16");
  EXPECT_EQ(words({maximum(equal(x, 1), equal(x, 4))}), "1 or 4");
  EXPECT_EQ(words({maximum(equal(x, 1), equal(mod(x, 4), 0))}), "a multiple of 4, or 1");
  EXPECT_EQ(words({x - 1}), "");
  EXPECT_TRUE(solve(x, {even, equal(mod(x, 4), 1)}).empty());
}

TEST(SizeSet, GivesUpWhereItCannotProve) {
  const Expr x = Expr::symbol("x", {2, kMaxExtent});
  int64_t effort = 100;
  EXPECT_FALSE(SizeSet(x.range()).where(equal(mod(x * x + 7, floorDiv(x, 2)), 0), effort));
}

TEST(SizeSet, HasExactlyTheValuesThatPassRandomRules) {
  std::minstd_rand random; // NOLINT: a failure must repeat.
  auto upTo = [&](int64_t most) { return 1 + int64_t(random() % most); };
  const Expr x = Expr::symbol("x", {0, 400});
  auto randomSize = [&] {
    Expr size = x;
    for (int64_t count = upTo(3); count > 0; --count) {
      const int64_t kind = upTo(5), addend = upTo(7) - 4, divisor = upTo(6);
      size = kind <= 2   ? floorDiv(size + addend, divisor) * (kind == 1 ? divisor : 1)
             : kind == 3 ? mod(size + addend, divisor)
             : kind == 4 ? minimum(size, upTo(300))
                         : maximum(size, divisor);
    }
    return size;
  };
  for (int trial = 0; trial < 300; ++trial) {
    const Expr a = randomSize(), b = randomSize();
    const Expr rule = trial % 2 == 0 ? equal(a, b) : a - b;
    if (rule.isConstant())
      continue;
    const SizeSet values = solve(x, {rule});
    for (int64_t value = 0; value <= 400; ++value)
      ASSERT_EQ(values.contains(value), valueOf(rule, [&](const Atom &) { return value; }) >= 0)
          << rule.plain() << " at " << value;
  }
}

TEST(SizeSet, FactorsAreTheLeastThatSuffice) {
  const Expr n = Expr::symbol("N"), h = Expr::symbol("H"), w = Expr::symbol("W");
  using Factors = std::map<Expr, int64_t>;
  EXPECT_EQ(findSufficientFactors(n * h * w - n * floorDiv(h, 2) * floorDiv(w, 3) * 6),
            (Factors{{h, 2}, {w, 3}}));
  EXPECT_EQ(findSufficientFactors(floorDiv(h * 3, 12) * 4 * w - h * w), (Factors{{h, 4}}));
  EXPECT_EQ(findSufficientFactors(floorDiv(h, 16) * floorDiv(w, 16) - 196), Factors());
}

TEST(Print, MessagesHaveArithmeticAndKeysKeepTheirSpelling) {
  const Expr h = Expr::symbol("H", {1, 99}), w = Expr::symbol("W");
  EXPECT_EQ((floorDiv(h, 2) * 2).plain(), "2*floor(H/2)");
  EXPECT_EQ(ceilDiv(h, 4).plain(), "ceil(H/4)");
  EXPECT_EQ(floorDiv(h + 1, 4).plain(), "floor((H + 1)/4)");
  EXPECT_EQ(floorDiv(h, w * 2).plain(), "floor(H/(2*W))");
  EXPECT_EQ(mod(h + 1, 3).plain(), "((H + 1) mod 3)");
  EXPECT_EQ(stableText({ceilDiv(h, 4), mod(w, 3)}), "[floordiv(H + 3, 4), mod(W, 3)]");
}

} // namespace
} // namespace vkmlc
