// Rewrites compute shaders on their way to the driver, and fails pipelines. Their constants and the
// size of their subgroups are only known with the pipeline, so the driver sees none before that.

#include "test/runtime/unkind/Layer.h"
#include "test/runtime/unkind/Rewrites.h"

#include <spirv-tools/optimizer.hpp>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

std::mutex mutex;
/// Each one's address is its handle.
std::map<VkShaderModule, std::unique_ptr<Words>> shaders;

/// Makes plain constants of the specialisation constants, and of the expressions of those.
Module specialize(const Words &words, const VkSpecializationInfo *info) {
  if (Module module(words); !module.declares(OpDecorate, 1, word(spv::Decoration::SpecId)))
    return module;
  std::unordered_map<uint32_t, Words> values;
  for (uint32_t i = 0; info != nullptr && i < info->mapEntryCount; ++i) {
    const auto [id, offset, size] = info->pMapEntries[i];
    values[id].resize((size + 3) / 4);
    std::memcpy(values[id].data(), static_cast<const char *>(info->pData) + offset, size);
  }
  spvtools::Optimizer optimizer(SPV_ENV_UNIVERSAL_1_6);
  optimizer.RegisterPass(spvtools::CreateSetSpecConstantDefaultValuePass(values))
      .RegisterPass(spvtools::CreateFreezeSpecConstantValuePass())
      .RegisterPass(spvtools::CreateFoldSpecConstantOpAndCompositePass());
  Words folded;
  if (!optimizer.Run(words.data(), words.size(), &folded, spvtools::ValidatorOptions(),
                     /*skip_validation=*/true))
    throw Refusal("its constants cannot be folded");
  return Module(folded);
}

/// Gives the size of the stage's subgroups, and keeps its demands from the driver.
uint32_t takeSubgroupSize(VkPipelineShaderStageCreateInfo &stage, const Module &module,
                          const Gpu &gpu) {
  const auto *required = findLink<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
      &stage, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
  const uint32_t size = required != nullptr ? required->requiredSubgroupSize : gpu.maxSubgroupSize;
  if (size < gpu.minSubgroupSize || size > gpu.maxSubgroupSize)
    throw Refusal("the device has no subgroups of " + std::to_string(size));
  if ((stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) != 0 &&
      module.workgroupSize()[0] % size != 0)
    throw Refusal("its workgroup cannot be made of full subgroups of " + std::to_string(size));
  stage.pNext = nullptr;
  stage.flags = 0;
  return size;
}

void rewriteArithmetic(Module &module) {
  for (const Instruction &each : std::exchange(module.code, {})) {
    const Site site{module, each};
    std::optional<Value> result;
    if (hasType(each.op) && site.type().lanes != 0) {
      result = loosenHalves(site, modes());
      result = result ? result : loosenPrecision(site, modes());
      result = result ? result : spoilOpenCases(site, modes());
    }
    module.code.push_back(result ? site.replacement(*result) : each);
  }
}

/// Matrices and dot products come first, so that the other modes apply to what they become.
/// Subgroups come after `lanes`, to be made of the invocations in their true order.
Words rewrite(const Words &words, VkPipelineShaderStageCreateInfo &stage) {
  Module module = specialize(words, std::exchange(stage.pSpecializationInfo, nullptr));
  if (modes().failingCapability && module.declares(OpCapability, 0, *modes().failingCapability))
    return {};
  const std::optional<Gpu> &gpu = modes().gpu;
  const uint32_t subgroupSize = gpu ? takeSubgroupSize(stage, module, *gpu) : 0;
  if (gpu)
    emulateMatrices(module, *gpu, subgroupSize);
  if (modes().mixedDot)
    expandMixedDots(module);
  rewriteArithmetic(module);
  if (gpu && gpu->preservesHalfDenormals)
    withdrawHalfDenormals(module);
  if (modes().bounds)
    checkBounds(module);
  if (modes().lanes)
    reverseInvocations(module);
  if (gpu)
    emulateSubgroups(module, subgroupSize);
  if (modes().garbage)
    spoilSharedMemory(module);
  return module.words();
}

VkResult VKAPI_CALL createShader(VkDevice device, const VkShaderModuleCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkShaderModule *shader) {
  auto words = std::make_unique<Words>(info->pCode, info->pCode + (info->codeSize / 4));
  if (!Module(*words).declares(OpEntryPoint, 0, word(spv::ExecutionModel::GLCompute)))
    return NEXT(device, vkCreateShaderModule)(device, info, allocator, shader);
  *shader = reinterpret_cast<VkShaderModule>(words.get());
  const std::scoped_lock lock(mutex);
  shaders[*shader] = std::move(words);
  return VK_SUCCESS;
}

void VKAPI_CALL destroyShader(VkDevice device, VkShaderModule shader,
                              const VkAllocationCallbacks *allocator) {
  const std::scoped_lock lock(mutex);
  if (shaders.erase(shader) == 0)
    NEXT(device, vkDestroyShaderModule)(device, shader, allocator);
}

const Words &codeOf(VkShaderModule shader) {
  const std::scoped_lock lock(mutex);
  return *shaders.at(shader);
}

VkResult createPipeline(VkDevice device, VkPipelineCache cache, VkComputePipelineCreateInfo info,
                        const VkAllocationCallbacks *allocator, VkPipeline *pipeline) {
  Words words;
  try {
    words = rewrite(codeOf(info.stage.module), info.stage);
  } catch (const Refusal &refusal) {
    std::fprintf(stderr, "unkind: error: a pipeline fails: %s\n", refusal.what());
  }
  if (words.empty())
    return VK_ERROR_UNKNOWN;
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = words.size() * sizeof(uint32_t),
                                      .pCode = words.data()};
  VkResult result = NEXT(device, vkCreateShaderModule)(device, &code, nullptr, &info.stage.module);
  if (result != VK_SUCCESS)
    return result;
  result = NEXT(device, vkCreateComputePipelines)(device, cache, 1, &info, allocator, pipeline);
  NEXT(device, vkDestroyShaderModule)(device, info.stage.module, nullptr);
  return result;
}

VkResult VKAPI_CALL createPipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                    const VkComputePipelineCreateInfo *infos,
                                    const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
  std::fill_n(pipelines, count, VK_NULL_HANDLE);
  VkResult result = VK_SUCCESS;
  for (uint32_t i = 0; i < count && result == VK_SUCCESS; ++i)
    result = createPipeline(device, cache, infos[i], allocator, &pipelines[i]);
  return result;
}

} // namespace

PFN_vkVoidFunction withShaderHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (name == "vkCreateShaderModule")
    return reinterpret_cast<PFN_vkVoidFunction>(createShader);
  if (name == "vkDestroyShaderModule")
    return reinterpret_cast<PFN_vkVoidFunction>(destroyShader);
  if (name == "vkCreateComputePipelines")
    return reinterpret_cast<PFN_vkVoidFunction>(createPipelines);
  return function;
}

} // namespace vkpack::unkind
