// Drivers that fail to compile a kernel, and devices whose own memory is small.

#include "runtime/api/ApiSupport.h"
#include "runtime/vulkan/Image.h"
#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

using testing::HasSubstr;

class FailingPipelines : public SessionFixture {
protected:
  void SetUp() override {
    pack.cpu().tuned_for = format::DeviceKind::Any;
    ASSERT_OK(start(pack));
    if (variant() != "cpu")
      GTEST_SKIP() << "the device can run only one variant";
  }

  /// Only "cpu" asks for full subgroups.
  void failWith(VkResult ofCpu, VkResult ofPortable = VK_SUCCESS) {
    driver.checkPipeline = [=, this](const VkComputePipelineCreateInfo &info) {
      cpuCompiles += info.stage.flags != 0 ? 1 : 0;
      return info.stage.flags != 0 ? ofCpu : ofPortable;
    };
  }

  const vkpack_model_desc &desc() { return *vkpack_model_describe(model); }
  std::string variant() { return desc().variant->target; }

  void keepCache() {
    const void *bytes = nullptr;
    ASSERT_OK(vkpack_model_get_cache(model, &bytes, &modelInfo.cache_bytes));
    cache.assign(static_cast<const char *>(bytes), modelInfo.cache_bytes);
    modelInfo.cache = cache.data();
  }

  TestPack pack;
  std::string cache;
  int cpuCompiles = 0;
};

TEST_F(FailingPipelines, TheNextVariantRuns) {
  EXPECT_STREQ(desc().passed_over, "");
  for (const VkResult result : {VK_ERROR_UNKNOWN, VK_ERROR_INITIALIZATION_FAILED,
                                VK_ERROR_OUT_OF_HOST_MEMORY, VK_INCOMPLETE}) {
    failWith(result);
    ASSERT_OK(start(pack));
    EXPECT_EQ(variant(), "portable");
    EXPECT_EQ(desc().buffer_usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, 0);
    EXPECT_THAT(desc().passed_over, HasSubstr("variant \"cpu\", cannot compile kernel \"add\""));
    ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
    EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));
  }
}

TEST_F(FailingPipelines, OnlyTheWeightsOfTheVariantThatRunsAreHeld) {
  for (const auto &dispatch : pack.cpu().dispatches)
    for (const auto &binding : dispatch->alternatives[0]->bindings)
      if (binding->space == format::Space::Weights) {
        binding->index = binding->byte_offset = 0;
        binding->byte_count = pack.numberOf(4);
      }
  failWith(VK_ERROR_UNKNOWN);
  ASSERT_OK(start(pack));
  EXPECT_FALSE(model->weights(0));
  ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
  EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));
}

TEST_F(FailingPipelines, ANamedVariantIsNotReplaced) {
  failWith(VK_ERROR_UNKNOWN);
  modelInfo.variant = "cpu";
  EXPECT_THAT(start(pack), failsWith(VKPACK_DEVICE_ERROR, "cannot compile kernel \"add\""));
}

TEST_F(FailingPipelines, ALostDeviceEndsTheLoad) {
  failWith(VK_ERROR_DEVICE_LOST);
  EXPECT_THAT(start(pack), failsWith(VKPACK_DEVICE_ERROR, "lost"));
}

TEST_F(FailingPipelines, TheErrorListsEachFailure) {
  failWith(VK_ERROR_OUT_OF_HOST_MEMORY, VK_ERROR_UNKNOWN);
  EXPECT_EQ(start(pack), VKPACK_DEVICE_ERROR);
  EXPECT_STREQ(vkpack_last_error(),
               "in variant \"cpu\", cannot compile kernel \"add\": out of host memory; "
               "in variant \"portable\", cannot compile kernel \"add\": VkResult -13");
}

