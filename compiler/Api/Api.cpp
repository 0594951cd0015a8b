// The functions of vkmlc.h. They turn exceptions into statuses.

#include "compiler/Api/Job.h"

struct vkmlc_job : vkmlc::Job {
  using Job::Job;
};

namespace {

thread_local std::string lastError, lastActivity;

vkmlc_status fail(vkmlc_status status, const char *cause) noexcept {
  try {
    lastError = cause;
  } catch (const std::bad_alloc &) {
    lastError.clear();
  }
  return status;
}

} // namespace

const char *vkmlc_last_error() { return lastError.c_str(); }

const char *vkmlc_version() { return VKMLC_VERSION; }

vkmlc_status vkmlc_job_start(const vkmlc_job_info *info, vkmlc_job **out_job) try {
  if (!out_job)
    return fail(VKMLC_INVALID_ARGUMENT, "out_job is NULL");
  *out_job = nullptr;
  *out_job = new vkmlc_job(vkmlc::Request(info));
  return VKMLC_OK;
} catch (const vkmlc::WrongUsage &usage) {
  return fail(VKMLC_INVALID_ARGUMENT, usage.what());
} catch (const std::bad_alloc &) {
  return fail(VKMLC_OUT_OF_MEMORY, "out of memory");
} catch (const std::exception &error) {
  return fail(VKMLC_INTERNAL_ERROR, error.what());
}

vkmlc_status vkmlc_job_wait(vkmlc_job *job, uint64_t timeout_ns, const char **out_activity) {
  if (out_activity)
    *out_activity = nullptr;
  if (!job)
    return fail(VKMLC_INVALID_ARGUMENT, "job is NULL");
  lastActivity.clear();
  const vkmlc_job_desc *result = job->wait(timeout_ns, out_activity ? &lastActivity : nullptr);
  if (out_activity && !lastActivity.empty())
    *out_activity = lastActivity.c_str();
  if (!result)
    return VKMLC_NOT_READY;
  return result->status == VKMLC_OK ? VKMLC_OK : fail(result->status, result->log);
}

void vkmlc_job_cancel(vkmlc_job *job) {
  if (job)
    job->cancel();
}

void vkmlc_job_destroy(vkmlc_job *job) { delete job; }

const vkmlc_job_desc *vkmlc_job_describe(const vkmlc_job *job) {
  return job ? job->wait(0, nullptr) : nullptr;
}
