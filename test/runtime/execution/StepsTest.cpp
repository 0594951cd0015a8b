// Packs with steps: readbacks, loops and the buffers that carry tensors between them.

#include "test/runtime/support/SessionFixture.h"

#include <cmath>

namespace vkpack::test {
namespace {

using namespace format;
using testing::ElementsAre;

/// Reads `count` back, and doubles `x[2]` that often: `y[count, 2]` has each result.
struct DoublingPack : MatrixPack {
  enum Buffer : uint8_t { Count, Value, Next, Stack };
  enum Symbol : uint8_t { Limit, Step };

  DoublingPack() {
    append(root.computed_symbols) = {.name = "count", .greatest = 100000};
    append(root.computed_symbols) = {.name = "step", .greatest = 100000};
    const Size limit = expression(Operation::Symbol, Limit);
    const Size step = expression(Operation::Symbol, Step);
    for (const CarriedKind kind :
         {CarriedKind::ReadBack, CarriedKind::Plain, CarriedKind::Plain, CarriedKind::Plain})
      append(root.variants[0]->carried) = {.kind = kind, .max_bytes = -1};
    const auto carried = [](uint32_t index) {
      return BufferId{.space = Space::Carried, .index = index};
    };

    dispatch("/Cast", 1);
    alternative(addTruncation());
    grid(1);
    bind(input("count", {1}), 0, 4);
    bind(carried(Count), 0, 4);
    scale({input("x", {2}), 2}, {carried(Value), 2}, 1, 2, 1);
    addRun(0, 2, {{Count, numberOf(4)}, {Value, numberOf(8)}});
    add(ReadbackStepT{.buffer = Count, .symbols = {Limit}});
    add(JumpStepT{.holds = numberOf(limit + (step * -1) + -1), .target = 8});
    scale({carried(Value), 2}, {carried(Next), 2}, 1, 2, 2);
    addRun(2, 1, {{Value, numberOf(8)}, {Next, numberOf(8)}});
    add(CopyStepT{.source = Next, .target = Value, .byte_count = numberOf(8)});
    add(CopyStepT{.source = Next,
                  .target = Stack,
                  .byte_offset = numberOf(step * 8),
                  .byte_count = numberOf(8)});
    add(AssignStepT{.assignments = {{Step, numberOf(step + 1)}}});
    add(JumpStepT{.holds = numberOf(-1), .target = 2});
    scale({carried(Stack), 2}, {output("y", {limit, 2}), 2}, limit, 2, 1);
    addRun(3, 1, {{Stack, numberOf(limit * 8)}});
  }

  template <typename Action>
  void add(Action action) {
    append(root.variants[0]->steps).action.Set(std::move(action));
  }

  void addRun(uint32_t first, uint32_t count, std::vector<CarriedUse> uses) {
    RunStepT run;
    run.first_dispatch = first;
    run.dispatch_count = count;
    run.carried = std::move(uses);
    add(std::move(run));
  }

