#include "runtime/vulkan/FloatControls.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace vkpack {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16, kOpCapability = 17,
                   kOpTypeFloat = 22, kOpFunction = 54;
constexpr uint32_t kPreserveMode = 4461, kPreserveCapability = 4466;
constexpr uint32_t kCoreSince = 0x10400; ///< SPIR-V 1.4.
constexpr char kExtension[24] = "SPV_KHR_float_controls";

constexpr uint32_t firstWord(uint32_t opcode, uint32_t wordCount) {
  return wordCount << 16 | opcode;
}

} // namespace

void preserveSpecialFloats(std::vector<uint32_t> &spirv, std::span<const uint32_t> widths) {
  size_t afterCapabilities = kHeaderWords, afterEntryPoint = 0;
  uint32_t entryPoint = 0;
  std::vector<uint32_t> modes;
  for (size_t at = kHeaderWords, end = 0; at < spirv.size(); at = end) {
    const uint32_t opcode = spirv[at] & 0xFFFF, wordCount = spirv[at] >> 16;
    end = at + wordCount;
    if (wordCount == 0 || end > spirv.size() || opcode == kOpFunction)
      break;
    if (opcode == kOpCapability && afterEntryPoint == 0) {
      afterCapabilities = end;
    } else if (opcode == kOpEntryPoint && wordCount > 2) {
      entryPoint = spirv[at + 2];
      afterEntryPoint = end;
    } else if (opcode == kOpTypeFloat && wordCount == 3 &&
               std::ranges::count(widths, spirv[at + 2]) != 0) {
      modes.insert(modes.end(),
                   {firstWord(kOpExecutionMode, 4), entryPoint, kPreserveMode, spirv[at + 2]});
    }
  }
  if (modes.empty() || afterEntryPoint == 0)
    return;

  std::vector<uint32_t> declarations = {firstWord(kOpCapability, 2), kPreserveCapability};
  if (spirv[1] < kCoreSince) {
    std::array<uint32_t, sizeof kExtension / 4> name{};
    std::memcpy(name.data(), kExtension, sizeof kExtension);
    declarations.push_back(firstWord(kOpExtension, 1 + name.size()));
    declarations.insert(declarations.end(), name.begin(), name.end());
  }
  spirv.insert(spirv.begin() + afterEntryPoint, modes.begin(), modes.end());
  spirv.insert(spirv.begin() + afterCapabilities, declarations.begin(), declarations.end());
}

} // namespace vkpack
