#include "runtime/execution/Pipeline.h"

#include "runtime/execution/VariantChoice.h"
#include "runtime/format/KernelCode.h"
#include "runtime/vulkan/FloatControls.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <string>
#include <thread>

namespace vkpack {
namespace {

/// The rows, columns and depth of a matrix shape, or the size of a subgroup.
constexpr std::array<VkSpecializationMapEntry, 3> kSideConstants = {
    {{.constantID = 0, .offset = 0, .size = 4},
     {.constantID = 1, .offset = 4, .size = 4},
     {.constantID = 2, .offset = 8, .size = 4}}};

std::vector<VkDescriptorType> descriptorTypesOf(const format::Kernel &kernel) {
  std::vector<VkDescriptorType> types;
  for (const format::Parameter *parameter : *kernel.parameters()) {
    if (parameter->reach() == format::Reach::Storage)
      types.push_back(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER);
    else if (parameter->reach() == format::Reach::Uniform)
      types.push_back(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
    else if (parameter->reach() == format::Reach::Image)
      types.push_back(parameter->access() == format::Access::Read
                          ? VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE
                          : VK_DESCRIPTOR_TYPE_STORAGE_IMAGE);
  }
  if (kernel.buffers_constants())
    types.push_back(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER);
  if (kernel.may_fail())
    types.push_back(VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER);
  return types;
}

Owned<VkDescriptorSetLayout> createSetLayout(const Device &device,
                                             const std::vector<VkDescriptorType> &types) {
  const auto descriptorCount = static_cast<uint32_t>(types.size());
  std::vector<VkDescriptorSetLayoutBinding> bindings(descriptorCount);
  for (uint32_t i = 0; i < descriptorCount; ++i)
    bindings[i] = {.binding = i,
                   .descriptorType = types[i],
                   .descriptorCount = 1,
                   .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
  return device.create(device.vk().vkCreateDescriptorSetLayout,
                       device.vk().vkDestroyDescriptorSetLayout,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                        .bindingCount = descriptorCount,
                        .pBindings = bindings.data()},
                       "create a descriptor set layout");
}

Owned<VkPipelineLayout> createLayout(const Device &device, VkDescriptorSetLayout setLayout,
                                     uint64_t pushBytes) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = static_cast<uint32_t>(pushBytes)};
  return device.create(device.vk().vkCreatePipelineLayout, device.vk().vkDestroyPipelineLayout,
                       {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                        .setLayoutCount = 1,
                        .pSetLayouts = &setLayout,
                        .pushConstantRangeCount = pushBytes != 0 ? 1U : 0U,
                        .pPushConstantRanges = &range},
                       "create a pipeline layout");
}

/// Drivers give any code for a kernel that defeats their compiler, and Adreno even VK_INCOMPLETE.
void checkCompiled(VkResult result, const format::Kernel &kernel) {
  if (result == VK_SUCCESS)
    return;
  const std::string action = "compile kernel \"" + kernel.name()->str() + '"';
  try {
    check(result, action.c_str());
  } catch (const Error &error) {
    if (result == VK_ERROR_DEVICE_LOST)
      throw;
    throw CompileError(error.status(), error.what());
  }
  throw CompileError(VKPACK_DEVICE_ERROR,
                     formatted("cannot {}: VkResult {}", action, static_cast<int>(result)));
}

/// Those for fp16's rounding and denormals go only to a variant that asks.
std::vector<FloatMode> floatModesOf(const format::Variant &variant, const PhysicalDevice &device) {
  std::vector<FloatMode> modes = device.floatModes;
  for (const flatbuffers::String *feature : *variant.features())
    if (feature->string_view() == kNearestFp16)
      return modes;
  std::erase_if(modes, [](FloatMode mode) { return mode.kind != FloatMode::KeepSpecials; });
  return modes;
}

Pipeline createPipeline(const Device &device, const format::Variant &variant,
                        const format::Kernel &kernel, VkPipelineCache cache,
                        VkPipelineCreateFlags flags) {
  const DeviceFunctions &vk = device.vk();
  Pipeline pipeline{.descriptorTypes = descriptorTypesOf(kernel)};
  pipeline.setLayout = createSetLayout(device, pipeline.descriptorTypes);
  pipeline.layout = createLayout(device, *pipeline.setLayout, pushConstantBytes(kernel));
  std::vector<uint32_t> spirv =
      format::decodeKernel({kernel.code()->data(), kernel.code()->size()});
  addFloatModes(spirv, floatModesOf(variant, device.physical()));
  const VkShaderModuleCreateInfo codeInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                          .codeSize = spirv.size() * sizeof(uint32_t),
                                          .pCode = spirv.data()};
  VkShaderModule made = VK_NULL_HANDLE;
  checkCompiled(vk.vkCreateShaderModule(device.handle(), &codeInfo, nullptr, &made), kernel);
  const Owned<VkShaderModule> code(device.handle(), made, vk.vkDestroyShaderModule);

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = flags,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = *code,
                .pName = "main"},
      .layout = *pipeline.layout};
  uint32_t subgroupSize = variant.subgroup_size();
  std::array<uint32_t, kSideConstants.size()> sides{};
  const VkSpecializationInfo specialization{.mapEntryCount = kSideConstants.size(),
                                            .pMapEntries = kSideConstants.data(),
                                            .dataSize = sizeof sides,
                                            .pData = sides.data()};
  if (kernel.uses_matrices()) {
    const format::MatrixShape &shape =
        *chooseMatrixShape(variant, device.physical(), kernel.matrix_type());
    sides = {shape.rows(), shape.columns(), shape.depth()};
    subgroupSize = shape.subgroup_size();
    info.stage.pSpecializationInfo = &specialization;
  } else if (const uint32_t own = chooseSubgroupSize(variant, device.physical());
             own != subgroupSize) {
    sides[0] = own;
    subgroupSize = own < subgroupSize ? own : 0; // A workgroup fills only half of a larger one.
    info.stage.pSpecializationInfo = &specialization;
  }
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo requiredSize{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroupSize};
  if (subgroupSize != 0) {
    if (device.physical().canRequireSubgroupSize())
      info.stage.pNext = &requiredSize;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline handle = VK_NULL_HANDLE;
  checkCompiled(vk.vkCreateComputePipelines(device.handle(), cache, 1, &info, nullptr, &handle),
                kernel);
  pipeline.handle = {device.handle(), handle, vk.vkDestroyPipeline};
  return pipeline;
}

} // namespace

