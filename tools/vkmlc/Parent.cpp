#include "tools/vkmlc/Parent.h"

#include <csignal>
#include <thread>

#ifndef _WIN32
#include <unistd.h>
#endif

namespace vkmlc {

void endWithParent([[maybe_unused]] int processId) {
#ifndef _WIN32
  std::thread([processId] {
    while (getppid() == processId)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::raise(SIGTERM);
  }).detach();
#endif
}

} // namespace vkmlc
