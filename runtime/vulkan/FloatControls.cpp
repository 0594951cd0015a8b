#include "runtime/vulkan/FloatControls.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace vkpack {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16, kOpCapability = 17,
                   kOpTypeFloat = 22, kOpFunction = 54;
/// From the number of each of these modes to that of its capability.
constexpr uint32_t kModeToCapability = 5;
constexpr uint32_t kCoreSince = 0x10400; ///< SPIR-V 1.4.
constexpr char kExtension[24] = "SPV_KHR_float_controls";

constexpr uint32_t firstWord(uint32_t opcode, uint32_t wordCount) {
  return wordCount << 16 | opcode;
}

} // namespace

std::vector<FloatMode> chooseFloatModes(const VkPhysicalDeviceFloatControlsProperties &controls) {
  std::vector<FloatMode> modes;
  const auto addIf = [&](bool isOffered, FloatMode mode) {
    if (isOffered)
      modes.push_back(mode);
  };
  addIf(controls.shaderSignedZeroInfNanPreserveFloat16 != 0, {FloatMode::KeepSpecials, 16});
  addIf(controls.shaderSignedZeroInfNanPreserveFloat32 != 0, {FloatMode::KeepSpecials, 32});
  addIf(controls.shaderSignedZeroInfNanPreserveFloat64 != 0, {FloatMode::KeepSpecials, 64});

  constexpr auto kAll = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
                 kNone = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  const auto rounding = controls.roundingModeIndependence;
  if (controls.shaderRoundingModeRTEFloat16 != 0 &&
      (rounding != kNone || controls.shaderRoundingModeRTEFloat32 != 0)) {
    modes.push_back({FloatMode::RoundToNearest, 16});
    addIf(rounding == kNone, {FloatMode::RoundToNearest, 32, 16});
    addIf(rounding != kAll && controls.shaderRoundingModeRTEFloat64 != 0,
          {FloatMode::RoundToNearest, 64, 16});
  }
  // Keeping fp32's denormals too would slow some devices down.
  const auto denormals = controls.denormBehaviorIndependence;
  if (controls.shaderDenormPreserveFloat16 != 0 && denormals != kNone) {
    modes.push_back({FloatMode::KeepDenormals, 16});
    addIf(denormals != kAll && controls.shaderDenormPreserveFloat64 != 0,
          {FloatMode::KeepDenormals, 64, 16});
  }
  return modes;
}

void addFloatModes(std::vector<uint32_t> &spirv, std::span<const FloatMode> modes) {
  size_t afterCapabilities = kHeaderWords, afterEntryPoint = 0;
  uint32_t entryPoint = 0;
  std::vector<uint32_t> widths;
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
    } else if (opcode == kOpTypeFloat && wordCount == 3) {
      widths.push_back(spirv[at + 2]);
    }
  }
  std::vector<uint32_t> added, declarations;
  for (const auto [kind, bitCount, besideBitCount] : modes) {
    if (std::ranges::count(widths, bitCount) == 0 ||
        std::ranges::count(widths, besideBitCount) == 0)
      continue;
    added.insert(added.end(), {firstWord(kOpExecutionMode, 4), entryPoint, kind, bitCount});
    if (std::ranges::count(declarations, kind + kModeToCapability) == 0)
      declarations.insert(declarations.end(),
                          {firstWord(kOpCapability, 2), kind + kModeToCapability});
  }
  if (added.empty() || afterEntryPoint == 0)
    return;

  if (spirv[1] < kCoreSince) {
    std::array<uint32_t, sizeof kExtension / 4> name{};
    std::memcpy(name.data(), kExtension, sizeof kExtension);
    declarations.push_back(firstWord(kOpExtension, 1 + name.size()));
    declarations.insert(declarations.end(), name.begin(), name.end());
  }
  spirv.insert(spirv.begin() + afterEntryPoint, added.begin(), added.end());
  spirv.insert(spirv.begin() + afterCapabilities, declarations.begin(), declarations.end());
}

} // namespace vkpack
