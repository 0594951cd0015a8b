// Rewrites compute shaders on their way to the driver, and fails pipelines.

#include "test/runtime/unkind/Layer.h"
#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

std::mutex mutex;
/// A handle that is used again gets a new entry.
std::map<VkShaderModule, bool> isFailing;

std::optional<Value> rewrite(Module &module, const Instruction &instruction) {
  bool hasResult = false, hasType = false;
  spv::HasResultAndType(instruction.op, &hasResult, &hasType);
  const Site site{module, instruction};
  if (!hasType || site.type().lanes == 0)
    return std::nullopt;
  const std::optional<Value> loosened = loosenPrecision(site, modes());
  return loosened ? loosened : spoilOpenCases(site, modes());
}

void rewrite(Module &module) {
  for (const Instruction &each : std::exchange(module.code, {})) {
    const std::optional<Value> result = rewrite(module, each);
    module.code.push_back(
        result ? Instruction{OpCopyObject, {each.operands[0], each.operands[1], result->id}}
               : each);
  }
  if (modes().bounds)
    checkBounds(module);
  if (modes().lanes)
    reverseInvocations(module);
  if (modes().garbage)
    spoilSharedMemory(module);
}

VkResult VKAPI_CALL createShader(VkDevice device, const VkShaderModuleCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkShaderModule *shader) {
  Module module({info->pCode, info->codeSize / sizeof(uint32_t)});
  if (module.declares(OpEntryPoint, 0, word(spv::ExecutionModel::GLCompute)))
    rewrite(module);
  const Words words = module.words();
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = words.data();
  changed.codeSize = words.size() * sizeof(uint32_t);
  const VkResult result = NEXT(device, vkCreateShaderModule)(device, &changed, allocator, shader);
  if (result == VK_SUCCESS && modes().failingCapability) {
    const std::scoped_lock lock(mutex);
    isFailing[*shader] = module.declares(OpCapability, 0, *modes().failingCapability);
  }
  return result;
}

VkResult VKAPI_CALL createPipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                    const VkComputePipelineCreateInfo *infos,
                                    const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
  if (std::any_of(infos, infos + count, [](const VkComputePipelineCreateInfo &info) {
        const std::scoped_lock lock(mutex);
        return isFailing[info.stage.module];
      })) {
    std::fill_n(pipelines, count, VK_NULL_HANDLE);
    return VK_ERROR_UNKNOWN;
  }
  return NEXT(device, vkCreateComputePipelines)(device, cache, count, infos, allocator, pipelines);
}

void VKAPI_CALL hideFloatControls(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *all) {
  next<hideFloatControls>(device, all);
  for (auto *link = static_cast<VkBaseOutStructure *>(all->pNext); link; link = link->pNext) {
    if (!modes().finite ||
        link->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)
      continue;
    auto *controls = reinterpret_cast<VkPhysicalDeviceFloatControlsProperties *>(link);
    controls->shaderSignedZeroInfNanPreserveFloat16 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat32 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
  }
}

} // namespace

PFN_vkVoidFunction withPropertyHooks(std::string_view name, PFN_vkVoidFunction function) {
  return name.starts_with("vkGetPhysicalDeviceProperties2") ? hook<hideFloatControls>(function)
                                                            : function;
}

PFN_vkVoidFunction withShaderHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (name == "vkCreateShaderModule")
    return reinterpret_cast<PFN_vkVoidFunction>(createShader);
  if (name == "vkCreateComputePipelines" && modes().failingCapability)
    return reinterpret_cast<PFN_vkVoidFunction>(createPipelines);
  return function;
}

} // namespace vkpack::unkind