TEST_F(FailingPipelines, ACacheSparesTheFailingCompile) {
  failWith(VK_ERROR_UNKNOWN);
  ASSERT_OK(start(pack));
  keepCache();
  ASSERT_OK(start(pack));
  EXPECT_EQ(variant(), "portable");
  EXPECT_TRUE(desc().used_cache);
  EXPECT_THAT(desc().passed_over, HasSubstr("\"cpu\" failed to compile"));
  EXPECT_EQ(cpuCompiles, 1);
}

TEST_F(FailingPipelines, ACacheDoesNotKeepALaterLoadFromAVariantThatWorks) {
  modelInfo.variant = "portable";
  ASSERT_OK(start(pack));
  keepCache();
  modelInfo.variant = nullptr;
  ASSERT_OK(start(pack));
  EXPECT_EQ(variant(), "cpu");

  failWith(VK_ERROR_OUT_OF_DEVICE_MEMORY);
  ASSERT_OK(start(pack));
  keepCache();
  failWith(VK_SUCCESS);
  ASSERT_OK(start(pack));
  EXPECT_EQ(variant(), "cpu");
}

constexpr uint64_t kLittle = 4096, kMuch = 1 << 30;
constexpr size_t kLocal = 0, kHost = 1;

/// A heap that is small, one that has a small budget, and one that only fails.
class SmallHeap : public SessionFixture, public testing::WithParamInterface<Driver::LocalHeap> {
protected:
  SmallHeap() { driver.localHeap = GetParam(); }
  ~SmallHeap() override { EXPECT_LE(driver.heapBytes[kLocal], kLittle); }
};

TEST_P(SmallHeap, WeightsGoToTheHost) {
  ASSERT_OK(start(TestPack(/*weightOffset=*/1 << 20)));
  ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
  EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));
  EXPECT_GT(driver.heapBytes[kHost], 1 << 20);
  EXPECT_GT(driver.heapBytes[kLocal], 0);
}

TEST_P(SmallHeap, TheArenaAndTensorsGoToTheHostAsTheyGrow) {
  ASSERT_OK(start(SymbolicPack()));
  expectScaled(2, 3);
  EXPECT_EQ(driver.heapBytes[kHost], 0);
  expectScaled(20, 30); // Each buffer would fit by itself.
  EXPECT_LE(driver.heapBytes[kLocal], kLittle);
  expectScaled(200, 300);
  EXPECT_GE(driver.heapBytes[kHost], 4 * sizeof(float) * 200 * 300);
}

TEST_P(SmallHeap, AStateMovesToTheHostAndStillDoublesThere) {
  ASSERT_OK(start(CachePack()));
  std::vector<float> all;
  for (int step = 0; step < 60; ++step) {
    const std::vector<float> x = ramp(100.F * step, 100);
    ASSERT_OK(runWith(0, {1, 100}, x));
    all.insert(all.end(), x.begin(), x.end());
    if (step == 20)
      driver.takeCalls();
  }
  EXPECT_LE(driver.takeCalls()["vkFreeMemory"], 3);
  EXPECT_EQ(fetch(vkpack_session_get_state, session, 0).values, all);
}

TEST_P(SmallHeap, ImagesGoToTheHost) {
  ASSERT_OK(vkpack_device_create(&deviceInfo, &device));
  const int64_t shape[] = {64, 64, 4};
  const Image image(*device, {.name = "picture", .shape = shape, .image = VKPACK_IMAGE_RGBA8},
                    true);
  EXPECT_GE(driver.heapBytes[kHost], 64 * 64 * 4);
}

TEST_P(SmallHeap, WhatIsFreedCanBeUsedAgain) {
  ASSERT_OK(vkpack_device_create(&deviceInfo, &device));
  for (int round = 0; round < 3; ++round) {
    const Buffer buffer(*device, kLittle / 4 * 3, MemoryUse::Device, "a test");
    EXPECT_EQ(driver.heapBytes[kHost], 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, SmallHeap,
                         testing::Values(Driver::LocalHeap{kLittle, 0, kMuch},
                                         Driver::LocalHeap{kMuch, kLittle, kMuch},
                                         Driver::LocalHeap{kMuch, 0, kLittle}));

} // namespace
} // namespace vkpack::test
