#include "compiler/Target/NamedTargets.h"

namespace vkmlc {
namespace {

/// For fp16, and then for int8.
struct MatrixUnit {
  MatrixShape fp16, int8;
};

constexpr MatrixUnit kNvidia{{16, 16, 16, 32}, {16, 16, 32, 32}}; // From RTX 20 on.
constexpr MatrixUnit kRdna{{16, 16, 16, 32}, {16, 16, 16, 32}};   // From RDNA3 on.
constexpr MatrixUnit kXe2{{8, 16, 16, 16}, {8, 16, 32, 16}};
constexpr MatrixUnit kXeHpg{{8, 8, 16, 8}, {8, 8, 32, 8}};
/// No GPU has it. It lets the very kernels that ship run on lavapipe.
constexpr MatrixUnit kLavapipe{{8, 8, 8, 8}, {8, 8, 8, 8}};

// The largest common chip of each kind, from its maker's figures and from Mesa's device tables. A
// smaller one loses less on its schedules than it would on a smaller one's.
// clang-format off
//                    units lanes invoc. regist. shared  most  B/clk fp16 matrix
constexpr Chip kRtx4090{128, 128, 1536,  65536, 102400,  256,  400,  1,   2},
               kRx7900 { 96,  64, 2048,  65536,  65536,  256,  384,  2,   4}, // RDNA2's registers
               kArcA770{ 32, 128, 1024, 131072,  65536,  128,  256,  2,   8},
               kM1Max  { 32, 128, 1024,  53248,  32768,  128,  300,  1,   1},
               kAdreno740{6, 256, 2048,  98304,  32768,  128,   96,  2,   1},
               kMaliG610{ 6,  64, 2048,  65536,      0,   64,   60,  2,   1};
// clang-format on

/// What tells one kind of GPU from another. Desktop drivers bind 31 storage buffers or more, but
/// Android promises only 4.
struct Gpu {
  const char *name;
  uint32_t vendorId;
  int64_t maxStorageBuffers, maxInvocations, maxSharedBytes;
  Chip chip;
  bool hasFastDotProduct = false;
  std::vector<MatrixUnit> matrixUnits;
  bool mayHaveMixedDot = false;
};

Target toTarget(const Gpu &gpu) {
  Target target{.name = gpu.name,
                .features = {"shaderFloat16", kNearestFp16.str(), "storageBuffer16BitAccess",
                             "subgroupArithmetic", "subgroupBasic"},
                .isOnlyForGpus = true,
                .vendorId = gpu.vendorId,
                .maxStorageBuffers = gpu.maxStorageBuffers,
                .maxInvocations = gpu.maxInvocations,
                .maxWorkgroupSize = {gpu.maxInvocations, gpu.maxInvocations, 64},
                .maxSharedBytes = gpu.maxSharedBytes,
                .chip = gpu.chip,
                // A transform's window does not fit in fewer.
                .usesWinograd = gpu.chip.maxRegisters >= 128};
  if (gpu.hasFastDotProduct)
    target.features.emplace_back("shaderIntegerDotProduct");
  if (gpu.mayHaveMixedDot)
    target.features.emplace_back(kMixedDot);
  for (const auto &[fp16, int8] : gpu.matrixUnits) {
    if (!llvm::is_contained(target.matrixShapes, fp16))
      target.matrixShapes.push_back(fp16);
    target.int8MatrixShapes.push_back(int8);
  }
  return target;
}

/// All are for Vulkan 1.1, where extensions can give their features. None takes more shared memory
/// than lavapipe has, so that every kernel that ships can be tested.
std::vector<Target> listTargets() {
  constexpr int64_t kMany = kUsefulStorageBuffers;
  // clang-format off
  const Gpu gpus[] = {
      //          vendor buffers group shared  chip        dot
      {"nvidia",  0x10DE,  kMany, 256,  32768, kRtx4090,   true, {kNvidia, kLavapipe}},
      {"amd",     0x1002,  kMany, 256,  32768, kRx7900,    true, {kRdna, kLavapipe}, true},
      {"intel",   0x8086,  kMany, 256,  32768, kArcA770,   true, {kXe2, kXeHpg, kLavapipe}},
      {"apple",   0x106B,  kMany, 256,  32768, kM1Max},
      {"adreno",  0x5143,  4,     128,  16384, kAdreno740},
      {"mali",    0x13B5,  4,     128,  16384, kMaliG610},
      {"desktop", 0,       kMany, 256,  32768, kRx7900,    true, {kNvidia, kRdna, kXe2, kXeHpg, kLavapipe}},
  };
  // clang-format on
  std::vector<Target> targets = {
      {.name = "cpu",
       .family = ScheduleFamily::Cpu,
       .features = {"bufferDeviceAddress", "computeFullSubgroups", "shaderInt64",
                    "storageBuffer16BitAccess", "subgroupBasic", "subgroupShuffle",
                    "subgroupSizeControl"},
       .subgroupSize = 8,
       .usesWinograd = true}};
  llvm::append_range(targets, llvm::map_range(gpus, toTarget));
  // It is what phones get, and Mali has the fewest registers.
  targets.push_back({.name = "portable", .chip = {.maxRegisters = kMaliG610.maxRegisters}});
  return targets;
}

} // namespace

const std::vector<Target> &namedTargets() {
  static const std::vector<Target> kTargets = listTargets();
  return kTargets;
}

const Target &namedTarget(llvm::StringRef name) {
  return *llvm::find_if(namedTargets(), [&](const Target &target) { return target.name == name; });
}

std::vector<Target> variantsOf(const Target &target, bool mayLackFp16) {
  Target plain = target;
  plain.matrixShapes.clear();
  plain.int8MatrixShapes.clear();
  std::erase(plain.features, kMixedDot);
  std::vector<Target> variants;
  auto derive = [&](const char *suffix) -> Target & {
    Target &derived = variants.emplace_back(plain);
    derived.base = plain.name;
    derived.name += suffix;
    return derived;
  };
  if (target.hasMatrices()) {
    Target &cooperative = derive("-coopmat");
    cooperative.matrixShapes = target.matrixShapes;
    cooperative.int8MatrixShapes = target.int8MatrixShapes;
    llvm::append_values(cooperative.features, "computeFullSubgroups", "cooperativeMatrix",
                        "shaderFloat16", "shaderInt8", "subgroupSizeControl", "vulkanMemoryModel");
  }
  if (target.has(kMixedDot) && target.computesInFp16())
    derive("-dot2").features.emplace_back(kMixedDot);
  variants.push_back(plain);
  if (mayLackFp16 && target.computesInFp16())
    std::erase(derive("-nofp16").features, "shaderFloat16");
  return variants;
}

} // namespace vkmlc
