#pragma once

#include <vkpack.h>

#include <format>
#include <stdexcept>
#include <string>
#include <string_view>

namespace vkpack {

/// What the library throws. The C API turns it into a status and the thread's error text.
class Error : public std::runtime_error {
public:
  Error(vkpack_status status, const std::string &message)
      : std::runtime_error(message), code(status) {}

  [[nodiscard]] vkpack_status status() const { return code; }

private:
  vkpack_status code;
};

template <typename... Args>
[[noreturn]] void fail(vkpack_status status, std::format_string<Args...> message, Args &&...args) {
  throw Error(status, std::format(message, std::forward<Args>(args)...));
}

/// Adds an item to a list in a message.
inline void appendItem(std::string &list, std::string_view item,
                       std::string_view separator = ", ") {
  if (!list.empty())
    list += separator;
  list += item;
}

} // namespace vkpack
