#pragma once

#include "test/runtime/unkind/Modes.h"

#include <vulkan/vulkan_core.h>

#include <string_view>

namespace vkpack::unkind {

/// As they were when the latest instance was made.
const Modes &modes();

/// The next layer's or the driver's function.
PFN_vkVoidFunction nextInDevice(VkDevice device, const char *name);
#define NEXT(device, name) reinterpret_cast<PFN_##name>(nextInDevice(device, #name))

/// The next version of the function that `Hook` stands in for. That of a device's function is the
/// latest device's, so a process must keep to one driver.
template <auto Hook>
decltype(Hook) next = nullptr;

template <auto Hook>
PFN_vkVoidFunction hook(PFN_vkVoidFunction function) {
  if (function == nullptr)
    return nullptr;
  next<Hook> = reinterpret_cast<decltype(Hook)>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(Hook);
}

/// The structure of this type in a chain, or null.
template <typename Structure>
Structure *findLink(void *chain, VkStructureType type) {
  auto *link = static_cast<VkBaseOutStructure *>(chain);
  while (link != nullptr && link->sType != type)
    link = link->pNext;
  return reinterpret_cast<Structure *>(link);
}

/// Each gives what stands in for `function`, which may be that itself.
PFN_vkVoidFunction withShaderHooks(std::string_view name, PFN_vkVoidFunction function);
PFN_vkVoidFunction withPropertyHooks(std::string_view name, PFN_vkVoidFunction function);
PFN_vkVoidFunction withMixedDotHooks(std::string_view name, PFN_vkVoidFunction function);
PFN_vkVoidFunction withCommandHooks(std::string_view name, PFN_vkVoidFunction function);
PFN_vkVoidFunction withMemoryHooks(std::string_view name, PFN_vkVoidFunction function);

} // namespace vkpack::unkind
