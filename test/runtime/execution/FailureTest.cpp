// Makes each Vulkan call and each allocation fail in turn. The validation layer, which CTest turns
// on, reports any object that is destroyed while in use, and the sanitizers any memory that leaks.

#include "test/runtime/support/SessionFixture.h"

#include <array>

namespace vkpack::test {
namespace {

/// Runs a pack with state at growing sizes, through most of the API. It allocates nothing itself.
class Scenario {
public:
  explicit Scenario(const PackBuilder &builder) : bytes(builder.bytes()) {}

  /// The first status that is not VKPACK_OK.
  vkpack_status play(vkpack_device *device) {
    const vkpack_pack_info source{sizeof source, nullptr, bytes.data(), bytes.size()};
    const vkpack_session_info profiled{sizeof profiled, VKPACK_SESSION_PROFILE};
    vkpack_pack *pack = nullptr;
    vkpack_model *model = nullptr;
    vkpack_session *session = nullptr;
    const void *data = nullptr;
    size_t byteCount = 0;
    const vkpack_tensor_desc *state = nullptr;
    vkpack_status status = VKPACK_OK;
    const auto ok = [&](vkpack_status latest) { return (status = latest) == VKPACK_OK; };
    const auto step = [&](int64_t length) {
      const int64_t shape[] = {1, length};
      const vkpack_tensor_info input{sizeof input, inputIndex(pack), VKPACK_FLOAT32,        2,
                                     shape,        values.data(),    length * sizeof(float)};
      return ok(vkpack_session_set_input(session, &input)) && ok(vkpack_session_run(session));
    };
    if (ok(vkpack_pack_open(&source, &pack)) &&
        ok(vkpack_model_load(device, pack, nullptr, &model)) &&
        ok(vkpack_model_get_cache(model, &data, &byteCount)) &&
        ok(vkpack_session_create(model, &profiled, &session)) && step(1) && step(kLong) &&
        ok(vkpack_session_get_state(session, 0, &state, &data))) {
      const auto *cache = static_cast<const float *>(data);
      isRight = state->shape[1] == 1 + kLong && cache[0] == values[0] &&
                std::equal(values.begin(), values.end(), cache + 1);
    }
    vkpack_session_destroy(session);
    vkpack_model_destroy(model);
    vkpack_pack_destroy(pack);
    return status;
  }

  vkpack_status playOnNewDevice() {
    const vkpack_device_info info{.struct_size = sizeof info,
                                  .get_instance_proc_addr = Driver::entryPoint()};
    vkpack_device *device = nullptr;
    vkpack_status status = vkpack_device_create(&info, &device);
    if (status == VKPACK_OK)
      status = play(device);
    vkpack_device_destroy(device);
    return status;
  }

  bool takeIsRight() { return std::exchange(isRight, false); }

private:
  static constexpr int64_t kLong = 200;

  static size_t inputIndex(const vkpack_pack *pack) {
    return vkpack_pack_describe(pack)->inputs[0]->state == VKPACK_NONE ? 0 : 1;
  }

