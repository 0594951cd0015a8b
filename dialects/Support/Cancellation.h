// Long loops at any depth ask whether to go on, with no parameter to carry the question there.
#pragma once

#include <atomic>

namespace vkmlc {

/// Not a std::exception, so that no handler takes it for a fault of the model.
struct Cancelled {};

/// Another thread raises it to stop this thread's work. Null where nothing can.
inline thread_local const std::atomic<bool> *cancelFlag = nullptr;

inline bool isCancelled(const std::atomic<bool> *flag = cancelFlag) { return flag && *flag; }

inline void throwIfCancelled() {
  if (isCancelled())
    throw Cancelled();
}

} // namespace vkmlc
