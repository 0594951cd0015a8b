#pragma once

#include "compiler/Api/Outcome.h"
#include "compiler/Api/Request.h"

#include "llvm/Support/thread.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace vkmlc {

/// A request that is performed on a thread of its own, which owes nothing to the caller's: not its
/// stack, its locale or its floating-point mode.
class Job {
public:
  explicit Job(Request request);
  Job(const Job &) = delete;
  Job &operator=(const Job &) = delete;
  ~Job();

  void cancel() { isCancelled = true; }
  /// Returns the result, or null if the job goes on. If `activity` is given and there is a new one,
  /// that is taken instead.
  const vkmlc_job_desc *wait(uint64_t timeoutNanoseconds, std::string *activity) const;

private:
  void run(Request request);

  std::atomic<bool> isCancelled = false;
  Outcome outcome;
  mutable std::mutex mutex;
  mutable std::condition_variable changed;
  mutable std::deque<std::string> activities;
  std::optional<vkmlc_job_desc> result;
  llvm::thread thread;
};

} // namespace vkmlc
