// Kernels that use cooperative matrices, on the real driver.

#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

class Matrices : public SessionFixture {
protected:
  Matrices() {
    modelInfo.variant = "portable";
    pack.useMatrices({{3, 5, 7, 8}, {8, 8, 8, 8}});
  }

  TestPack pack;
};

TEST_F(Matrices, TheChosenShapeSpecialisesTheKernel) {
  const vkpack_status status = start(pack);
  if (status == VKPACK_UNSUPPORTED_DEVICE &&
      !std::string_view(vkpack_device_describe(device)->name).starts_with("llvmpipe"))
    GTEST_SKIP() << vkpack_last_error();
  ASSERT_OK(status);
  ASSERT_OK(runWith(0, {3, 7}, ramp(1)));
  EXPECT_EQ(output(1).values, expectedTotal(ramp(1)));
}

TEST_F(Matrices, ADeviceWithoutTheShapeSaysSo) {
  pack.portable().matrix_shapes.pop_back();
  EXPECT_THAT(start(pack), failsWith(VKPACK_UNSUPPORTED_DEVICE, "3x5x7 in subgroups of 8"));
}

} // namespace
} // namespace vkpack::test
