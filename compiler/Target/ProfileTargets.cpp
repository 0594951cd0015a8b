#include "compiler/Target/ProfileTargets.h"

#include "compiler/Support/Errors.h"
#include "compiler/Target/NamedTargets.h"
#include "runtime/format/KnownDrivers.h"

#include <bit>
#include <format>

namespace vkmlc {
namespace {

using vkpack::format::Kernels;

/// One of a target's limits, by Vulkan's name, with what Vulkan 1.4 raises its guarantee to.
struct Limit {
  const char *name;
  int64_t &value;
  int64_t inVulkan14 = 0;
};

std::vector<Limit> limitsOf(Target &target) {
  return {{"maxComputeSharedMemorySize", target.maxSharedBytes},
          {"maxComputeWorkGroupCount[0]", target.maxWorkgroupCount},
          {"maxComputeWorkGroupCount[1]", target.maxWorkgroupCount},
          {"maxComputeWorkGroupCount[2]", target.maxWorkgroupCount},
          {"maxComputeWorkGroupInvocations", target.maxInvocations, 256},
          {"maxComputeWorkGroupSize[0]", target.maxWorkgroupSize[0], 256},
          {"maxComputeWorkGroupSize[1]", target.maxWorkgroupSize[1], 256},
          {"maxComputeWorkGroupSize[2]", target.maxWorkgroupSize[2]},
          {"maxPerStageDescriptorStorageBuffers", target.maxStorageBuffers},
          {"maxPushConstantsSize", target.maxPushConstantBytes},
          {"maxStorageBufferRange", target.maxBindingBytes}};
}

/// Lowers the target's limits to the profile's, and refuses a profile below Vulkan 1.1's.
void fitLimits(Target &target, const Profile &profile) {
  const auto refuse = [&](const std::string &what) {
    throw Refusal("profile " + quote(profile.name) + " is too weak: it has " + what);
  };
  if (profile.vulkanMinorVersion == 0)
    refuse("Vulkan 1.0, and packs need 1.1");
  Target least;
  for (const auto [limit, guarantee] : llvm::zip_equal(limitsOf(target), limitsOf(least))) {
    const auto found = profile.limits.find(limit.name);
    const int64_t stated = found != profile.limits.end() ? found->second : guarantee.value;
    if (stated < guarantee.value)
      refuse(std::format("a {} of {}, and packs need {}", limit.name, stated, guarantee.value));
    limit.value = std::min(
        limit.value, std::max(stated, profile.vulkanMinorVersion >= 4 ? limit.inVulkan14 : 0));
  }
  // Workgroups lie along x, and schedules halve them.
  target.maxInvocations =
      std::bit_floor<uint64_t>(std::min(target.maxInvocations, target.maxWorkgroupSize[0]));
}

/// Empty if the profile does not state the member.
std::string valueOf(const Profile &profile, const std::string &member) {
  const auto found = profile.facts.lower_bound(member + '=');
  return found != profile.facts.end() && found->starts_with(member + '=')
             ? found->substr(member.size() + 1)
             : "";
}

vkpack::format::DriverFaults faultsOf(const Profile &profile) {
  vkpack::format::DriverIdentity driver{
      .vendorId = profile.vendorId,
      .deviceName = valueOf(profile, "deviceName"),
      .driverId = valueOf(profile, "driverID"),
      .driverInfo = valueOf(profile, "driverInfo"),
      .hasFastMixedDotProduct =
          profile.has("integerDotProduct4x8BitPackedMixedSignednessAccelerated"),
      .lacks16BitStorage = !profile.has("storageBuffer16BitAccess")};
  if (uint32_t size = 0; !llvm::StringRef(valueOf(profile, "subgroupSize")).getAsInteger(10, size))
    driver.subgroupSize = size;
  return vkpack::format::DriverFaults(driver);
}

/// A profile need not list what its version of Vulkan requires.
bool offers(const Profile &profile, const std::string &feature) {
  static const std::map<std::string, uint32_t> kRequiredSince = {{"subgroupBasic", 1},
                                                                 {"bufferDeviceAddress", 3},
                                                                 {"computeFullSubgroups", 3},
                                                                 {"subgroupSizeControl", 3},
                                                                 {"storageBuffer16BitAccess", 4}};
  if (faultsOf(profile).against(feature) != nullptr)
    return false;
  const auto required = kRequiredSince.find(feature);
  llvm::StringRef operation = feature;
  return (required != kRequiredSince.end() && profile.vulkanMinorVersion >= required->second) ||
         profile.has(feature) ||
         (operation.consume_front("subgroup") &&
          profile.has("subgroupSupportedOperations=VK_SUBGROUP_FEATURE_" + operation.upper() +
                      "_BIT"));
}

bool canHaveSubgroups(const Profile &profile, int64_t size) {
  return profile.has("subgroupsOf" + std::to_string(size)) &&
         (profile.has("oneSubgroupSize") ||
          profile.has("requiredSubgroupSizeStages=VK_SHADER_STAGE_COMPUTE_BIT"));
}

/// What the profile leaves open is left to the runtime, which has the plain variant to fall back
/// on.
bool mayOffer(const Profile &profile, const MatrixShape &shape, const Profile::Matrices &listed) {
  return offers(profile, "computeFullSubgroups") && profile.has("shaderFloat16") &&
         faultsOf(profile).against("cooperativeMatrix") == nullptr &&
         (profile.has("cooperativeMatrix") || profile.has("VK_KHR_cooperative_matrix")) &&
         (!profile.has("subgroupRange") || canHaveSubgroups(profile, shape.subgroupSize)) &&
         (!listed ||
          llvm::is_contained(*listed, std::array{shape.rows, shape.columns, shape.depth}));
}

/// Exports from the Vulkan Hardware Database have no device type.
bool isCpu(const Profile &profile) {
  return profile.has("deviceType=VK_PHYSICAL_DEVICE_TYPE_CPU") ||
         profile.has("driverID=VK_DRIVER_ID_MESA_LLVMPIPE");
}

/// A profile does not say what makes its devices fast, so that comes from the vendor's target.
Target modelFor(const Profile &profile) {
  for (const Target &target : namedTargets())
    if (profile.vendorId != 0 && target.vendorId == profile.vendorId)
      return target;
  if (faultsOf(profile).avoid(Kernels::DesktopSchedules))
    return namedTarget("adreno");
  Target target = namedTarget("desktop");
  target.chip = {};
  return target;
}

Target gpuTargetOf(const Profile &profile) {
  Target target = modelFor(profile);
  // The name is printed in listings, so it loses any control characters.
  target.name = llvm::StringRef(quote(profile.name)).drop_front().drop_back();
  target.vulkanMinorVersion = std::min(profile.vulkanMinorVersion, 3U);
  target.vendorId = profile.vendorId;
  target.isOnlyForGpus = !isCpu(profile);
  // Bindings are as many and as long as the profile states. No block of memory need be longer.
  target.maxStorageBuffers = kUsefulStorageBuffers;
  target.maxBindingBytes = int64_t{1} << 30;
  fitLimits(target, profile);
  llvm::erase_if(target.features, [&](const std::string &feature) {
    return !offers(profile, feature) || feature == "shaderIntegerDotProduct";
  });
  // In Vulkan 1.3 it is always present, but often emulated.
  if ((profile.vulkanMinorVersion >= 3 || profile.has("shaderIntegerDotProduct")) &&
      profile.has("integerDotProduct4x8BitPackedSignedAccelerated"))
    target.features.emplace_back("shaderIntegerDotProduct");
  llvm::erase_if(target.matrixShapes,
                 [&](auto &shape) { return !mayOffer(profile, shape, profile.matrices); });
  llvm::erase_if(target.int8MatrixShapes, [&](auto &shape) {
    return !profile.has("shaderInt8") || !mayOffer(profile, shape, profile.int8Matrices);
  });
  return target;
}

} // namespace

std::vector<Target> variantsOf(const Profile &profile) {
  std::vector<Target> targets = variantsOf(gpuTargetOf(profile), /*mayLackFp16=*/false);
  Target cpu = namedTarget("cpu");
  if (isCpu(profile) && !faultsOf(profile).avoid(Kernels::CpuSchedules) &&
      (canHaveSubgroups(profile, cpu.subgroupSize) ||
       (profile.has("oneSubgroupSize") && (canHaveSubgroups(profile, cpu.subgroupSize / 2) ||
                                           canHaveSubgroups(profile, cpu.subgroupSize * 2)))) &&
      llvm::all_of(cpu.features, [&](auto &feature) { return offers(profile, feature); })) {
    // There it replaces the plain GPU schedules, and is faster than emulated matrices too.
    cpu.name = targets.back().name;
    cpu.vulkanMinorVersion = targets.back().vulkanMinorVersion;
    targets.pop_back();
    targets.insert(targets.begin(), cpu);
  }
  return targets;
}

} // namespace vkmlc
