// The vkmlc command: libvkmlc with a terminal and signals. Its options are the library's.

#include "tools/support/HeldSignals.h"

#include <vkmlc.h>

#include <cstdio>
#include <string_view>

#ifdef _WIN32
#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <io.h>
#else
#include <unistd.h>
#endif

using vkpack::tool::HeldSignals;

namespace {

constexpr int kRefused = 1, kWrongUsage = 2, kOwnFault = 70;
constexpr uint64_t kSignalIntervalNs = 20'000'000;
/// A job that takes longer to stop is stuck, in a driver or on a pipe.
constexpr uint64_t kTimeToStopNs = 2'000'000'000;

/// Shows progress until the job ends. A signal first cancels it, so that it leaves no draft of a
/// file, and then ends the process as it would have.
void follow(vkmlc_job *job) {
  const bool isOnTerminal = isatty(fileno(stderr)) != 0;
  bool hasShown = false;
  const char *activity = nullptr;
  while (!HeldSignals::isOneWaiting() &&
         vkmlc_job_wait(job, kSignalIntervalNs, isOnTerminal ? &activity : nullptr) ==
             VKMLC_NOT_READY) {
    if (activity) {
      std::fprintf(stderr, "\r\x1b[K%s", activity);
      hasShown = true;
    }
  }
  if (hasShown)
    std::fputs("\r\x1b[K", stderr);
  vkmlc_job_cancel(job);
  vkmlc_job_wait(job, kTimeToStopNs, nullptr);
}

int print(const vkmlc_job_desc &result) {
  const bool isFailure = result.status != VKMLC_OK;
  if (!isFailure)
    std::fputs(result.log, stderr);
  std::fwrite(result.output, 1, result.output_byte_count, stdout);
  std::fputs(result.summary, stdout);
  const bool isWritten = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  if (isFailure) {
    std::fputs(result.log, stderr);
    return result.status == VKMLC_INVALID_ARGUMENT ? kWrongUsage
           : result.status == VKMLC_INTERNAL_ERROR ? kOwnFault
                                                   : kRefused;
  }
  if (isWritten || result.output_byte_count == 0)
    return 0;
  std::fputs("vkmlc: error: cannot write to standard output\n", stderr);
  return kRefused;
}

} // namespace

int main(int argc, char **argv) {
#ifdef _WIN32
  CLI::App app;
  argv = app.ensure_utf8(argv);
  _setmode(fileno(stdout), _O_BINARY); // Or each byte that is a newline would become two.
#endif
  const bool verifies = argc > 1 && argv[1] == std::string_view("verify");
  const int skipped = verifies ? 2 : 1;
  const vkmlc_job_info info{.struct_size = sizeof info,
                            .task = verifies ? VKMLC_TASK_VERIFY : VKMLC_TASK_COMPILE,
                            .option_count = static_cast<size_t>(argc - skipped),
                            .options = argv + skipped};
  vkmlc_job *job = nullptr;
  {
    const HeldSignals held;
    if (vkmlc_job_start(&info, &job) != VKMLC_OK) {
      std::fprintf(stderr, "vkmlc: error: %s\n", vkmlc_last_error());
      return kRefused;
    }
    follow(job);
  }
  const int status = print(*vkmlc_job_describe(job));
  vkmlc_job_destroy(job);
  return status;
}
