// Pipeline caches, and runs that the caller does not wait for.

#include "test/runtime/SessionFixture.h"

#include <filesystem>
#include <fstream>

namespace vkpack::test {
namespace {

class Startup : public SessionFixture {
protected:
  std::string cacheOf(const PackBuilder &pack) {
    const void *bytes = nullptr;
    size_t byteCount = 0;
    if (start(pack) != VKPACK_OK || vkpack_model_get_cache(model, &bytes, &byteCount) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return {static_cast<const char *>(bytes), byteCount};
  }

  bool loadUsesCache() {
    EXPECT_EQ(start(TestPack()), VKPACK_OK);
    EXPECT_EQ(runWith(0, {3, 7}, ramp(1)), VKPACK_OK);
    EXPECT_EQ(output(0).values, expectedSum(ramp(1)));
    return vkpack_model_describe(model)->used_cache != 0;
  }

  bool isUsed(const std::string &cache) {
    modelInfo.cache = cache.data();
    modelInfo.cache_bytes = cache.size();
    return loadUsesCache();
  }
};

TEST_F(Startup, OnlyAWholeCacheOfTheSamePackIsUsed) {
  const std::string cache = cacheOf(TestPack()), foreign = cacheOf(SymbolicPack());
  EXPECT_TRUE(isUsed(cache));
  EXPECT_FALSE(isUsed(foreign));
  EXPECT_FALSE(isUsed(cache.substr(0, cache.size() - 1)));
  EXPECT_FALSE(isUsed("x"));
  for (const size_t at : {size_t{0}, cache.size() / 2, cache.size() - 1}) {
    std::string damaged = cache;
    damaged[at] ^= 1;
    EXPECT_FALSE(isUsed(damaged)) << at;
  }
}

TEST_F(Startup, ACacheFileIsWrittenReusedAndMended) {
  const std::string path = testing::TempDir() + "vkpack-" + std::to_string(getpid()) + ".cache";
  modelInfo.cache_path = path.c_str();
  EXPECT_FALSE(loadUsesCache());
  EXPECT_TRUE(loadUsesCache());
  std::ofstream(path) << "damaged";
  EXPECT_FALSE(loadUsesCache());
  EXPECT_TRUE(loadUsesCache());
  std::filesystem::remove(path);
}

TEST_F(Startup, ACacheFileThatCannotBeWrittenIsNoError) {
  const std::string path = testing::TempDir() + "no such folder/cache";
  modelInfo.cache_path = path.c_str();
  EXPECT_FALSE(loadUsesCache());
}

TEST_F(Startup, AStartedRunAllowsOnlyWaiting) {
  ASSERT_OK(start(TestPack()));
  ASSERT_OK(setInput(0, {3, 7}, ramp(1)));
  ASSERT_OK(vkpack_session_start(session));
  EXPECT_EQ(setInput(0, {3, 7}, ramp(2)), VKPACK_INVALID_ARGUMENT);
  EXPECT_EQ(vkpack_session_start(session), VKPACK_INVALID_ARGUMENT);
  vkpack_status status = VKPACK_NOT_READY;
  while (status == VKPACK_NOT_READY)
    status = vkpack_session_wait(session, 0);
  ASSERT_OK(status);
  EXPECT_EQ(output(0).values, expectedSum(ramp(1)));
  ASSERT_OK(vkpack_session_start(session)); // Destroying it must wait.
}

} // namespace
} // namespace vkpack::test
