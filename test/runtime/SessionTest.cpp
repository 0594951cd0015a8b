#include "test/runtime/Driver.h"
#include "test/runtime/TestPack.h"

#include <array>
#include <thread>

namespace vkpack::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr std::array<int64_t, 2> kShape = {3, 7};

vkpack_input_info inputOf(const std::vector<float> &x, size_t index = 0) {
  return {.struct_size = sizeof(vkpack_input_info),
          .index = index,
          .type = VKPACK_FLOAT32,
          .rank = kShape.size(),
          .shape = kShape.data(),
          .data = x.data(),
          .byte_count = x.size() * sizeof(float)};
}

std::vector<float> outputOf(const vkpack_session *session, size_t index) {
  const vkpack_tensor_desc *desc = nullptr;
  const void *data = nullptr;
  if (vkpack_session_get_output(session, index, &desc, &data) != VKPACK_OK)
    throw std::runtime_error(vkpack_last_error());
  const auto *values = static_cast<const float *>(data);
  return {values, values + (desc->byte_count / sizeof(float))};
}

void expectRightAnswer(vkpack_session *session, float start = 1, size_t inputIndex = 0) {
  const std::vector<float> x = ramp(start);
  const vkpack_input_info input = inputOf(x, inputIndex);
  ASSERT_OK(vkpack_session_set_input(session, &input));
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_EQ(outputOf(session, 0), expectedSum(x));
  EXPECT_EQ(outputOf(session, 1), expectedTotal(x));
}

class Session : public testing::Test {
protected:
  ~Session() override {
    vkpack_session_destroy(session);
    vkpack_model_destroy(model);
    vkpack_device_destroy(device);
  }

  /// Makes the device, the model and the session as the fields say, and lets the pack go.
  vkpack_status start() {
    const std::string bytes = pack.bytes();
    const vkpack_pack_info source{
        .struct_size = sizeof source, .bytes = bytes.data(), .byte_count = bytes.size()};
    vkpack_pack *opened = nullptr;
    vkpack_status status = vkpack_pack_open(&source, &opened);
    if (status == VKPACK_OK)
      status = vkpack_device_create(&deviceInfo, &device);
    if (status == VKPACK_OK)
      status = vkpack_model_load(device, opened, &modelInfo, &model);
    vkpack_pack_destroy(opened);
    return status == VKPACK_OK ? vkpack_session_create(model, &sessionInfo, &session) : status;
  }

  Driver driver;
  TestPack pack;
  vkpack_device_info deviceInfo{.struct_size = sizeof deviceInfo,
                                .get_instance_proc_addr = Driver::entryPoint()};
  vkpack_model_info modelInfo{.struct_size = sizeof modelInfo};
  vkpack_session_info sessionInfo{.struct_size = sizeof sessionInfo};
  vkpack_device *device = nullptr;
  vkpack_model *model = nullptr;
  vkpack_session *session = nullptr;
};

