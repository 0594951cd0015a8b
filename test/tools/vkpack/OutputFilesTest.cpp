// A signal that comes while files are written.

#include "tools/support/OutputFiles.h"

#include <gtest/gtest.h>

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace vkpack::tool {
namespace {

namespace fs = std::filesystem;

class InterruptedWrite : public testing::TestWithParam<int> {
protected:
  InterruptedWrite() {
    fs::create_directory(folder);
    std::ofstream(path) << "old";
  }
  ~InterruptedWrite() override {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  /// The signal comes when the file reaches a limit on its size, which is then lifted.
  void write(void (*disposition)(int)) const {
    static rlimit usual;
    static int number;
    number = GetParam();
    std::signal(number, disposition);
    getrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, [](int) { // NOLINT(bugprone-signal-handler)
      setrlimit(RLIMIT_FSIZE, &usual);
      std::raise(number);
    });
    const rlimit low{4096, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &low);
    const std::vector<char> data(size_t{1} << 20);
    try {
      writeAllOrNothing({{.path = path, .data = data}});
    } catch (const std::runtime_error &) {
      _exit(1);
    }
  }

  const std::string folder = testing::TempDir() + "vkpack-" + std::to_string(getpid());
  const std::string path = folder + "/file";
};

TEST_P(InterruptedWrite, EndsTheProcessAndLeavesNoDraft) {
  EXPECT_EXIT(write(SIG_DFL), testing::KilledBySignal(GetParam()), "");
  EXPECT_EQ(fs::file_size(path), 3);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_P(InterruptedWrite, AnIgnoredSignalStaysIgnored) {
  EXPECT_EXIT(write(SIG_IGN), testing::ExitedWithCode(1), "");
}

INSTANTIATE_TEST_SUITE_P(, InterruptedWrite, testing::Values(SIGINT, SIGTERM));

} // namespace
} // namespace vkpack::tool
