// Binding symbolic shapes: the rules, the recordings that are kept, and the memory that grows.

#include "test/runtime/support/SessionFixture.h"

#include <set>

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

using Shapes = SessionFixture;
using AnySize = EachMemory;
INSTANTIATE_TEST_SUITE_P(, AnySize, testing::Bool());

TEST_P(AnySize, OnePackIsRightAtSizesThatGrowShrinkAndRepeat) {
  ASSERT_OK(start(SymbolicPack()));
  driver.takeCalls();
  for (const Shape &shape : std::vector<Shape>{
           {0, 5}, {2, 3}, {3, 2}, {40, 33}, {2, 3}, {1, 1}, {7, 0}, {90, 70}, {40, 33}, {2, 3}})
    expectScaled(shape[0], shape[1]);
  EXPECT_EQ(driver.takeCalls()["vkCreateComputePipelines"], 0);
}

TEST_P(AnySize, ARunAtKeptShapesAllocatesAndRecordsNothing) {
  ASSERT_OK(start(SymbolicPack()));
  const std::vector<Shape> shapes = {{9, 9}, {2, 3}, {0, 1}};
  const std::vector<std::vector<float>> values = {ramp(0, 81), ramp(0, 6), {}};
  for (size_t i = 0; i < shapes.size(); ++i)
    ASSERT_OK(runWith(0, shapes[i], values[i]));
  driver.takeCalls();
  const size_t before = Driver::heapAllocations();
  for (size_t i = 0; i < shapes.size(); ++i)
    ASSERT_OK(runWith(0, shapes[i], values[i]));
  EXPECT_EQ(Driver::heapAllocations(), before);
  std::map<std::string, int> calls = driver.takeCalls();
  calls.erase("vkFlushMappedMemoryRanges");
  calls.erase("vkInvalidateMappedMemoryRanges");
  EXPECT_THAT(calls, ElementsAre(Pair("vkGetEventStatus", 3), Pair("vkQueueSubmit", 3),
                                 Pair("vkResetEvent", 3), Pair("vkResetFences", 3),
                                 Pair("vkWaitForFences", 3)));
}

TEST_F(Shapes, TheEightLatestUsedRecordingsAreKept) {
  ASSERT_OK(start(SymbolicPack()));
  const auto recordingsAfter = [&](std::initializer_list<int64_t> lengths) {
    for (const int64_t length : lengths)
      expectScaled(1, length);
    return statistics().recording_count;
  };
  EXPECT_EQ(recordingsAfter({1, 2, 3, 4, 5, 6, 7, 8, 1}), 8);
  EXPECT_EQ(recordingsAfter({9, 1, 3, 4, 5, 6, 7, 8}), 9);
  EXPECT_EQ(recordingsAfter({2}), 10);
  EXPECT_EQ(recordingsAfter({1000, 2}), 12); // The buffers grew.
}

TEST_F(Shapes, BuffersGrowGeometrically) {
  ASSERT_OK(start(SymbolicPack()));
  std::set<uint64_t> sizes;
  for (int64_t rows = 1; rows <= 64; ++rows) {
    ASSERT_OK(prepare({{rows, 64}}));
    sizes.insert(statistics().session_bytes / 1024);
  }
  EXPECT_THAT(sizes, ElementsAre(1, 2, 4, 8, 16, 32, 64));
}

TEST_F(Shapes, GrowthStaysWithinTheWorstCaseThatThePackReports) {
  SymbolicPack pack;
  pack.bound(10, 64);
  ASSERT_OK(start(pack));
  const vkpack_variant_desc &variant = *vkpack_model_describe(model)->variant;
  EXPECT_EQ(variant.max_session_bytes, 4 * 2560);
  for (const int64_t rows : {6, 7, 10}) {
    expectScaled(rows, 64);
    EXPECT_LE(statistics().session_bytes, variant.max_session_bytes);
  }
  EXPECT_EQ(statistics().session_bytes, variant.max_session_bytes);
  EXPECT_EQ(statistics().arena_bytes, variant.max_arena_bytes);
}

TEST_F(Shapes, PrepareGivesOutputShapesAndPaysForTheRun) {
  SymbolicPack pack;
  pack.output("halves", {(pack.rows * pack.columns) / 2, 2});
  ASSERT_OK(start(pack));
  EXPECT_THAT(vkpack_session_prepare(session), isInvalid("\"x\" has not been given a shape"));
  ASSERT_OK(prepare({{3, 5}}));
  const vkpack_tensor_desc *desc = nullptr;
  const void *data = nullptr;
  ASSERT_OK(vkpack_session_get_output(session, 1, &desc, nullptr));
  EXPECT_THAT(Shape(desc->shape, desc->shape + desc->rank), ElementsAre(7, 2));
  EXPECT_EQ(desc->byte_count, 56);
  EXPECT_THAT(vkpack_session_get_output(session, 1, nullptr, &data), isInvalid("has not run"));
  EXPECT_THAT(vkpack_session_run(session), isInvalid("\"x\" has not been set"));
  expectScaled(3, 5);
  EXPECT_EQ(statistics().recording_count, 1);

  ASSERT_OK(prepare({{3, 5}}));
  ASSERT_OK(vkpack_session_run(session));
  ASSERT_OK(prepare({{5, 3}}));
  EXPECT_THAT(vkpack_session_run(session), isInvalid("\"x\" has not been set"));
}

