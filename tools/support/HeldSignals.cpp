#include "tools/support/HeldSignals.h"

#include <atomic>
#include <csignal>
#include <cstddef>

namespace vkpack::tool {
namespace {

constexpr std::array kSignals = {SIGINT, SIGTERM};

std::atomic<int> waiting;
std::atomic<bool> isHolding;

void hold(int number) {
  waiting = number;
  // On another thread, this may run only after the hold has ended.
  if (!isHolding)
    std::raise(number);
}

} // namespace

HeldSignals::HeldSignals() {
  waiting = 0;
  isHolding = true;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    previous[i] = std::signal(kSignals[i], hold);
    if (previous[i] == SIG_IGN) // As a shell leaves it for a job in the background.
      std::signal(kSignals[i], SIG_IGN);
  }
}

HeldSignals::~HeldSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i)
    std::signal(kSignals[i], previous[i]);
  isHolding = false;
  if (const int number = waiting.exchange(0))
    std::raise(number);
}

bool HeldSignals::isOneWaiting() { return waiting != 0; }

} // namespace vkpack::tool
