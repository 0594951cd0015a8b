#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace vkmlc {

/// The kind of machine that a kernel's schedule is made for.
enum class ScheduleFamily : uint8_t {
  /// Many invocations, each with a register tile; matmuls share tiles through shared memory.
  Gpu,
  /// A workgroup is one subgroup, whose invocations are the lanes of a vector register.
  Cpu,
};

/// A subgroup's cooperative matmul of fp16 matrices, with fp32 accumulators.
struct MatrixShape {
  /// A workgroup of so many invocations has a square block of this side, a matrix in each subgroup.
  static constexpr int64_t kInvocations = 128, kBlock = 32;

  int64_t rows, columns, depth, subgroupSize;

  /// Whether the kernels can work with it. They stage matrices in runs of 8 elements.
  bool tilesBlock() const {
    return llvm::all_of(std::array{rows, columns, depth},
                        [](int64_t side) { return side == 8 || side == 16; }) &&
           kBlock / rows * (kBlock / columns) * subgroupSize == kInvocations;
  }
};

/// What a variant of a pack may assume of its device. The defaults are Vulkan 1.1's guarantees.
struct Target {
  std::string name;
  ScheduleFamily family = ScheduleFamily::Gpu;
  uint32_t vulkanMinorVersion = 1;
  /// Those that kernels may use, named as in the pack format. A variant needs those that they do.
  std::vector<std::string> features;
  /// If not zero, pipelines require full subgroups of this size.
  int64_t subgroupSize = 0;
  /// If there are any, matmuls whose operands may be rounded to fp16 use them.
  std::vector<MatrixShape> matrixShapes;
  /// The runtime prefers another variant on a CPU, or on a device of another vendor.
  bool isOnlyForGpus = false;
  uint32_t vendorId = 0;

  int64_t maxStorageBuffers = 4;
  int64_t maxBindingBytes = int64_t{128} << 20;
  int64_t maxInvocations = 128;
  std::array<int64_t, 3> maxWorkgroupSize = {128, 128, 64};
  int64_t maxWorkgroupCount = 65535;
  int64_t maxSharedBytes = 16384;
  int64_t maxPushConstantBytes = 128;

  /// About what it takes to keep such a GPU busy.
  int64_t enoughInvocations = 16384;
  /// The accumulators that one invocation can keep in registers.
  int64_t maxAccumulators = 32;
  /// If not, shared memory is ordinary cached memory, and staging tiles there only costs.
  bool hasFastSharedMemory = true;
  /// Whether Winograd's transforms are known to pay for large 3x3 convolutions.
  bool usesWinograd = false;
  /// The output channels of a weight that lie side by side: one CPU vector, or two vec4.
  int64_t weightBlock = 8;

  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
};

/// The targets for these names and profile files, or the default set if there are none; the most
/// specialised first. If `nativeProfile` is not empty, it stands for describeNativeDevice().
/// `onRead` is told of each file before it is read.
std::vector<Target> findTargets(llvm::ArrayRef<std::string> names,
                                llvm::StringRef nativeProfile = {},
                                llvm::function_ref<void(llvm::StringRef)> onRead = {});

} // namespace vkmlc
