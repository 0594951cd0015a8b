// The figures that a driver gives for kernels.

#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

class Reports : public SessionFixture {
protected:
  ~Reports() override { vkpack_report_destroy(report); }

  /// Lets the pack and the device go.
  vkpack_status create(const PackBuilder &pack) {
    const vkpack_status status = withPack(pack, [&](const vkpack_pack *opened) {
      return vkpack_report_create(device, opened, &modelInfo, &report);
    });
    stop();
    return status;
  }

  vkpack_report *report = nullptr;
};

TEST_F(Reports, GiveEachKernelsFiguresAndRunNothing) {
  driver.givesFigures = true;
  ASSERT_OK(create(MatrixPack()));
  const vkpack_report_desc &desc = *vkpack_report_describe(report);
  EXPECT_STREQ(desc.variant->target, "portable");
  ASSERT_EQ(desc.kernel_count, 2);
  const vkpack_kernel_desc &kernel = *desc.kernels[1];
  EXPECT_STREQ(kernel.name, "add");
  EXPECT_EQ(kernel.subgroup_size, 32);
  ASSERT_EQ(kernel.figure_count, 2);
  EXPECT_STREQ(kernel.figures[0]->name, "Registers");
  EXPECT_EQ(kernel.figures[0]->value, 24);
  EXPECT_EQ(kernel.figures[1]->value, 0.5);

  std::map<std::string, int> calls = driver.takeCalls();
  EXPECT_EQ(calls["vkAllocateMemory"] + calls["vkQueueSubmit"], 0);
}

TEST_F(Reports, NeedAVariantThatFits) {
  driver.givesFigures = true;
  modelInfo.variant = "amd";
  EXPECT_THAT(create(TestPack()), isInvalid("no variant \"amd\""));
  EXPECT_EQ(report, nullptr);
}

TEST_F(Reports, NameTheExtensionThatADriverLacks) {
  driver.givesFigures = false;
  EXPECT_THAT(create(TestPack()),
              failsWith(VKPACK_UNSUPPORTED_DEVICE, "VK_KHR_pipeline_executable_properties"));
}

} // namespace
} // namespace vkpack::test
