// Pipeline caches, and runs that the caller does not wait for.

#include "test/runtime/support/SessionFixture.h"

#include <unistd.h>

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

class CacheFile : public Startup {
protected:
  CacheFile() {
    std::filesystem::create_directory(folder);
    modelInfo.cache_path = path.c_str();
  }
  ~CacheFile() override {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  void write(const std::string &bytes) const {
    std::ofstream(std::filesystem::path(path), std::ios::binary) << bytes;
  }

  [[nodiscard]] std::string read() const {
    std::ifstream file(std::filesystem::path(path), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  [[nodiscard]] bool isForeign() const {
    return vkpack_model_describe(model)->cache_path_is_foreign != 0;
  }

  const std::string folder = testing::TempDir() + "vkpack-模型é-" + std::to_string(getpid());
  const std::string path = folder + "/cache";
};

TEST_F(CacheFile, IsWrittenReusedAndMended) {
  const std::string stale = cacheOf(SymbolicPack());
  EXPECT_FALSE(loadUsesCache());
  EXPECT_TRUE(loadUsesCache());
  const std::string whole = read();
  std::vector<std::string> unusable = {stale, "", whole.substr(0, 4), whole.substr(0, 20),
                                       whole + "x"};
  for (const size_t at : {size_t{0}, size_t{7}, size_t{8}, size_t{40}, whole.size() - 1})
    unusable.emplace_back(whole)[at] ^= 1;
  for (const std::string &bytes : unusable) {
    write(bytes);
    EXPECT_FALSE(loadUsesCache());
    EXPECT_FALSE(isForeign());
    EXPECT_TRUE(loadUsesCache());
  }
}

TEST_F(CacheFile, ThatHoldsSomethingElseIsLeftAlone) {
  for (const std::string &bytes :
       {std::string("notes"), std::string("\n"), std::string(4096, '\0'), TestPack().bytes()}) {
    write(bytes);
    EXPECT_FALSE(loadUsesCache());
    EXPECT_TRUE(isForeign());
    EXPECT_EQ(read(), bytes);
  }
}

TEST_F(CacheFile, IsWrittenThroughALink) {
#ifdef __MINGW32__
  GTEST_SKIP() << "MinGW's C++ library makes no symbolic links";
#endif
  std::filesystem::create_symlink("real", path);
  cacheOf(SymbolicPack());
  EXPECT_FALSE(loadUsesCache());
  EXPECT_TRUE(loadUsesCache());
  EXPECT_TRUE(std::filesystem::is_symlink(path));
}

TEST_F(CacheFile, MayNotBeThePack) {
  ASSERT_OK(start(TestPack()));
  write(TestPack().bytes());
  const std::string link = folder + "/link";
  std::filesystem::create_hard_link(path, link);
  const vkpack_pack_info info{.struct_size = sizeof info, .path = link.c_str()};
  vkpack_pack *opened = nullptr;
  ASSERT_OK(vkpack_pack_open(&info, &opened));
  vkpack_model *loaded = nullptr;
  EXPECT_EQ(vkpack_model_load(device, opened, &modelInfo, &loaded), VKPACK_INVALID_ARGUMENT);
  EXPECT_THAT(vkpack_last_error(), testing::HasSubstr("the cache would overwrite the pack"));
  vkpack_pack_destroy(opened);
  EXPECT_EQ(read(), TestPack().bytes());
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
