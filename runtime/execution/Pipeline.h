#pragma once

#include "runtime/pack/Metadata.h"
#include "runtime/support/Error.h"
#include "runtime/vulkan/Device.h"

#include <functional>
#include <vector>

namespace vkpack {

/// A kernel compiled by the driver, with the layout of its parameters.
struct Pipeline {
  std::vector<VkDescriptorType> descriptorTypes; ///< By binding.
  Owned<VkDescriptorSetLayout> setLayout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

/// The driver failed to compile a kernel, and the device is still of use.
class CompileError : public Error {
public:
  using Error::Error;
};

/// One for each of the variant's kernels, made on all cores. The device must support it.
std::vector<Pipeline> createPipelines(const Device &device, const format::Variant &variant,
                                      VkPipelineCache cache, VkPipelineCreateFlags flags = 0);

/// Calls `load` with each of the pack's variants in `candidates`, until it throws no CompileError.
/// Returns the failures of those before. If all fail, the error lists them.
std::string loadFirstThatCompiles(const Metadata &pack, std::span<const uint32_t> candidates,
                                  const std::function<void(uint32_t)> &load);

} // namespace vkpack
