#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class State : public EachMemory {
protected:
  Floats state() { return fetch(vkpack_session_get_state, session, 0); }

  vkpack_status setState(const Shape &shape, const std::vector<float> &values) {
    const vkpack_tensor_info info = infoOf(0, shape, values);
    return vkpack_session_set_state(session, &info);
  }

  /// What each of 300 decoding steps of a CachePack copies, beyond what the first does.
  std::vector<uint64_t> decode() {
    std::vector<uint64_t> extraBytes;
    uint64_t firstBytes = 0;
    for (int step = 0; step < 300; ++step) {
      const auto value = static_cast<float>(step);
      EXPECT_EQ(runWith(0, {2, 1}, {value, value + 300}), VKPACK_OK) << vkpack_last_error();
      EXPECT_THAT(output(0).values, ElementsAre(0, 300));
      const uint64_t copied = statistics().host_copied_bytes + statistics().device_copied_bytes;
      firstBytes = step == 0 ? copied : firstBytes;
      extraBytes.push_back(copied - firstBytes);
    }
    EXPECT_LE(firstBytes, 24);
    EXPECT_EQ(state().values, ramp(0, 600));
    return extraBytes;
  }
};

INSTANTIATE_TEST_SUITE_P(, State, testing::Bool());

TEST_P(State, ACopiedStateStartsAsZerosAndFeedsTheNextRun) {
  ASSERT_OK(start(RecurrentPack()));
  for (const int64_t length : {3, 3, 200, 2}) {
    const std::vector<float> x = ramp(1, length);
    for (const float step : {1.F, 2.F, 3.F}) {
      ASSERT_OK(runWith(1, {length}, x));
      EXPECT_EQ(output(1).values, times(2 * step, x));
    }
    EXPECT_EQ(state().values, times(3, x));
    ASSERT_OK(vkpack_session_reset_states(session));
  }
}

TEST_P(State, ResettingAndRunningAgainRecordsAndAllocatesNothing) {
  ASSERT_OK(start(RecurrentPack()));
  ASSERT_OK(runWith(1, {2}, {1, 2}));
  ASSERT_OK(vkpack_session_run(session));
  const size_t before = Driver::heapAllocations();
  ASSERT_OK(vkpack_session_reset_states(session));
  ASSERT_OK(vkpack_session_run(session));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(Driver::heapAllocations(), before);
  EXPECT_EQ(statistics().recording_count, 2);
  EXPECT_THAT(output(1).values, ElementsAre(4, 8));
}

TEST_P(State, ACopiedStateCanBeSet) {
  ASSERT_OK(start(RecurrentPack()));
  ASSERT_OK(setState({2}, {10, 20}));
  ASSERT_OK(runWith(1, {2}, {1, 2}));
  EXPECT_THAT(state().values, ElementsAre(11, 22));
}

TEST_P(State, ACopiedStateMayChangeItsShape) {
  MatrixPack pack;
  const Size past = pack.symbol("past");
  const BufferId x = pack.input("x", {50});
  const BufferId before = pack.input("before", {past});
  const BufferId after = pack.output("after", {past + 50});
  pack.state(before, after);
  pack.scale({.buffer = before, .rowStride = 0}, {.buffer = after, .rowStride = 0}, 1, past, 1);
  pack.scale({.buffer = x, .rowStride = 0}, {.buffer = after, .rowStride = 0, .start = past}, 1, 50,
             1);
  ASSERT_OK(start(pack));
  for (const float first : {0.F, 50.F, 100.F, 150.F})
    ASSERT_OK(runWith(0, {50}, ramp(first, 50)));
  EXPECT_EQ(state().values, ramp(0, 200));
}

