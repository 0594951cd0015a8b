#include "runtime/support/Error.h"

#include <algorithm>

namespace vkpack {

std::string fillIn(std::string_view pattern, std::initializer_list<std::string> values) {
  std::string text;
  for (const std::string &value : values) {
    const size_t gap = std::min(pattern.find("{}"), pattern.size());
    text.append(pattern.substr(0, gap)).append(value);
    pattern.remove_prefix(std::min(gap + 2, pattern.size()));
  }
  return text.append(pattern);
}

} // namespace vkpack
