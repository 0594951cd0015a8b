#include "test/runtime/support/SessionFixture.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

vkpack_tensor_info inputOf(const std::vector<float> &x, size_t index = 0) {
  static const Shape shape = {3, 7};
  return infoOf(index, shape, x);
}

std::vector<float> outputOf(vkpack_session *session, size_t index) {
  return fetch(vkpack_session_get_output, session, index).values;
}

void expectRightAnswer(vkpack_session *session, float start = 1, size_t inputIndex = 0) {
  const std::vector<float> x = ramp(start);
  const vkpack_tensor_info input = inputOf(x, inputIndex);
  ASSERT_OK(vkpack_session_set_input(session, &input));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(outputOf(session, 0), expectedSum(x));
  EXPECT_EQ(outputOf(session, 1), expectedTotal(x));
}

class Session : public SessionFixture {
protected:
  TestPack pack;
};

/// Each variant, with and without staging.
class EachPath : public Session, public testing::WithParamInterface<std::tuple<std::string, bool>> {
protected:
  void SetUp() override {
    modelInfo.variant = std::get<0>(GetParam()).c_str();
    if (std::get<1>(GetParam()))
      deviceInfo.flags = VKPACK_DEVICE_FORCE_STAGING;
    const vkpack_status status = start(pack);
    if (status == VKPACK_UNSUPPORTED_DEVICE && std::get<0>(GetParam()) == "cpu")
      GTEST_SKIP() << vkpack_last_error();
    ASSERT_OK(status);
  }
};

INSTANTIATE_TEST_SUITE_P(, EachPath,
                         testing::Combine(testing::Values("cpu", "portable"), testing::Bool()));

TEST_P(EachPath, ReplaysWithNewInputs) {
  for (const float start : {1.F, -50.F, 1.F})
    expectRightAnswer(session, start);
}

TEST_P(EachPath, ARunAllocatesNothing) {
  const std::vector<float> x = ramp(0);
  const vkpack_tensor_info input = inputOf(x);
  driver.takeCalls();
  const size_t before = Driver::heapAllocations();
  ASSERT_GT(before, 0);
  for (int i = 0; i < 3; ++i) {
    ASSERT_OK(vkpack_session_set_input(session, &input));
    ASSERT_OK(vkpack_session_run(session));
    ASSERT_OK(vkpack_session_get_output(session, 1, nullptr, nullptr));
  }
  EXPECT_EQ(Driver::heapAllocations(), before);
  std::map<std::string, int> calls = driver.takeCalls();
  calls.erase("vkFlushMappedMemoryRanges");
  calls.erase("vkInvalidateMappedMemoryRanges");
  EXPECT_THAT(calls, ElementsAre(Pair("vkGetEventStatus", 3), Pair("vkQueueSubmit", 3),
                                 Pair("vkResetEvent", 3), Pair("vkResetFences", 3),
                                 Pair("vkWaitForFences", 3)));
}

TEST_P(EachPath, SessionsOnSeveralThreadsShareAModel) {
  std::vector<std::jthread> threads(4);
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::jthread([&, i] {
      vkpack_session *own = nullptr;
      ASSERT_OK(vkpack_session_create(model, nullptr, &own));
      for (size_t run = 0; run < 20; ++run)
        expectRightAnswer(own, static_cast<float>((1000 * i) + run));
      vkpack_session_destroy(own);
    });
}

TEST_F(Session, ForcedStagingCopiesBothWays) {
  deviceInfo.flags = VKPACK_DEVICE_FORCE_STAGING;
  ASSERT_OK(start(pack));
  EXPECT_EQ(driver.takeCalls()["vkCmdCopyBuffer"], 4); // The weights, x, sum and total.
}

TEST_F(Session, DiscreteMemoryIsStagedFlushedAndInvalidated) {
  driver.discreteMemory = true;
  ASSERT_OK(start(pack));
  expectRightAnswer(session);
  std::map<std::string, int> calls = driver.takeCalls();
  EXPECT_EQ(calls["vkCmdCopyBuffer"], 4);
  EXPECT_EQ(calls["vkFlushMappedMemoryRanges"], 2);
  EXPECT_EQ(calls["vkInvalidateMappedMemoryRanges"], 2);
}

TEST_F(Session, AVulkan11DeviceRunsPortable) {
  driver.apiVersion = VK_API_VERSION_1_1;
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "portable");
  expectRightAnswer(session);
}

TEST_F(Session, WeightsLargerThanTheStagingBufferArriveWhole) {
  ASSERT_OK(start(TestPack(/*weightOffset=*/20 << 20)));
  expectRightAnswer(session);
}

