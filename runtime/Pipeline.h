#pragma once

#include "runtime/Device.h"
#include "runtime/format/pack_generated.h"

#include <vector>

namespace vkpack {

/// A kernel compiled by the driver, with the layout of its parameters.
struct Pipeline {
  std::vector<VkDescriptorType> descriptorTypes; ///< By binding.
  Owned<VkDescriptorSetLayout> setLayout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

/// One for each of the variant's kernels, made on all cores. The device must support it.
std::vector<Pipeline> createPipelines(const Device &device, const format::Variant &variant,
                                      VkPipelineCache cache, VkPipelineCreateFlags flags = 0);

} // namespace vkpack
