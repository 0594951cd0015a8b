// What is known of drivers, and that they do not say themselves. The runtime chooses variants by
// this table, and the compiler makes the targets of profiles by it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vkpack::format {

/// What rows are matched against. What a device or a profile does not state is empty.
struct DriverIdentity {
  uint32_t vendorId = 0;
  uint32_t deviceId = 0;
  std::string deviceName;
  std::string driverId; ///< The name of a VkDriverId.
  std::string driverInfo;
  std::optional<uint32_t> subgroupSize;
  bool hasFastMixedDotProduct = false;
  bool lacks16BitStorage = false;

  bool is(std::string_view driver) const {
    return driverId.starts_with("VK_DRIVER_ID_") && driverId.ends_with(driver);
  }

  /// From the text, as old lavapipes give a driverVersion of 1.
  bool isMesaBefore(int major) const {
    constexpr std::string_view kPrefix = "Mesa ";
    int own = major;
    if (driverInfo.starts_with(kPrefix))
      std::from_chars(driverInfo.data() + kPrefix.size(), driverInfo.data() + driverInfo.size(),
                      own);
    return own < major;
  }
};

/// Kernels that a device can run, but should not.
enum class Kernels : uint8_t { None, CpuSchedules, DesktopSchedules, MatrixAttention };

struct KnownDriver {
  bool (*matches)(const DriverIdentity &driver);
  /// The device counts as not having these.
  std::array<std::string_view, 3> brokenFeatures{};
  Kernels unsuited = Kernels::None;
  std::string_view fault;
  std::string_view source;
};

inline constexpr uint32_t kAmd = 0x1002, kApple = 0x106B, kIntel = 0x8086, kNvidia = 0x10DE,
                          kQualcomm = 0x5143, kQualcommOnWindows = 0x4D4F4351;
/// Arm, Broadcom, Huawei, Imagination, Qualcomm, Samsung, Vivante and VeriSilicon.
inline constexpr uint32_t kMobileVendors[] = {
    0x13B5, 0x14E4, 0x19E5, 0x1010, kQualcomm, kQualcommOnWindows, 0x144D, 0x10001, 0x10002};

inline constexpr KnownDriver kKnownDrivers[] = {
    {.matches =
         [](const DriverIdentity &driver) {
           return driver.is("MESA_LLVMPIPE") && driver.isMesaBefore(23);
         },
     .unsuited = Kernels::CpuSchedules,
     .fault = "this lavapipe takes minutes on the CPU schedules",
     .source = "measured on Debian 12's Mesa 22.3.6"},
    // Of AMD's chips, only those with matrix units accelerate mixed dot products.
    {.matches =
         [](const DriverIdentity &driver) {
           return (driver.is("AMD_PROPRIETARY") || driver.is("AMD_OPEN_SOURCE")) &&
                  !driver.hasFastMixedDotProduct;
         },
     .brokenFeatures = {"cooperativeMatrix"},
     .fault = "AMD's own driver claims matrices on chips before RDNA3",
     .source = "ggml-vulkan.cpp, ggml_vk_khr_cooperative_matrix_support"},
    {.matches =
         [](const DriverIdentity &driver) {
           return driver.is("MOLTENVK") && driver.vendorId == kAmd;
         },
     .brokenFeatures = {"subgroupArithmetic", "subgroupBallot", "subgroupShuffle"},
     .fault = "subgroup operations give wrong results on MoltenVK with AMD",
     .source = "llama.cpp issues 15846 and 20029"},
    {.matches =
         [](const DriverIdentity &driver) {
           return driver.subgroupSize && !std::has_single_bit(*driver.subgroupSize);
         },
     .brokenFeatures = {"subgroupArithmetic", "subgroupBasic", "subgroupShuffle"},
     .fault = "the driver reports no valid subgroup size, as on Mali-G72",
     .source = "ncnn pull request 6459"},
    {.matches =
         [](const DriverIdentity &driver) {
           return driver.vendorId == kQualcomm || driver.vendorId == kQualcommOnWindows;
         },
     .brokenFeatures = {"cooperativeMatrix"},
     .fault = "Adreno's matrices have limits that it does not report",
     .source = "ncnn pull request 6719"},
    {.matches =
         [](const DriverIdentity &driver) {
           return driver.vendorId == kQualcomm && driver.lacks16BitStorage;
         },
     .brokenFeatures = {"shaderFloat16"},
     .fault = "Adreno's drivers from before 16-bit storage compute wrongly in fp16",
     .source = "ncnn's gpu.cpp"},
    {.matches = [](const DriverIdentity &driver) { return driver.is("MESA_TURNIP"); },
     .brokenFeatures = {"computeFullSubgroups"},
     .fault = "Turnip crashes on large shaders with full subgroups",
     .source = "ncnn's gpu.cpp"},
    {.matches =
         [](const DriverIdentity &driver) {
           const uint32_t family = driver.deviceId >> 8;
           return driver.is("NVIDIA_PROPRIETARY") &&
                  (family == 0x1E || family == 0x1F || family == 0x21);
         },
     .unsuited = Kernels::MatrixAttention,
     .fault = "attention with matrices meets a bug of NVIDIA's compiler on Turing",
     .source = "llama.cpp pull request 19290; device ids from Dawn's gpu_info.json"},
    {.matches =
         [](const DriverIdentity &driver) {
           return std::ranges::count(kMobileVendors, driver.vendorId) != 0 ||
                  (driver.vendorId == kApple && driver.deviceName.starts_with("Apple A"));
         },
     .unsuited = Kernels::DesktopSchedules,
     .fault = "large tiles can hang a phone's GPU, though they are within its limits",
     .source = "llama.cpp pull request 24877; vendor ids from Dawn and ANGLE"},
};

/// The rows for one driver.
class DriverFaults {
public:
  DriverFaults() = default;
  explicit DriverFaults(const DriverIdentity &driver) {
    for (const KnownDriver &row : kKnownDrivers)
      if (row.matches(driver))
        rows.push_back(&row);
  }

  /// Null if nothing is known against it.
  const KnownDriver *against(std::string_view feature) const {
    for (const KnownDriver *row : rows)
      if (!feature.empty() && std::ranges::count(row->brokenFeatures, feature) != 0)
        return row;
    return nullptr;
  }

  bool avoid(Kernels kernels) const {
    return std::ranges::count(rows, kernels, &KnownDriver::unsuited) != 0;
  }

private:
  std::vector<const KnownDriver *> rows;
};

} // namespace vkpack::format
