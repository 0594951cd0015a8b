#include "tools/support/Text.h"

#include <array>
#include <bit>
#include <cerrno>
#include <iostream>
#include <span>
#include <system_error>

namespace vkpack::tool {
namespace {

/// The bytes in the character that `text` starts with, or 0 if it is malformed or a control.
size_t printableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0)
    return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80)
      return 0;
    code = (code << 6) | (next & 0x3f);
  }
  // Below these lie overlong forms and, for two bytes, the C1 controls.
  constexpr std::array<uint32_t, 3> kLeast = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

} // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printableLength(text);
    if (length == 0)
      result += std::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

void printText(std::string_view line) { std::cout << printable(line) << '\n'; }

std::string typeText(const vkpack_tensor_desc &tensor) {
  return std::format("{}[{}]", vkpack_type_name(tensor.type),
                     commaList(std::span(tensor.shape, tensor.rank),
                               [](int64_t size) { return std::to_string(size); }));
}

std::string bytesText(uint64_t byteCount) {
  if (byteCount < 1024)
    return std::format("{} B", byteCount);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB"};
  double amount = static_cast<double>(byteCount) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit)
    amount /= 1024;
  return std::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string vulkanVersionText(uint32_t apiVersion) {
  return std::format("{}.{}", (apiVersion >> 22) & 0x7f, (apiVersion >> 12) & 0x3ff);
}

std::string systemErrorText() { return std::generic_category().message(errno != 0 ? errno : EIO); }

} // namespace vkpack::tool
