#pragma once

#include <nlohmann/json.hpp>

#include <iostream>

namespace vkpack::tool {

using Json = nlohmann::ordered_json;

/// ASCII only. Bytes in names that are not UTF-8 become U+FFFD.
inline std::string textOf(const Json &json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

inline void printJson(const Json &json) { std::cout << textOf(json); }

} // namespace vkpack::tool
