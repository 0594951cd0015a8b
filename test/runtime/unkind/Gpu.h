#pragma once

#include <vulkan/vulkan_core.h>

#include <optional>
#include <string_view>
#include <vector>

namespace vkpack::unkind {

/// A cooperative multiply-add of a subgroup, which does not saturate.
struct Matmul {
  uint32_t rows, columns, depth;
  VkComponentTypeKHR operands, sums;

  bool operator==(const Matmul &) const = default;
};

/// What an emulated device has in place of lavapipe's.
struct Gpu {
  uint32_t minSubgroupSize, maxSubgroupSize; ///< The greater is the default.
  uint32_t sharedBytes;
  bool preservesHalfDenormals;
  std::vector<Matmul> matmuls;
};

std::optional<Gpu> findGpu(std::string_view name);

} // namespace vkpack::unkind
