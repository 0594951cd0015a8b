// Dispatches that run once, when a model is loaded, and blocks of weights that are made of parts.

#include "runtime/api/ApiSupport.h"
#include "runtime/vulkan/Work.h"
#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

using testing::ElementsAre;

constexpr uint64_t kMebibyte = 1 << 20;
constexpr size_t kLocal = 0, kHost = 1;

class LoadPlan : public SessionFixture {
protected:
  ~LoadPlan() override { setVariable("VKPACK_MAX_SUBMISSION_WORK", nullptr); }

  void expectRight(float start = 1) {
    ASSERT_OK(runWith(0, {kLength}, ramp(start)));
    EXPECT_EQ(output(0).values, PreparedPack::expected(ramp(start)));
  }

  /// The workgroups of each submission that had any.
  std::vector<uint64_t> takeGroups() {
    std::erase(driver.submittedGroups, 0);
    return std::exchange(driver.submittedGroups, {});
  }
};

/// With a discrete GPU's memory too, which the driver cannot combine with a heap of a given size.
class LoadPlans : public LoadPlan, public testing::WithParamInterface<bool> {
protected:
  LoadPlans() { driver.discreteMemory = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(, LoadPlans, testing::Bool());

TEST_P(LoadPlans, RunOnceForAllSessions) {
  ASSERT_OK(start(PreparedPack()));
  EXPECT_THAT(takeGroups(), ElementsAre(3, 3));
  expectRight();
  vkpack_session_destroy(session);
  ASSERT_OK(vkpack_session_create(model, nullptr, &session));
  expectRight(7);
  EXPECT_THAT(takeGroups(), ElementsAre(6, 6));
}

TEST_P(LoadPlans, AreDescribedWithTheirMemory) {
  ASSERT_OK(start(PreparedPack(kMebibyte)));
  const vkpack_variant_desc &variant = *vkpack_model_describe(model)->variant;
  EXPECT_EQ(variant.dispatch_count, 2);
  ASSERT_EQ(variant.load_dispatch_count, 2);
  EXPECT_STREQ(variant.load_dispatches[1]->kernels[0], "add");
  EXPECT_EQ(variant.model_bytes, 512);
  EXPECT_EQ(variant.max_load_bytes, 2 * kMebibyte);
}

TEST_F(LoadPlan, HoldsItsOwnBlocksOnlyWhileItNeedsThem) {
  driver.localHeap = {.size = 64 * kMebibyte, .failsBeyond = 64 * kMebibyte};
  ASSERT_OK(start(PreparedPack(kMebibyte)));
  EXPECT_GE(driver.peakLocalBytes, 2 * kMebibyte);
  EXPECT_LT(driver.peakLocalBytes, 3 * kMebibyte);
  EXPECT_LT(driver.heapBytes[kLocal] + driver.heapBytes[kHost], kMebibyte);
  expectRight();
}

TEST_F(LoadPlan, LeavesASmallHeapToTheBlocksThatLast) {
  driver.localHeap = {.size = 4096, .failsBeyond = 4096};
  ASSERT_OK(withPack(PreparedPack(kMebibyte), [&](const vkpack_pack *pack) {
    return vkpack_model_load(device, pack, nullptr, &model);
  }));
  EXPECT_GE(driver.heapBytes[kLocal], 512);
  EXPECT_EQ(driver.heapBytes[kHost], 0);
  ASSERT_OK(vkpack_session_create(model, nullptr, &session));
  expectRight();
}

TEST_P(LoadPlans, KeepEachSubmissionWithinTheBound) {
  HeavyPack pack;
  format::VariantT &variant = *pack.root.variants[0];
  auto ofRun = std::exchange(variant.dispatches, {});
  pack.dispatch("/Mul", 1000).work = pack.numberOf(1000 * HeavyPack::kGroupWork);
  format::AlternativeT &made = pack.alternative(0);
  made.constants = {pack.numberOf(2), pack.numberOf(0)};
  made.first_group_constant = 1;
  pack.grid(1000);
  pack.bind(pack.assembledBlock(4000, {}), 0, 4000);
  pack.bind(pack.assembledBlock(4000, {}), 0, 4000);
  pack.moveDispatchesToLoad();
  variant.dispatches = std::move(ofRun);
  setVariable("VKPACK_MAX_SUBMISSION_WORK", std::to_string(300 * HeavyPack::kGroupWork).c_str());
  ASSERT_OK(start(pack));
  EXPECT_THAT(takeGroups(), ElementsAre(250, 250, 250, 250));
}

TEST_P(LoadPlans, ThatDoNotFitTheDeviceAreRefused) {
  PreparedPack pack(kMebibyte);
  pack.input("more", {pack.symbol("n")}); // A run's own sizes are then unknown at load.
  pack.atLoad(0).bindings[0]->byte_count = pack.numberOf(kMebibyte);
  limitBindings("4096");
  EXPECT_THAT(start(pack), failsWith(VKPACK_UNSUPPORTED_DEVICE, "maxStorageBufferRange"));
}

TEST_P(LoadPlans, OfAVariantThatFailsToCompileNeverRun) {
  PreparedPack pack;
  // It would write over the page that the next variant takes from the pack.
  append(pack.root.variants) = format::VariantT(*pack.root.variants[0]);
  format::VariantT &failing = *pack.root.variants[0];
  failing.target = "failing";
  failing.load_dispatches[1]->alternatives[0]->bindings[2]->byte_offset = pack.numberOf(256);
  int compileCount = 0;
  driver.checkPipeline = [&](const VkComputePipelineCreateInfo &) {
    return compileCount++ == 0 ? VK_ERROR_UNKNOWN : VK_SUCCESS;
  };
  ASSERT_OK(start(pack));
  EXPECT_STREQ(vkpack_model_describe(model)->variant->target, "portable");
  expectRight();
}

TEST_P(LoadPlans, ThatALostDeviceDropsFailTheLoad) {
  ASSERT_OK(start(PreparedPack()));
  driver.droppedSubmission = driver.submittedGroups.size() - 1;
  driver.submittedGroups.clear();
  EXPECT_EQ(start(PreparedPack()), VKPACK_DEVICE_ERROR);
}

TEST(AssembledBlock, HasItsPartsAndZerosAtAnyOffset) {
  PreparedPack builder;
  builder.weights += "abcdef";
  const uint64_t first = builder.weights.size() - 6;
  const std::vector<format::WeightPart> parts = {{first + 3, 1, 3}, {first, 4, 2}, {first, 8, 1}};
  const std::string bytes = builder.bytes(), whole("\0defab\0\0a\0\0", 11);
  const PackFile pack(std::as_bytes(std::span(bytes)));
  for (size_t start = 0; start <= whole.size(); ++start)
    for (size_t count = 0; start + count <= whole.size(); ++count) {
      std::string chunk(count, '?');
      pack.readBlock(parts, start, std::as_writable_bytes(std::span(chunk)));
      EXPECT_EQ(chunk, whole.substr(start, count));
    }
}

} // namespace
} // namespace vkpack::test