/// Each variant, with and without staging.
class EachPath : public Session, public testing::WithParamInterface<std::tuple<std::string, bool>> {
protected:
  void SetUp() override {
    modelInfo.variant = std::get<0>(GetParam()).c_str();
    if (std::get<1>(GetParam()))
      deviceInfo.flags = VKPACK_DEVICE_FORCE_STAGING;
    const vkpack_status status = start();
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
  const vkpack_input_info input = inputOf(x);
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
  EXPECT_THAT(calls, ElementsAre(Pair("vkQueueSubmit", 3), Pair("vkResetFences", 3),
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
  ASSERT_OK(start());
  EXPECT_EQ(driver.takeCalls()["vkCmdCopyBuffer"], 3); // The weights, the inputs, the outputs.
}

TEST_F(Session, DiscreteMemoryIsStagedFlushedAndInvalidated) {
  driver.discreteMemory = true;
  ASSERT_OK(start());
  expectRightAnswer(session);
  std::map<std::string, int> calls = driver.takeCalls();
  EXPECT_EQ(calls["vkCmdCopyBuffer"], 3);
  EXPECT_EQ(calls["vkFlushMappedMemoryRanges"], 2);
  EXPECT_EQ(calls["vkInvalidateMappedMemoryRanges"], 1);
}

TEST_F(Session, AVulkan11DeviceRunsPortable) {
  driver.apiVersion = VK_API_VERSION_1_1;
  ASSERT_OK(start());
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "portable");
  expectRightAnswer(session);
}

TEST_F(Session, WeightsLargerThanTheStagingBufferArriveWhole) {
  pack = TestPack(/*weightOffset=*/20 << 20);
  ASSERT_OK(start());
  expectRightAnswer(session);
}

TEST_F(Session, ManyInputsEachHaveTheirOwnPlace) {
  constexpr uint32_t kUsed = 77;
  while (pack.root.inputs.size() < 130)
    pack.root.inputs.push_back(tensor("unused", {3, 7}));
  for (const auto &variant : pack.root.variants)
    for (const auto &dispatch : variant->dispatches)
      for (const auto &binding : dispatch->bindings)
        if (binding->space == format::Space::Input)
          binding->index = kUsed;
  ASSERT_OK(start());
  const std::vector<float> other = ramp(-1000);
  for (size_t i = 0; i < pack.root.inputs.size(); ++i) {
    const vkpack_input_info input = inputOf(other, i);
    ASSERT_OK(vkpack_session_set_input(session, &input));
  }
  ASSERT_OK(vkpack_session_run(session));
  expectRightAnswer(session, 1, kUsed);
}

TEST_F(Session, APackWithNothingInItRuns) {
  pack.weights.clear();
  pack.root.inputs.clear();
  pack.root.outputs[0] = tensor("empty", {4, 0});
  pack.root.outputs.resize(1);
  for (const auto &variant : pack.root.variants) {
    variant->kernels.clear();
    variant->dispatches.clear();
    variant->arena_bytes = 0;
  }
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start());
  ASSERT_OK(vkpack_session_run(session));
  EXPECT_TRUE(outputOf(session, 0).empty());
  ASSERT_OK(vkpack_session_get_profile(session, 0, nullptr));
}

TEST_F(Session, ScalarAndEmptyInputsNeedNoPointers) {
  pack.root.inputs.push_back(tensor("flag", {}, format::ElementType::Bool));
  pack.root.inputs.push_back(tensor("nothing", {0}));
  ASSERT_OK(start());
  const bool yes = true;
  const vkpack_input_info scalar{
      .struct_size = sizeof scalar, .index = 1, .type = VKPACK_BOOL, .data = &yes, .byte_count = 1};
  const int64_t zero = 0;
  const vkpack_input_info empty{
      .struct_size = sizeof empty, .index = 2, .type = VKPACK_FLOAT32, .rank = 1, .shape = &zero};
  ASSERT_OK(vkpack_session_set_input(session, &scalar));
  ASSERT_OK(vkpack_session_set_input(session, &empty));
  expectRightAnswer(session);
}

TEST_F(Session, WrongInputsAreNamedAndLeaveItUsable) {
  ASSERT_OK(start());
  const auto invalid = [](const char *text) { return failsWith(VKPACK_INVALID_ARGUMENT, text); };
  const std::vector<float> x = ramp(0);
  const auto set = [&](auto change) {
    vkpack_input_info input = inputOf(x);
    change(input);
    return vkpack_session_set_input(session, &input);
  };
  EXPECT_THAT(set([](auto &input) { input.type = VKPACK_INT32; }),
              invalid("\"x\" has the wrong type: it is int32[3, 7], but float32[3, 7] is"));
  EXPECT_THAT(set([](auto &input) { input.rank = 1; }), invalid("wrong shape: it is float32[3],"));
  EXPECT_THAT(set([](auto &input) { input.byte_count = 4; }), invalid("has 4 bytes"));
  EXPECT_THAT(set([](auto &input) { input.data = nullptr; }), invalid("no data"));
  EXPECT_THAT(set([](auto &input) { input.index = 1; }), invalid("no input 1"));
  EXPECT_THAT(vkpack_session_run(session), invalid("\"x\" has not been set"));
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, nullptr), invalid("has not run"));
  EXPECT_THAT(vkpack_session_get_output(session, 2, nullptr, nullptr), invalid("no output 2"));
  EXPECT_THAT(vkpack_session_get_profile(session, 0, nullptr), invalid("VKPACK_SESSION_PROFILE"));
  EXPECT_THAT(vkpack_session_run(nullptr), invalid("session is NULL"));
  expectRightAnswer(session);
}

TEST_F(Session, ProfilingTimesEachDispatch) {
  sessionInfo.flags = VKPACK_SESSION_PROFILE;
  ASSERT_OK(start());
  std::array<double, 3> nanoseconds{};
  for (const float start : {1.F, 2.F}) {
    expectRightAnswer(session, start);
    ASSERT_OK(vkpack_session_get_profile(session, nanoseconds.size(), nanoseconds.data()));
    EXPECT_THAT(nanoseconds, testing::Each(testing::AllOf(testing::Gt(0), testing::Lt(60e9))));
  }
  EXPECT_THAT(vkpack_session_get_profile(session, 2, nanoseconds.data()),
              failsWith(VKPACK_INVALID_ARGUMENT, "3 dispatches"));
}

TEST_F(Session, AnOutputBeyondTheDeviceIsRefusedByItsLimit) {
  pack.root.outputs.push_back(tensor("huge", {uint64_t{1} << 38}));
  EXPECT_NE(start(), VKPACK_OK);
  EXPECT_THAT(vkpack_last_error(), testing::HasSubstr("bytes for the outputs"));
  EXPECT_EQ(session, nullptr);
}

} // namespace
} // namespace vkpack::test
