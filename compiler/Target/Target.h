#pragma once

#include "compiler/Target/Chip.h"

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

/// A subgroup's cooperative matmul.
struct MatrixShape {
  /// Each invocation holds so many sums of a matrix, and so many matrices lie side by side in a
  /// block of `kBlockColumns` as fit. That is all that kernels assume, so one serves every shape.
  static constexpr int64_t kSumsPerInvocation = 8, kBlockColumns = 32;

  int64_t rows, columns, depth, subgroupSize;

  /// The rows of a block in which each subgroup of a workgroup has one matrix.
  static int64_t blockRows(int64_t workgroupSize) {
    return workgroupSize * kSumsPerInvocation / kBlockColumns;
  }
  bool tilesBlock() const {
    return rows * columns == kSumsPerInvocation * subgroupSize && 16 % rows == 0 &&
           16 % columns == 0 && 32 % depth == 0;
  }
  bool operator==(const MatrixShape &) const = default;
};

inline constexpr llvm::StringLiteral kNearestFp16 = "shaderRoundingModeRTEFloat16",
                                     kMixedDot = "shaderMixedFloatDotProductFloat16AccFloat32";

/// What a variant of a pack may assume of its device. The defaults are Vulkan 1.1's guarantees.
struct Target {
  std::string name;
  /// Set if this is that target with more or fewer features. It is then left out of a pack in which
  /// they make no difference.
  std::string base;
  ScheduleFamily family = ScheduleFamily::Gpu;
  uint32_t vulkanMinorVersion = 1;
  /// Those that kernels may use, named as in the pack format. A variant needs those that they do.
  std::vector<std::string> features;
  /// If not zero, pipelines require full subgroups of this size.
  int64_t subgroupSize = 0;
  /// For matmuls whose operands may be rounded to fp16, and for those of int8.
  std::vector<MatrixShape> matrixShapes, int8MatrixShapes;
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

  Chip chip;
  /// Whether Winograd's transforms are known to pay for large 3x3 convolutions.
  bool usesWinograd = false;
  /// The output channels of a weight that lie side by side: one CPU vector, or two vec4.
  int64_t weightBlock = 8;

  bool has(llvm::StringRef feature) const { return llvm::is_contained(features, feature); }
  /// Truncation would shrink each layer's results, and hide an overflow.
  bool computesInFp16() const { return has("shaderFloat16") && has(kNearestFp16); }
  bool hasMatrices() const { return !matrixShapes.empty() || !int8MatrixShapes.empty(); }
};

/// The targets for these names and profile files, or the default set if there are none; the most
/// specialised first. If `nativeProfile` is not empty, it stands for describeNativeDevice().
/// `onRead` is told of each file before it is read.
std::vector<Target> findTargets(llvm::ArrayRef<std::string> names,
                                llvm::StringRef nativeProfile = {},
                                llvm::function_ref<void(llvm::StringRef)> onRead = {});

} // namespace vkmlc
