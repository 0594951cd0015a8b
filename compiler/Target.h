#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace vkmlc {

/// The kind of machine that a kernel's schedule is made for.
enum class ScheduleFamily : uint8_t {
  /// Many invocations, each with a register tile; products share tiles through shared memory.
  Gpu,
  /// A workgroup is one subgroup, whose invocations are the lanes of a vector register.
  Cpu,
};

/// What a variant of a pack may assume of its device. The defaults are Vulkan 1.1's guarantees.
struct Target {
  std::string name;
  ScheduleFamily family = ScheduleFamily::Gpu;
  uint32_t vulkanMinorVersion = 1;
  /// Named as in the pack format.
  std::vector<std::string> features;
  /// If not zero, pipelines require full subgroups of this size.
  int64_t subgroupSize = 0;

  int64_t maxStorageBuffers = 4;
  int64_t maxBindingBytes = int64_t{128} << 20;
  int64_t maxInvocations = 128;
  std::array<int64_t, 3> maxWorkgroupSize = {128, 128, 64};
  int64_t maxWorkgroupCount = 65535;
  int64_t maxSharedBytes = 16384;
  int64_t maxPushConstantBytes = 128;
};

/// The named targets, or the default set if there is no name; the most specialised first.
std::vector<Target> findTargets(llvm::ArrayRef<std::string> names);

} // namespace vkmlc