  std::string bytes;
  std::vector<float> values = ramp(1, kLong);
  bool isRight = false;
};

/// A CachePack whose variant also has a load plan, of one dispatch from a block of its own.
struct ScenarioPack : CachePack {
  ScenarioPack() {
    auto ofRun = std::exchange(root.variants[0]->dispatches, {});
    const Matrix prepared{.buffer = assembledBlock(256, {}), .rowStride = 1};
    scale({.buffer = weightBlock("four"), .rowStride = 1}, prepared, 1, 1, 2);
    moveDispatchesToLoad();
    root.variants[0]->dispatches = std::move(ofRun);
    scale(prepared, {.buffer = arenaBlock(256), .rowStride = 1}, 1, 1, 1);
  }
};

void expectNothingLeft(std::map<std::string, int> calls) {
  EXPECT_EQ(calls["vkAllocateMemory"], calls["vkFreeMemory"]);
  calls["vkCreatePipeline"] = calls["vkCreateComputePipelines"];
  calls.erase("vkCreateComputePipelines");
  for (const auto &[name, count] : std::map(calls))
    if (name.starts_with("vkCreate"))
      EXPECT_EQ(calls["vkDestroy" + name.substr(8)], count) << name;
}

class EachCall : public testing::TestWithParam<std::tuple<VkResult, bool>> {};

TEST_P(EachCall, MayFail) {
  Driver driver;
  std::tie(driver.failure, driver.discreteMemory) = GetParam();
  Scenario scenario{ScenarioPack()};
  size_t number = 0;
  do {
    driver.callsUntilFailure = ++number;
    driver.failedCall.clear();
    const vkpack_status status = scenario.playOnNewDevice();
    SCOPED_TRACE(driver.failedCall + ", call " + std::to_string(number) + ": " +
                 vkpack_last_error());
    // Another type of memory, or a smaller buffer, may do.
    if (status == VKPACK_OK)
      EXPECT_TRUE(scenario.takeIsRight());
    else if (driver.failure == VK_ERROR_DEVICE_LOST || driver.failure == VK_TIMEOUT)
      EXPECT_EQ(status, VKPACK_DEVICE_ERROR);
    else
      EXPECT_EQ(status, VKPACK_OUT_OF_MEMORY);
    EXPECT_TRUE(status == VKPACK_OK || !driver.failedCall.empty());
    expectNothingLeft(driver.takeCalls());
  } while (!driver.failedCall.empty());
  std::cout << number - 1 << " calls failed in turn\n";
  EXPECT_GT(number, 2);
}

INSTANTIATE_TEST_SUITE_P(, EachCall,
                         testing::Values(std::tuple(VK_ERROR_OUT_OF_DEVICE_MEMORY, false),
                                         std::tuple(VK_ERROR_OUT_OF_HOST_MEMORY, true),
                                         std::tuple(VK_ERROR_DEVICE_LOST, true),
                                         std::tuple(VK_TIMEOUT, true)));

/// Calls `work` with each of its allocations failing in turn, and then with none.
template <typename Work>
void failEachAllocation(Driver &driver, Work work) {
  for (size_t number = 1;; ++number) {
    const size_t before = Driver::heapAllocations();
    Driver::failAllocation(number);
    const vkpack_status status = work();
    const bool hasFailed = Driver::heapAllocations() >= before + number;
    Driver::failAllocation(0);
    EXPECT_TRUE(status == VKPACK_OK || (hasFailed && status == VKPACK_OUT_OF_MEMORY))
        << number << ": " << vkpack_last_error();
    expectNothingLeft(driver.takeCalls());
    if (!hasFailed) {
      std::cout << number - 1 << " allocations failed in turn\n";
      return;
    }
  }
}

using Failure = SessionFixture;

TEST_F(Failure, EachAllocationOfADeviceMayFail) {
  failEachAllocation(driver, [&] {
    const vkpack_status status = vkpack_device_create(&deviceInfo, &device);
    vkpack_device_destroy(std::exchange(device, nullptr));
    return status;
  });
}

TEST_F(Failure, EachAllocationOfARunMayFail) {
  driver.discreteMemory = true;
  ASSERT_OK(vkpack_device_create(&deviceInfo, &device));
  driver.takeCalls();
  Scenario scenario{ScenarioPack()};
  failEachAllocation(driver, [&] {
    const vkpack_status status = scenario.play(device);
    return status == VKPACK_OK && !scenario.takeIsRight() ? VKPACK_INTERNAL_ERROR : status;
  });
}

TEST_F(Failure, WorkThatALostDeviceDropsGivesNoStaleAnswer) {
  ASSERT_OK(start(SymbolicPack()));
  expectScaled(2, 3);
  driver.dropsWork = true;
  EXPECT_EQ(vkpack_session_run(session), VKPACK_DEVICE_ERROR);
  const void *data = nullptr;
  EXPECT_THAT(vkpack_session_get_output(session, 0, nullptr, &data), isInvalid("failed"));
}

TEST_F(Failure, ARunThatIsTriedAgainNeverAdvancesAStateTwice) {
  driver.discreteMemory = true;
  driver.failure = VK_ERROR_OUT_OF_HOST_MEMORY;
  const size_t x = 1;
  for (size_t number = 1; number == 1 || !driver.failedCall.empty(); ++number) {
    ASSERT_OK(start(RecurrentPack()));
    ASSERT_OK(runWith(x, {3}, ramp(1, 3)));
    driver.failedCall.clear();
    driver.callsUntilFailure = number;
    vkpack_status status = vkpack_session_run(session);
    driver.callsUntilFailure = 0;
    if (status != VKPACK_OK)
      status = vkpack_session_run(session);
    if (status != VKPACK_OK) {
      EXPECT_THAT(status, isInvalid("call vkpack_session_reset_states"));
      ASSERT_OK(vkpack_session_reset_states(session));
      ASSERT_OK(vkpack_session_run(session));
      ASSERT_OK(vkpack_session_run(session));
    }
    EXPECT_EQ(output(1).values, times(4, ramp(1, 3))) << driver.failedCall;
  }
}

} // namespace
} // namespace vkpack::test
