#include "runtime/pack/Expressions.h"
#include "test/runtime/support/TestPack.h"

namespace vkpack::test {
namespace {

using format::Operation;

std::optional<int64_t> evaluate(Operation operation, int64_t a, int64_t b) {
  const std::vector<format::Expression> list = {
      {Operation::Constant, static_cast<uint32_t>(a), static_cast<uint32_t>(a >> 32)},
      {Operation::Symbol, 0, 0},
      {operation, 0, 1}};
  flatbuffers::FlatBufferBuilder builder;
  const auto table = builder.CreateVectorOfStructs(list);
  Values values;
  values.evaluateRoot(*flatbuffers::GetTemporaryPointer(builder, table), {&b, 1});
  return values.find(2);
}

TEST(Expressions, DivisionRoundsDownAndNeverTraps) {
  EXPECT_EQ(evaluate(Operation::FloorDivide, 7, 2), 3);
  EXPECT_EQ(evaluate(Operation::FloorDivide, -7, 2), -4);
  EXPECT_EQ(evaluate(Operation::FloorDivide, -8, 2), -4);
  EXPECT_EQ(evaluate(Operation::Modulo, -7, 3), 2);
  for (const Operation operation : {Operation::FloorDivide, Operation::Modulo})
    for (const int64_t divisor : {0, -1})
      EXPECT_EQ(evaluate(operation, INT64_MIN, divisor), 0);
}

TEST(Expressions, TheWholeRangeOf64BitsIsUsable) {
  EXPECT_EQ(evaluate(Operation::Minimum, INT64_MIN, 1), INT64_MIN);
  EXPECT_EQ(evaluate(Operation::Maximum, INT64_MIN, 1), 1);
  EXPECT_EQ(evaluate(Operation::Add, INT64_MAX, INT64_MIN), -1);
  EXPECT_EQ(evaluate(Operation::Multiply, -(int64_t{1} << 32), int64_t{1} << 31), INT64_MIN);
  EXPECT_EQ(evaluate(Operation::Multiply, 0, INT64_MAX), 0);
}

TEST(Expressions, AnOverflowHasNoValue) {
  EXPECT_EQ(evaluate(Operation::Add, INT64_MAX, 1), std::nullopt);
  EXPECT_EQ(evaluate(Operation::Add, INT64_MIN, -1), std::nullopt);
  EXPECT_EQ(evaluate(Operation::Multiply, int64_t{1} << 32, int64_t{1} << 31), std::nullopt);
  EXPECT_EQ(evaluate(Operation::Multiply, -1, INT64_MIN), std::nullopt);
  EXPECT_EQ(evaluate(Operation::Multiply, INT64_MIN, -1), std::nullopt);
}

} // namespace
} // namespace vkpack::test