TEST_F(Shapes, EachBrokenRuleNamesTheInputAndTheAxis) {
  SymbolicPack pack;
  pack.input("mask", {pack.rows, pack.columns + 1, 2});
  pack.root.inputs[1]->shape_text[1] = "columns + 1";
  pack.root.symbols[0]->greatest = 4;
  pack.root.symbols[1]->least = 2;
  pack.root.symbols[1]->least_rule = "node \"conv\": the window must fit";
  pack.guard((pack.columns % 2) * -1, "node \"add\": columns must be even");
  ASSERT_OK(start(pack));
  EXPECT_THAT(prepare({{3, 4}, {3, 5, 1}}),
              isInvalid("\"mask\" has the wrong shape: it is float32[3, 5, 1], but "
                        "float32[rows, columns + 1, 2] is expected: axis 2 must be 2"));
  EXPECT_THAT(prepare({{3, 4}, {2, 5, 2}}),
              isInvalid("axis 0 of input \"mask\" is 2, but must be rows, which is 3, where "
                        "rows = 3 (axis 0 of input \"x\")"));
  EXPECT_THAT(prepare({{3, 4}, {3, 4, 2}}),
              isInvalid("axis 1 of input \"mask\" is 4, but must be columns + 1, which is 5, "
                        "where columns = 4 (axis 1 of input \"x\")"));
  EXPECT_THAT(prepare({{5, 4}, {5, 5, 2}}),
              isInvalid("rows must be at most 4, but is 5 (axis 0 of input \"x\"): the pack was"));
  EXPECT_THAT(prepare({{3, 0}, {3, 1, 2}}),
              isInvalid("columns must be at least 2, but is 0 (axis 1 of input \"x\"): "
                        "node \"conv\": the window must fit"));
  EXPECT_THAT(prepare({{3, 5}, {3, 6, 2}}),
              isInvalid("node \"add\": columns must be even, where columns = 5 (axis 1 of input "
                        "\"x\")"));
  EXPECT_THAT(prepare({{-1, 4}}), isInvalid("\"x\" has a negative size"));
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, nullptr), isInvalid("that failed"));
  ASSERT_OK(setInput(1, {3, 5, 2}, ramp(0, 30)));
  expectScaled(3, 4);
}

TEST_F(Shapes, HugeSizesAreRefusedAndLeaveItUsable) {
  SymbolicPack pack;
  const Size cube = pack.rows * pack.rows * pack.rows;
  pack.guard(cube, "always");
  pack.numberOf(cube * INT64_MAX); // Nothing uses it, so it may overflow.
  ASSERT_OK(start(pack));
  EXPECT_THAT(prepare({{INT32_MAX, 0}}), isInvalid("overflows 64 bits"));
  EXPECT_THAT(prepare({{0, int64_t{1} << 31}}), isInvalid("at most 2147483647"));
  EXPECT_THAT(prepare({{INT64_MAX, INT64_MAX}}), isInvalid("\"x\" is too large"));
  EXPECT_THAT(prepare({{1 << 19, 1 << 19}}), testing::Ne(VKPACK_OK));
  EXPECT_THAT(vkpack_last_error(), testing::HasSubstr("the arena"));
  expectScaled(2, 2);
}

TEST_F(Shapes, AnOutputThatIsNotWantedIsNotCopied) {
  deviceInfo.flags = VKPACK_DEVICE_FORCE_STAGING;
  ASSERT_OK(start(SymbolicPack()));
  expectScaled(5, 5);
  EXPECT_EQ(statistics().host_copied_bytes, 100);
  EXPECT_EQ(statistics().device_copied_bytes, 200);
  EXPECT_EQ(statistics().staging_bytes, 512);

  ASSERT_OK(vkpack_session_set_output_wanted(session, 0, 0));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(statistics().host_copied_bytes, 0);
  EXPECT_EQ(statistics().device_copied_bytes, 100);
  ASSERT_OK(vkpack_session_set_output_wanted(session, 0, 1));
  const void *data = nullptr;
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, &data), isInvalid("not wanted"));
  expectScaled(5, 5);
  EXPECT_EQ(statistics().recording_count, 2);
}

} // namespace
} // namespace vkpack::test
