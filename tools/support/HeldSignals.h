#pragma once

#include <array>

namespace vkpack::tool {

/// While it lives, SIGINT and SIGTERM wait. One that came then ends the process as it would have.
/// There may be only one at a time.
class HeldSignals {
public:
  HeldSignals();
  HeldSignals(const HeldSignals &) = delete;
  HeldSignals &operator=(const HeldSignals &) = delete;
  ~HeldSignals();

  static bool isOneWaiting();

private:
  std::array<void (*)(int), 2> previous{};
};

} // namespace vkpack::tool
