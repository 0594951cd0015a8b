#include "compiler/Api/Job.h"

#include "compiler/Api/Tasks.h"
#include "dialects/Support/Cancellation.h"

#include "llvm/Support/ErrorHandling.h"

#include <cfenv>
#include <clocale>

namespace vkmlc {
namespace {

/// Nested graphs and functions recurse. Only the pages that are touched cost memory.
constexpr unsigned kStackBytes = 64 << 20;
constexpr size_t kMaxUnreadActivities = 256;

/// Numbers are parsed and printed in the C locale, and folded with subnormals and to nearest.
void resetThreadModes() {
  std::fesetenv(FE_DFL_ENV);
#ifdef _WIN32
  _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
  std::setlocale(LC_ALL, "C");
#else
  static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
  uselocale(kPlain);
#endif
}

/// LLVM's containers would abort the host. This LLVM is the library's own, so no other is affected.
void makeAllocationFailuresThrow() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { throw std::bad_alloc(); });
  });
}

} // namespace

Job::Job(Request request) {
  makeAllocationFailuresThrow();
  thread = llvm::thread(std::optional(kStackBytes),
                        [this, own = std::move(request)]() mutable { run(std::move(own)); });
}

Job::~Job() {
  cancel();
  thread.join();
}

void Job::run(Request request) {
  resetThreadModes();
  cancelFlag = &isCancelled;
  auto post = [this](const std::string &activity) {
    const std::scoped_lock lock(mutex);
    if (activities.size() == kMaxUnreadActivities)
      activities.pop_front();
    activities.push_back(activity);
    changed.notify_all();
  };
  perform(std::move(request), post, outcome);
  const std::scoped_lock lock(mutex);
  result = outcome.describe();
  changed.notify_all();
}

const vkmlc_job_desc *Job::wait(uint64_t timeoutNanoseconds, std::string *activity) const {
  // A century, which the clock can add to its present without overflow.
  constexpr std::chrono::nanoseconds kLongest = std::chrono::years(100);
  auto hasActivity = [&] { return activity && !activities.empty(); };
  std::unique_lock lock(mutex);
  changed.wait_for(
      lock, std::chrono::nanoseconds(std::min<uint64_t>(timeoutNanoseconds, kLongest.count())),
      [&] { return result || hasActivity(); });
  if (!hasActivity())
    return result ? &*result : nullptr;
  *activity = std::move(activities.front());
  activities.pop_front();
  return nullptr;
}

} // namespace vkmlc
