#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <string>

namespace vkmlc {

template <typename... Args>
std::string text(const char *format, Args &&...args) {
  return llvm::formatv(format, std::forward<Args>(args)...);
}

} // namespace vkmlc