std::vector<Pipeline> createPipelines(const Device &device, const format::Variant &variant,
                                      VkPipelineCache cache, VkPipelineCreateFlags flags) {
  const uint32_t count = variant.kernels()->size();
  std::vector<Pipeline> pipelines(count);
  std::atomic<uint32_t> next = 0;
  const auto work = [&] {
    try {
      for (uint32_t i = next++; i < count; i = next++)
        pipelines[i] = createPipeline(device, variant, *variant.kernels()->Get(i), cache, flags);
    } catch (...) {
      next = count; // Stops the other threads.
      throw;
    }
  };

  // With both policies, work is deferred to get() where no thread can be started.
  std::vector<std::future<void>> workers;
  for (uint32_t i = 1; i < std::min(count, std::thread::hardware_concurrency()); ++i)
    workers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void> &worker : workers)
    worker.get();
  return pipelines;
}

std::string loadFirstThatCompiles(const Metadata &pack, std::span<const uint32_t> candidates,
                                  const std::function<void(uint32_t)> &load) {
  std::string failures;
  vkpack_status status = VKPACK_DEVICE_ERROR;
  for (const uint32_t index : candidates) {
    try {
      load(index);
      return failures;
    } catch (const CompileError &error) {
      status = error.status();
      appendItem(
          failures,
          formatted("in variant \"{}\", {}", pack.desc().variants[index]->target, error.what()),
          "; ");
    }
  }
  throw Error(status, failures);
}

} // namespace vkpack