  ActionUnion &action(size_t index) { return root.variants[0]->steps[index]->action; }
};

class Steps : public EachMemory {
protected:
  vkpack_status runFor(int32_t count, const std::vector<float> &x = {1, 0}) {
    const vkpack_status status = setInput(0, {1}, {float(count)});
    return status == VKPACK_OK ? runWith(1, {2}, x) : status;
  }
};
INSTANTIATE_TEST_SUITE_P(, Steps, testing::Bool());

TEST_P(Steps, AReadbackDecidesALoopAndAnOutputsSize) {
  ASSERT_OK(start(DoublingPack()));
  const vkpack_tensor_desc *prepared = nullptr;
  ASSERT_OK(vkpack_session_get_output(session, 0, &prepared, nullptr));
  EXPECT_EQ(prepared->shape[0], VKPACK_SYMBOLIC);
  EXPECT_EQ(vkpack_model_describe(model)->variant->readback_count, 1);
  for (const int32_t count : {3, 0, 100, 3, 100}) {
    ASSERT_OK(runFor(count, {float(count), -1}));
    ASSERT_THAT(output(0).shape, ElementsAre(count, 2));
    const std::vector<float> y = output(0).values;
    for (int32_t i = 0; i < 2 * count; ++i)
      ASSERT_EQ(y[i], std::ldexp(i % 2 == 0 ? float(count) : -1, (i / 2) + 1));
    EXPECT_EQ(statistics().submission_count, 2);
  }
}

TEST_P(Steps, KnownSizesAreNotRecordedAgain) {
  ASSERT_OK(start(DoublingPack()));
  for (const int32_t count : {9, 9, 4})
    ASSERT_OK(runFor(count));
  const uint64_t before = statistics().recording_count;
  for (const int32_t count : {9, 4})
    ASSERT_OK(runFor(count));
  EXPECT_EQ(statistics().recording_count, before);
}

TEST_P(Steps, ALongLoopIsSubmittedInParts) {
  ASSERT_OK(start(DoublingPack()));
  ASSERT_OK(runFor(3000));
  EXPECT_GT(statistics().submission_count, 2);
  EXPECT_EQ(output(0).values[2], 4);
  EXPECT_EQ(output(0).values[5998], INFINITY);
}

TEST_P(Steps, ALongCopyIsDividedBetweenSubmissions) {
  constexpr int32_t kCount = 50'001;
  DoublingPack pack;
  // The loop is left out, and `x` reaches the stack in one copy.
  pack.root.variants[0]->steps.clear();
  pack.root.variants[0]->dispatches.clear();
  const BufferId x = pack.input("long", {kCount}), y = pack.output("copied", {kCount});
  const uint32_t byteCount = pack.numberOf(kCount * 4);
  pack.scale({x, 0}, {{Space::Carried, DoublingPack::Value}, 0}, 1, kCount, 1);
  pack.addRun(0, 1, {{DoublingPack::Value, byteCount}});
  pack.add(CopyStepT{
      .source = DoublingPack::Value, .target = DoublingPack::Stack, .byte_count = byteCount});
  pack.scale({{Space::Carried, DoublingPack::Stack}, 0}, {y, 0}, 1, kCount, 1);
  pack.addRun(1, 1, {{DoublingPack::Stack, byteCount}});
  setVariable("VKPACK_MAX_SUBMISSION_WORK", "4000000");
  const vkpack_status status = start(pack);
  setVariable("VKPACK_MAX_SUBMISSION_WORK", nullptr);
  ASSERT_OK(status);
  ASSERT_OK(setInput(2, {kCount}, ramp(1, kCount)));
  ASSERT_OK(runFor(0));
  EXPECT_EQ(output(1).values, ramp(1, kCount));
  EXPECT_GE(std::ranges::count(driver.submittedGroups, 0), 2);
}

TEST_P(Steps, ASizeOutOfRangeFailsOnlyThatRun) {
  ASSERT_OK(start(DoublingPack()));
  EXPECT_THAT(runFor(100001), isInvalid("count must be at most 100000, but is 100001"));
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, nullptr), isInvalid("failed"));
  ASSERT_OK(runFor(1));
  EXPECT_THAT(output(0).values, ElementsAre(2, 0));
}

TEST_P(Steps, AProfileAddsUpTheStepsOfALoop) {
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start(DoublingPack()));
  for (const int32_t count : {7, 5}) {
    ASSERT_OK(runFor(count));
    EXPECT_EQ(profile(2).flops, 2 * count);
  }
  ASSERT_OK(runFor(0));
  EXPECT_EQ(profile(2).kernel, nullptr);
}

TEST_P(Steps, WrongStepsAreRefused) {
  const auto startAltered = [&](auto alter) {
    DoublingPack pack;
    alter(pack);
    return start(pack);
  };
  const auto isBad = [](const char *text) { return failsWith(VKPACK_BAD_PACK, text); };
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(0).AsRunStep()->dispatch_count = 5; }),
              isBad("more dispatches"));
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(1).AsReadbackStep()->buffer = 1; }),
              isBad("the host cannot read"));
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(1).AsReadbackStep()->symbols = {2}; }),
              isBad("symbol 2"));
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(2).AsJumpStep()->target = 10; }),
              isBad("step 10"));
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(4).AsCopyStep()->target = 2; }),
              isBad("into itself"));
  EXPECT_THAT(startAltered([](auto &pack) { pack.action(4).AsCopyStep()->source = 4; }),
              isBad("carried buffer 4"));
}

} // namespace
} // namespace vkpack::test
