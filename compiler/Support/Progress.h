#pragma once

#include <functional>
#include <string>

namespace vkmlc {

/// Told what the compiler is doing, from any thread, though never from two at once.
using Progress = std::function<void(const std::string &)>;

} // namespace vkmlc
