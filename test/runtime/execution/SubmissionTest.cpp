// Runs that are cut into submissions of bounded work, and runs that are cancelled.

#include "runtime/vulkan/Work.h"
#include "test/runtime/support/SessionFixture.h"

#include <numeric>

namespace vkpack::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Le;
using testing::Pair;

uint64_t sumOf(const std::vector<uint64_t> &counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

class Submissions : public EachMemory {
protected:
  static void limitWork(uint64_t work) {
    setVariable("VKPACK_MAX_SUBMISSION_WORK", std::to_string(work).c_str());
  }
  /// To so many workgroups of a HeavyPack.
  static void limitGroups(uint64_t count) { limitWork(count * HeavyPack::kGroupWork); }
  ~Submissions() override { setVariable("VKPACK_MAX_SUBMISSION_WORK", nullptr); }

  /// The workgroups of each submission of a run whose answer is right.
  std::vector<uint64_t> groupsOfRun(int64_t rows, int64_t columns) {
    driver.submittedGroups.clear();
    expectScaled(rows, columns);
    EXPECT_EQ(statistics().submission_count, driver.submittedGroups.size());
    return driver.submittedGroups;
  }

  /// Starts a run of a RecurrentPack in which each dispatch is a submission, after a whole run.
  void startSecondRecurrentRun() {
    RecurrentPack pack;
    for (int i = 0; i < 4; ++i)
      pack.scale({{format::Space::Output, 0}, 0}, {{format::Space::Output, 1}, 0}, 1, 3, 2);
    limitWork(static_cast<uint64_t>(kLaunchWork));
    ASSERT_OK(start(pack));
    ASSERT_OK(runWith(1, {3}, ramp(1, 3)));
    ASSERT_OK(vkpack_session_start(session));
  }
};
INSTANTIATE_TEST_SUITE_P(, Submissions, testing::Bool());

TEST_P(Submissions, WorkWithinTheBoundIsOne) {
  limitGroups(100);
  ASSERT_OK(start(HeavyPack()));
  EXPECT_THAT(groupsOfRun(7, 7), ElementsAre(98));
}

TEST_P(Submissions, EachKeepsWithinTheBoundAndNoWorkgroupRunsTwice) {
  limitGroups(100);
  ASSERT_OK(start(HeavyPack()));
  for (const Shape &shape : std::vector<Shape>{{1, 51}, {3, 33}, {37, 13}, {1000, 1}}) {
    const std::vector<uint64_t> groups = groupsOfRun(shape[0], shape[1]);
    const uint64_t total = 2 * shape[0] * shape[1];
    EXPECT_THAT(groups, Each(AllOf(Ge(50), Le(100))));
    EXPECT_EQ(sumOf(groups), total);
    EXPECT_LE(groups.size(), (total / 98) + 1);
  }
}

TEST_P(Submissions, TheDevicesOwnBoundHoldsWithNothingSet) {
  ASSERT_OK(start(HeavyPack()));
  const uint64_t most = submissionWorkOf(*vkpack_device_describe(device)) / HeavyPack::kGroupWork;
  EXPECT_THAT(groupsOfRun(4, static_cast<int64_t>(most)), Each(Le(most)));
}

TEST(SubmissionWork, SlowerClassesOfDeviceGetLess) {
  const auto workOf = [](vkpack_device_kind kind, uint64_t gibibytes) {
    return submissionWorkOf({.kind = kind, .memory_bytes = gibibytes << 30});
  };
  // An integrated GPU's memory is the host's, and says nothing of its speed.
  EXPECT_LT(workOf(VKPACK_DEVICE_INTEGRATED_GPU, 64), workOf(VKPACK_DEVICE_DISCRETE_GPU, 2));
  EXPECT_LT(workOf(VKPACK_DEVICE_DISCRETE_GPU, 4), workOf(VKPACK_DEVICE_DISCRETE_GPU, 8));
  for (const vkpack_device_kind kind : {VKPACK_DEVICE_INTEGRATED_GPU, VKPACK_DEVICE_VIRTUAL_GPU,
                                        VKPACK_DEVICE_CPU, VKPACK_DEVICE_OTHER})
    EXPECT_THAT(workOf(kind, 64), AllOf(Ge(2 * format::kSmallWork), Le(uint64_t{1} << 33)));
}

TEST_P(Submissions, ASliceWiderThanAGridIsSeveralLaunches) {
  limitGroups(100);
  HeavyPack pack;
  for (const auto &dispatch : pack.root.variants[0]->dispatches)
    dispatch->work = pack.numberOf(110 * HeavyPack::kGroupWork);
  ASSERT_OK(start(pack));
  EXPECT_EQ(sumOf(groupsOfRun(320, 320)), 2 * 320 * 320);
}

TEST_P(Submissions, LaunchesCountAsWork) {
  limitWork(static_cast<uint64_t>(kLaunchWork * 1.5));
  ASSERT_OK(start(SymbolicPack()));
  EXPECT_THAT(groupsOfRun(1, 1), ElementsAre(1, 1, 1));
}

TEST_P(Submissions, StagingCopiesCountAsWork) {
  limitWork(kCopyBlockBytes * kCopyWorkPerByte);
  SymbolicPack pack;
  for (const auto &dispatch : pack.root.variants[0]->dispatches)
    dispatch->work = pack.numberOf(0);
  ASSERT_OK(start(pack));
  // Four blocks in, three dispatches, and four blocks out.
  EXPECT_EQ(groupsOfRun(64, 1000).size(), driver.discreteMemory ? 11 : 3);
}

TEST_P(Submissions, AKernelThatCannotBeSlicedIsCutAlongItsAxes) {
  limitGroups(2);
  SymbolicPack pack;
  // A pack of format 3 has only this.
  for (const auto &dispatch : pack.root.variants[0]->dispatches)
    dispatch->flops = pack.numberOf(pack.rows * pack.columns * (HeavyPack::kGroupWork / 16));
  ASSERT_OK(start(pack));
  const std::vector<uint64_t> groups = groupsOfRun(8, 16);
  EXPECT_THAT(groups, Each(Le(4)));
  EXPECT_EQ(sumOf(groups), 3 * 16);
}

TEST_P(Submissions, WhatCannotBeDividedRunsAlone) {
  limitWork(HeavyPack::kGroupWork / 10);
  ASSERT_OK(start(HeavyPack()));
  std::vector<uint64_t> groups = groupsOfRun(1, 2);
  std::erase(groups, 0); // Those of the staging copies.
  EXPECT_THAT(groups, ElementsAre(1, 1, 1, 1));
}

TEST_P(Submissions, StartSubmitsThemAllAndAReplayAllocatesNothing) {
  limitGroups(100);
  ASSERT_OK(start(HeavyPack()));
  const int count = static_cast<int>(groupsOfRun(20, 20).size());
  ASSERT_GT(count, 7);
  driver.takeCalls();
  const size_t before = Driver::heapAllocations();
  ASSERT_OK(vkpack_session_start(session));
  const size_t afterStart = Driver::heapAllocations();
  std::map<std::string, int> calls = driver.takeCalls();
  EXPECT_EQ(afterStart, before);
  EXPECT_THAT(calls, ElementsAre(Pair("vkQueueSubmit", count), Pair("vkResetEvent", count),
                                 Pair("vkResetFences", count)));
  const size_t beforeWait = Driver::heapAllocations();
  ASSERT_OK(vkpack_session_wait(session, UINT64_MAX));
  EXPECT_EQ(Driver::heapAllocations(), beforeWait);
}

TEST_P(Submissions, AnyOneThatIsDroppedFailsTheRun) {
  limitGroups(100);
  ASSERT_OK(start(HeavyPack()));
  const size_t count = groupsOfRun(10, 15).size();
  for (size_t number = 0; number < count; ++number) {
    driver.submittedGroups.clear();
    driver.droppedSubmission = number;
    EXPECT_EQ(vkpack_session_run(session), VKPACK_DEVICE_ERROR) << number;
  }
}

TEST_P(Submissions, ARunThatFailsMidwayCanBeTriedAgain) {
  limitGroups(100);
  driver.failure = VK_ERROR_OUT_OF_HOST_MEMORY;
  for (const uint64_t flags : {0, int{VKPACK_SESSION_CANCELLABLE}}) {
    sessionInfo.flags = flags;
    ASSERT_OK(start(HeavyPack()));
    expectScaled(10, 15);
    size_t number = 0;
    do {
      driver.failedCall.clear();
      driver.callsUntilFailure = ++number;
      const vkpack_status status = vkpack_session_run(session);
      EXPECT_EQ(status, driver.failedCall.empty() ? VKPACK_OK : VKPACK_OUT_OF_MEMORY);
      driver.callsUntilFailure = 0;
      expectScaled(10, 15);
    } while (!driver.failedCall.empty());
    EXPECT_GT(number, 15);
  }
}

TEST_P(Submissions, AProfileCountsSlicesAndTheirWorkOnce) {
  limitGroups(100);
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start(HeavyPack()));
  for (int run = 0; run < 2; ++run) {
    EXPECT_LT(groupsOfRun(10, 25)[0], 250);
    EXPECT_THAT(profile(0).grid, ElementsAre(25, 10, 1));
    for (const size_t dispatch : {0, 1}) {
      EXPECT_THAT(profile(dispatch).piece_count, AllOf(Ge(3), Le(4)));
      EXPECT_EQ(profile(dispatch).flops, 250);
      EXPECT_GT(profile(dispatch).nanoseconds, 0);
    }
  }
}

