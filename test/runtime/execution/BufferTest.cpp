#include "test/runtime/support/SessionFixture.h"

namespace vkpack::test {
namespace {

constexpr uint64_t kBytes = kLength * sizeof(float), kOffset = 256;

class Buffers : public EachMemory {
protected:
  void SetUp() override {
    ASSERT_OK(start(TestPack()));
    ASSERT_OK(vkpack_buffer_create(device, kOffset + kBytes, &buffer));
  }
  void TearDown() override { vkpack_buffer_destroy(buffer); }

  vkpack_status setInputFrom(uint64_t byteOffset) {
    vkpack_tensor_info info = infoOf(0, shape, ramp(0));
    info.data = nullptr;
    info.buffer = {buffer, byteOffset};
    return vkpack_session_set_input(session, &info);
  }

  std::vector<float> read(uint64_t byteOffset) {
    std::vector<float> values(kLength);
    EXPECT_EQ(vkpack_buffer_read({buffer, byteOffset}, values.data(), kBytes), VKPACK_OK);
    return values;
  }

  const Shape shape = {3, 7};
  vkpack_buffer *buffer = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, Buffers, testing::Bool());

TEST_P(Buffers, AnOutputFeedsTheNextRunWithoutTheHost) {
  std::vector<float> x = ramp(1);
  ASSERT_OK(vkpack_buffer_write({buffer, kOffset}, x.data(), kBytes));
  for (const size_t index : {0, 1})
    ASSERT_OK(vkpack_session_set_output_wanted(session, index, 0));
  for (int run = 0; run < 3; ++run, x = expectedSum(x)) {
    ASSERT_OK(setInputFrom(kOffset));
    ASSERT_OK(vkpack_session_run(session));
    ASSERT_OK(vkpack_session_copy_output(session, 0, {buffer, kOffset}));
  }
  EXPECT_EQ(read(kOffset), x);
}

TEST_P(Buffers, AnInputComesFromTheHostAndFromABufferInTurn) {
  ASSERT_OK(vkpack_buffer_write({buffer, 0}, ramp(50).data(), kBytes));
  for (const float start : {1.F, 2.F}) {
    ASSERT_OK(runWith(0, shape, ramp(start)));
    EXPECT_EQ(output(0).values, expectedSum(ramp(start)));
    ASSERT_OK(setInputFrom(0));
    ASSERT_OK(vkpack_session_run(session));
    EXPECT_EQ(output(0).values, expectedSum(ramp(50)));
  }
}

TEST_P(Buffers, CopiesStayInsideAndApart) {
  const std::vector<float> x = ramp(1);
  ASSERT_OK(vkpack_buffer_write({buffer, 0}, x.data(), kBytes));
  ASSERT_OK(vkpack_buffer_copy({buffer, 0}, {buffer, kOffset}, kBytes));
  EXPECT_EQ(read(kOffset), x);
  EXPECT_EQ(vkpack_buffer_copy({buffer, 0}, {buffer, 4}, kBytes), VKPACK_INVALID_ARGUMENT);
  EXPECT_EQ(vkpack_buffer_write({buffer, 2 * kOffset}, x.data(), kBytes), VKPACK_INVALID_ARGUMENT);
  EXPECT_EQ(vkpack_buffer_write({}, x.data(), kBytes), VKPACK_INVALID_ARGUMENT);
  EXPECT_EQ(setInputFrom(UINT64_MAX - 3), VKPACK_INVALID_ARGUMENT);
  EXPECT_NE(vkpack_session_copy_output(session, 0, {buffer, 0}), VKPACK_OK);
  EXPECT_EQ(read(0), x);
}

} // namespace
} // namespace vkpack::test
