#pragma once

#include <vkpack.h>

#include <concepts>
#include <initializer_list>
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

inline std::string toText(std::string_view text) { return std::string(text); }
std::string toText(std::integral auto number) { return std::to_string(number); }

std::string fillIn(std::string_view pattern, std::initializer_list<std::string> values);

/// Puts an argument in place of each `{}`. Apps build this library with compilers that lack
/// std::format, which would also be a third of its size.
std::string formatted(std::string_view pattern, const auto &...args) {
  return fillIn(pattern, {toText(args)...});
}

[[noreturn]] void fail(vkpack_status status, std::string_view message, const auto &...args) {
  throw Error(status, formatted(message, args...));
}

/// Adds an item to a list in a message.
inline void appendItem(std::string &list, std::string_view item,
                       std::string_view separator = ", ") {
  if (!list.empty())
    list += separator;
  list += item;
}

} // namespace vkpack
