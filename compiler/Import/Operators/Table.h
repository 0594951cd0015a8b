#pragma once

#include <string>

namespace vkmlc {

/// The operators that can be compiled, with their limits, in Markdown.
std::string listOperators();

} // namespace vkmlc
