#include "tools/python/Forks.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace vkmlc::python {
namespace {

std::atomic<int> deviceCount = 0, useCount = 0;
// Only a new child writes these, while it has one thread.
unsigned forks = 0;
bool inheritsDriver = false, wasForkedInUse = false;

} // namespace

void watchForks() {
#ifndef _WIN32
  // Python's own hooks come too late: it first frees what the other threads kept.
  pthread_atfork(nullptr, nullptr, [] {
    ++forks;
    inheritsDriver = inheritsDriver || deviceCount != 0;
    wasForkedInUse = wasForkedInUse || useCount != 0;
    // What those threads had on their stacks is never freed.
    nanobind::set_leak_warnings(false);
  });
#endif
#ifdef __GLIBC__
  // Mesa's exit handler joins its threads, and in a child crashes or hangs on them. The latest
  // handler runs first, so this one ends the process once Python has shut down.
  Py_AtExit([] {
    if (inheritsDriver)
      on_exit(
          [](int status, void *) {
            std::fflush(nullptr);
            std::_Exit(status);
          },
          nullptr);
  });
#endif
}

DeviceOrigin::DeviceOrigin() : forksBefore(forks) { ++deviceCount; }
DeviceOrigin::~DeviceOrigin() { --deviceCount; }
bool DeviceOrigin::isInherited() const { return forksBefore != forks; }

DriverUse::DriverUse() {
  if (wasForkedInUse)
    throw ForkError("this process was forked while its parent was using a session, which may have "
                    "left the Vulkan driver locked: fork while no session is being made or run, or "
                    "use multiprocessing's \"spawn\" method");
  ++useCount;
}

DriverUse::~DriverUse() { --useCount; }

} // namespace vkmlc::python
