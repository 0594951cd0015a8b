#include "runtime/format/KernelCode.h"

#include <gmock/gmock.h>

namespace vkpack::format {
namespace {

TEST(KernelCode, AnyWordsComeBack) {
  std::vector<uint32_t> words = {0x07230203, 0, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 1};
  for (uint32_t i = 0; i < 5000; ++i)
    words.push_back((i * 2654435761U) >> (i % 32));
  EXPECT_EQ(decodeKernel(encodeKernel(words)), words);
  EXPECT_THAT(decodeKernel(encodeKernel({})), testing::IsEmpty());
}

TEST(KernelCode, RepeatedInstructionsTakeAByteAWord) {
  constexpr uint32_t kAddFloats = (5U << 16) | 129;
  std::vector<uint32_t> words = {0x07230203, 0x10300, 0, 9000, 0};
  for (uint32_t id = 1000; id < 2000; ++id)
    words.insert(words.end(), {kAddFloats, 6, id, id - 1, id - 500});
  EXPECT_LT(encodeKernel(words).size(), words.size() + 50);
}

} // namespace
} // namespace vkpack::format