TEST_P(State, AGrowingStateIsSetAndReadInRowMajorOrder) {
  ASSERT_OK(start(CachePack()));
  ASSERT_OK(setState({2, 3}, {1, 2, 3, 11, 12, 13}));
  ASSERT_OK(runWith(0, {2, 2}, {4, 5, 14, 15}));
  EXPECT_THAT(output(0).values, ElementsAre(1, 11));
  EXPECT_THAT(state().shape, ElementsAre(2, 5));
  EXPECT_THAT(state().values, ElementsAre(1, 2, 3, 4, 5, 11, 12, 13, 14, 15));

  ASSERT_OK(vkpack_session_reset_states(session));
  ASSERT_OK(runWith(0, {3, 1}, {7, 8, 9}));
  EXPECT_THAT(state().shape, ElementsAre(3, 1));
  EXPECT_THAT(state().values, ElementsAre(7, 8, 9));
}

TEST_P(State, AStateLargerThanTheStagingBufferComesBackWhole) {
  ASSERT_OK(start(CachePack()));
  const std::vector<float> values = ramp(0, 3'000'000);
  ASSERT_OK(setState({3, 1'000'000}, values));
  EXPECT_TRUE(state().values == values);
}

TEST_P(State, AReservedCacheCopiesTheSameInEveryStep) {
  CachePack pack;
  pack.root.states[0]->capacity_bytes = pack.numberOf(pack.batch * 300 * sizeof(float));
  ASSERT_OK(start(pack));
  EXPECT_THAT(decode(), Each(0));
}

TEST_P(State, TheReserveStopsAtTheWorstCaseAndAtTheDevicesLimit) {
  CachePack pack;
  pack.root.states[0]->capacity_bytes = pack.numberOf(INT64_MAX);
  ASSERT_OK(start(pack));
  ASSERT_OK(runWith(0, {1, 1}, {1}));
  EXPECT_EQ(statistics().session_bytes, 3 * 256);

  pack.root.states[0]->capacity_bytes = pack.numberOf(1 << 20);
  pack.root.outputs[1]->max_bytes = 4096;
  ASSERT_OK(start(pack));
  ASSERT_OK(runWith(0, {1, 1}, {1}));
  EXPECT_EQ(statistics().session_bytes, 4096 + (2 * 256));
}

TEST_P(State, AnUnboundedCacheMovesOnlyWhenItDoubles) {
  ASSERT_OK(start(CachePack()));
  std::vector<uint64_t> extraBytes = decode();
  std::erase(extraBytes, 0);
  EXPECT_THAT(extraBytes, ElementsAre(256, 512, 1024, 2048));
}

TEST_P(State, ARefusedRunLeavesItAsItWas) {
  CachePack pack;
  pack.guard(((pack.past + pack.length) * -1) + 3, "there are 3 positions");
  ASSERT_OK(start(pack));
  ASSERT_OK(runWith(0, {1, 2}, {1, 2}));
  EXPECT_THAT(runWith(0, {2, 1}, {8, 9}),
              isInvalid("axis 0 of state input \"cache\" is 1, but must be batch, which is 2"));
  EXPECT_THAT(runWith(0, {1, 2}, {8, 9}),
              isInvalid("3 positions, where past = 2 (axis 1 of state input \"cache\"), "
                        "length = 2 (axis 1 of input \"x\")"));
  EXPECT_THAT(setState({2}, {8, 9}), isInvalid("wrong shape"));
  ASSERT_OK(runWith(0, {1, 1}, {3}));
  EXPECT_THAT(state().values, ElementsAre(1, 2, 3));
}

TEST_P(State, ItIsNeitherAnOrdinaryInputNorAnOrdinaryOutput) {
  ASSERT_OK(start(CachePack()));
  const void *data = nullptr;
  EXPECT_THAT(vkpack_session_get_state(session, 0, nullptr, &data), isInvalid("has no shape"));
  EXPECT_THAT(vkpack_session_get_state(session, 1, nullptr, &data), isInvalid("no state 1"));
  EXPECT_THAT(setInput(1, {1, 1}, {1}), isInvalid("use vkpack_session_set_state"));
  ASSERT_OK(runWith(0, {1, 1}, {1}));
  EXPECT_THAT(vkpack_session_get_output(session, 1, nullptr, &data),
              isInvalid("use vkpack_session_get_state"));
}

} // namespace
} // namespace vkpack::test