TEST_F(Session, AFileThatShrinksAfterItIsOpenedIsAnError) {
#ifdef _WIN32
  GTEST_SKIP() << "Windows lets no mapped file shrink";
#endif
  ASSERT_OK(start(pack));
  const std::string path = testing::TempDir() + "vkpack-shrinks-" + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << pack.bytes();
  const vkpack_pack_info file{.struct_size = sizeof file, .path = path.c_str()};
  vkpack_pack *opened = nullptr;
  ASSERT_OK(vkpack_pack_open(&file, &opened));
  std::filesystem::resize_file(path, 100);
  vkpack_model *second = nullptr;
  EXPECT_THAT(vkpack_model_load(device, opened, nullptr, &second),
              failsWith(VKPACK_IO_ERROR, "cannot read it"));
  vkpack_pack_destroy(opened);
  std::filesystem::remove(path);
}

TEST_F(Session, ManyInputsEachHaveTheirOwnPlace) {
  constexpr uint32_t kUsed = 77;
  while (pack.root.inputs.size() < 130)
    pack.input("unused", {3, 7});
  for (const auto &variant : pack.root.variants)
    for (const auto &dispatch : variant->dispatches)
      for (const auto &binding : dispatch->alternatives[0]->bindings)
        if (binding->space == format::Space::Input)
          binding->index = kUsed;
  ASSERT_OK(start(pack));
  const std::vector<float> other = ramp(-1000);
  for (size_t i = 0; i < pack.root.inputs.size(); ++i) {
    const vkpack_tensor_info input = inputOf(other, i);
    ASSERT_OK(vkpack_session_set_input(session, &input));
  }
  ASSERT_OK(vkpack_session_run(session));
  expectRightAnswer(session, 1, kUsed);
}

TEST_F(Session, APackWithNothingInItRuns) {
  PackBuilder empty;
  empty.output("empty", {4, 0});
  empty.variant("portable");
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start(empty));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_TRUE(outputOf(session, 0).empty());
}

TEST_F(Session, ScalarAndEmptyInputsNeedNoPointers) {
  pack.input("flag", {}, format::ElementType::Bool);
  pack.input("nothing", {0});
  ASSERT_OK(start(pack));
  const bool yes = true;
  const vkpack_tensor_info scalar{
      .struct_size = sizeof scalar, .index = 1, .type = VKPACK_BOOL, .data = &yes, .byte_count = 1};
  const int64_t zero = 0;
  const vkpack_tensor_info empty{
      .struct_size = sizeof empty, .index = 2, .type = VKPACK_FLOAT32, .rank = 1, .shape = &zero};
  ASSERT_OK(vkpack_session_set_input(session, &scalar));
  ASSERT_OK(vkpack_session_set_input(session, &empty));
  expectRightAnswer(session);
}

TEST_F(Session, WrongInputsAreNamedAndLeaveItUsable) {
  ASSERT_OK(start(pack));
  const std::vector<float> x = ramp(0);
  const auto set = [&](auto change) {
    vkpack_tensor_info input = inputOf(x);
    change(input);
    return vkpack_session_set_input(session, &input);
  };
  EXPECT_THAT(set([](auto &input) { input.type = VKPACK_INT32; }),
              isInvalid("\"x\" has the wrong type: it is int32[3, 7], but float32[3, 7] is"));
  EXPECT_THAT(set([](auto &input) { input.rank = 1; }),
              isInvalid("wrong shape: it is float32[3],"));
  EXPECT_THAT(set([](auto &input) { input.byte_count = 4; }), isInvalid("has 4 bytes"));
  EXPECT_THAT(set([](auto &input) { input.data = nullptr; }), isInvalid("no data"));
  EXPECT_THAT(set([](auto &input) { input.index = 1; }), isInvalid("no input 1"));
  EXPECT_THAT(vkpack_session_run(session), isInvalid("\"x\" has not been set"));
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, nullptr), isInvalid("has not run"));
  EXPECT_THAT(vkpack_session_get_output(session, 2, nullptr, nullptr), isInvalid("no output 2"));
  const vkpack_profile_desc *times = nullptr;
  EXPECT_THAT(vkpack_session_get_profile(session, 0, &times), isInvalid("VKPACK_SESSION_PROFILE"));
  EXPECT_THAT(vkpack_session_run(nullptr), isInvalid("session is NULL"));
  expectRightAnswer(session);
}

TEST_F(Session, ProfilingTimesEachDispatch) {
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start(pack));
  for (const float start : {1.F, 2.F}) {
    expectRightAnswer(session, start);
    for (const size_t dispatch : {0, 1, 2})
      EXPECT_THAT(profile(dispatch).nanoseconds, testing::AllOf(testing::Gt(0), testing::Lt(60e9)));
  }
  const vkpack_profile_desc *beyond = nullptr;
  EXPECT_THAT(vkpack_session_get_profile(session, 3, &beyond), isInvalid("no dispatch 3"));
}

TEST_F(Session, AnOutputBeyondTheDeviceIsRefusedByItsLimit) {
  pack.output("huge", {int64_t{1} << 38});
  EXPECT_NE(start(pack), VKPACK_OK);
  EXPECT_THAT(vkpack_last_error(), testing::HasSubstr("bytes for output \"huge\""));
  EXPECT_EQ(session, nullptr);
}

} // namespace
} // namespace vkpack::test
