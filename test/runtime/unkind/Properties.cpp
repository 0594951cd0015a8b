// Changes what the device says of itself.

#include "test/runtime/unkind/Layer.h"

#include <algorithm>

namespace vkpack::unkind {
namespace {

void setSubgroupSize(auto *properties) {
  if (properties != nullptr && modes().gpu)
    properties->subgroupSize = modes().gpu->maxSubgroupSize;
}

void setSubgroupRange(auto *properties, const VkPhysicalDeviceLimits &limits) {
  if (properties == nullptr || !modes().gpu)
    return;
  properties->minSubgroupSize = modes().gpu->minSubgroupSize;
  properties->maxSubgroupSize = modes().gpu->maxSubgroupSize;
  properties->maxComputeWorkgroupSubgroups =
      limits.maxComputeWorkGroupInvocations / properties->minSubgroupSize;
}

void setFloatControls(auto *controls) {
  if (controls == nullptr)
    return;
  if (modes().gpu)
    controls->shaderDenormPreserveFloat16 = modes().gpu->preservesHalfDenormals;
  if (modes().finite) {
    controls->shaderSignedZeroInfNanPreserveFloat16 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat32 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
  }
}

void setLimits(VkPhysicalDeviceLimits &limits) {
  if (modes().gpu)
    limits.maxComputeSharedMemorySize = modes().gpu->sharedBytes;
}

void VKAPI_CALL getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  next<getProperties>(device, properties);
  setLimits(properties->limits);
}

void VKAPI_CALL getProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all) {
  next<getProperties2>(device, all);
  setLimits(all->properties.limits);
#define FIND(type, tag)                                                                            \
  findLink<VkPhysicalDevice##type##Properties>(                                                    \
      all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag##_PROPERTIES)
  setSubgroupSize(FIND(Subgroup, SUBGROUP));
  setSubgroupSize(FIND(Vulkan11, VULKAN_1_1));
  setSubgroupRange(FIND(SubgroupSizeControl, SUBGROUP_SIZE_CONTROL), all->properties.limits);
  setSubgroupRange(FIND(Vulkan13, VULKAN_1_3), all->properties.limits);
  setFloatControls(FIND(FloatControls, FLOAT_CONTROLS));
  setFloatControls(FIND(Vulkan12, VULKAN_1_2));
#undef FIND
}

VkResult VKAPI_CALL listMatmuls(VkPhysicalDevice /*device*/, uint32_t *count,
                                VkCooperativeMatrixPropertiesKHR *items) {
  const std::vector<Matmul> &all = modes().gpu->matmuls;
  *count = items == nullptr ? all.size() : std::min<size_t>(*count, all.size());
  for (uint32_t i = 0; items != nullptr && i < *count; ++i) {
    const auto [rows, columns, depth, operands, sums] = all[i];
    items[i] = {.sType = items[i].sType,
                .pNext = items[i].pNext,
                .MSize = rows,
                .NSize = columns,
                .KSize = depth,
                .AType = operands,
                .BType = operands,
                .CType = sums,
                .ResultType = sums,
                .scope = VK_SCOPE_SUBGROUP_KHR};
  }
  return *count < all.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

} // namespace

PFN_vkVoidFunction withPropertyHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (name == "vkGetPhysicalDeviceProperties")
    return hook<getProperties>(function);
  if (name.starts_with("vkGetPhysicalDeviceProperties2"))
    return hook<getProperties2>(function);
  if (name == "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR" && modes().gpu)
    return hook<listMatmuls>(function);
  return function;
}

} // namespace vkpack::unkind