TEST_P(Submissions, ACancelledRunSubmitsNoMoreAndHasNoOutput) {
  limitGroups(100);
  sessionInfo.flags = VKPACK_SESSION_CANCELLABLE;
  ASSERT_OK(start(HeavyPack()));
  const std::vector<uint64_t> whole = groupsOfRun(20, 20);
  driver.submittedGroups.clear();
  ASSERT_OK(vkpack_session_start(session));
  EXPECT_EQ(driver.submittedGroups.size(), 2);
  ASSERT_OK(vkpack_session_cancel(session));
  EXPECT_EQ(driver.submittedGroups.size(), 2);
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, nullptr), isInvalid("has not run"));
  EXPECT_EQ(groupsOfRun(20, 20), whole);
  ASSERT_OK(vkpack_session_cancel(session));
  ASSERT_OK(vkpack_session_get_output(session, 0, nullptr, nullptr));
}

TEST_P(Submissions, PollingTakesACancellableRunToItsEnd) {
  limitGroups(100);
  sessionInfo.flags = VKPACK_SESSION_CANCELLABLE;
  ASSERT_OK(start(HeavyPack()));
  ASSERT_OK(setInput(0, {20, 20}, ramp(0, 400)));
  ASSERT_OK(vkpack_session_start(session));
  vkpack_status status = VKPACK_NOT_READY;
  while (status == VKPACK_NOT_READY) {
    const size_t before = driver.submittedGroups.size();
    status = vkpack_session_wait(session, 0);
    ASSERT_LE(driver.submittedGroups.size(), before + 1);
  }
  ASSERT_OK(status);
  EXPECT_EQ(output(0).values, times(6, ramp(0, 400)));
}

TEST_P(Submissions, ARunThatIsCancelledEarlyLeavesTheStates) {
  sessionInfo.flags = VKPACK_SESSION_CANCELLABLE;
  startSecondRecurrentRun();
  ASSERT_OK(vkpack_session_cancel(session));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(output(1).values, times(4, ramp(1, 3)));
}

TEST_P(Submissions, ARunThatIsCancelledLateNeedsAReset) {
  startSecondRecurrentRun();
  ASSERT_OK(vkpack_session_cancel(session));
  EXPECT_THAT(vkpack_session_run(session), isInvalid("call vkpack_session_reset_states"));
  ASSERT_OK(vkpack_session_reset_states(session));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(output(1).values, times(2, ramp(1, 3)));
}

} // namespace
} // namespace vkpack::test
