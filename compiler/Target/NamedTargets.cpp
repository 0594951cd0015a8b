#include "compiler/Target/NamedTargets.h"

namespace vkmlc {
namespace {

constexpr MatrixShape kSquareShape{16, 16, 16, 32}; // NVIDIA from RTX 20 on, AMD from RDNA3 on.
constexpr MatrixShape kXe2Shape{8, 16, 16, 16};     // Earlier Arcs are often faster without theirs.
/// No GPU has it. It lets the very kernels that ship run on lavapipe.
constexpr MatrixShape kLavapipeShape{8, 8, 8, 8};

/// What tells one kind of GPU from another. Desktop drivers bind 31 storage buffers or more, but
/// Android promises only 4.
struct Gpu {
  const char *name;
  uint32_t vendorId;
  int64_t maxStorageBuffers, maxInvocations, maxSharedBytes, enoughInvocations, maxAccumulators;
  bool hasFastDotProduct = false;
  bool hasFastSharedMemory = true;
  std::vector<MatrixShape> matrixShapes;
};

Target toTarget(const Gpu &gpu) {
  Target target{.name = gpu.name,
                .features = {"storageBuffer16BitAccess", "subgroupArithmetic", "subgroupBasic"},
                .matrixShapes = gpu.matrixShapes,
                .isOnlyForGpus = true,
                .vendorId = gpu.vendorId,
                .maxStorageBuffers = gpu.maxStorageBuffers,
                .maxInvocations = gpu.maxInvocations,
                .maxWorkgroupSize = {gpu.maxInvocations, gpu.maxInvocations, 64},
                .maxSharedBytes = gpu.maxSharedBytes,
                .enoughInvocations = gpu.enoughInvocations,
                .maxAccumulators = gpu.maxAccumulators,
                .hasFastSharedMemory = gpu.hasFastSharedMemory};
  if (gpu.hasFastDotProduct)
    target.features.emplace_back("shaderIntegerDotProduct");
  return target;
}

/// All are for Vulkan 1.1, where extensions can give their features.
std::vector<Target> listTargets() {
  constexpr int64_t kMany = kUsefulStorageBuffers;
  // clang-format off
  const Gpu gpus[] = {
      //          vendor buffers group shared  enough  accum. dot   shared
      {"nvidia",  0x10DE,  kMany, 256,  49152,  65536,   64,  true,  true,  {kSquareShape, kLavapipeShape}},
      {"amd",     0x1002,  kMany, 256,  32768,  32768,   64,  true,  true,  {kSquareShape, kLavapipeShape}},
      {"intel",   0x8086,  kMany, 256,  32768,  16384,   32,  true,  true,  {kXe2Shape, kLavapipeShape}},
      {"apple",   0x106B,  kMany, 256,  32768,  16384,   32,  false, true},
      {"adreno",  0x5143,  4,     128,  16384,   8192,   32,  false, true},
      {"mali",    0x13B5,  4,     128,  16384,   4096,   16,  false, false},
      {"desktop", 0,       kMany, 256,  32768,  32768,   64,  true,  true,  {kSquareShape, kXe2Shape, kLavapipeShape}},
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
  targets.push_back({.name = "portable"});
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

std::vector<Target> variantsOf(Target target) {
  if (target.matrixShapes.empty())
    return {target};
  Target cooperative = target;
  cooperative.name += "-coopmat";
  llvm::append_values(cooperative.features, "computeFullSubgroups", "cooperativeMatrix",
                      "shaderFloat16", "subgroupSizeControl", "vulkanMemoryModel");
  target.matrixShapes.clear();
  return {cooperative, target};
}

} // namespace vkmlc
