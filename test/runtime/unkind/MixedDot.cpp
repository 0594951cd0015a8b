// Offers the dot product of two pairs of fp16 into an fp32 sum, which lavapipe lacks.

#include "test/runtime/unkind/MixedDot.h"

#include "test/runtime/unkind/Layer.h"
#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>
#include <utility>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

/// Keeps the features out of a chain while it lives, since the layers below do not know them.
class HiddenFeatures {
public:
  explicit HiddenFeatures(void *head) : before(static_cast<VkBaseOutStructure *>(head)) {
    while (before->pNext != nullptr && before->pNext->sType != MixedDotFeatures::kType)
      before = before->pNext;
    hidden = before->pNext;
    if (hidden != nullptr)
      before->pNext = hidden->pNext;
  }
  ~HiddenFeatures() {
    if (hidden != nullptr)
      before->pNext = hidden;
  }

  [[nodiscard]] MixedDotFeatures *get() const {
    return reinterpret_cast<MixedDotFeatures *>(hidden);
  }

private:
  VkBaseOutStructure *before, *hidden;
};

void VKAPI_CALL getFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *all) {
  const HiddenFeatures hidden(all);
  next<getFeatures>(device, all);
  if (MixedDotFeatures *features = hidden.get())
    *features = {.pNext = features->pNext, .float16AccFloat32 = VK_TRUE};
}

VkResult VKAPI_CALL listExtensions(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                   VkExtensionProperties *items) {
  const uint32_t room = items != nullptr ? *count : UINT32_MAX;
  const VkResult result = next<listExtensions>(device, layer, count, items);
  if (result != VK_SUCCESS || layer != nullptr)
    return result;
  if (*count == room)
    return VK_INCOMPLETE;
  if (items != nullptr)
    items[*count] = kMixedDot;
  ++*count;
  return VK_SUCCESS;
}

VkResult VKAPI_CALL createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDevice *device) {
  std::vector<const char *> names(info->ppEnabledExtensionNames,
                                  info->ppEnabledExtensionNames + info->enabledExtensionCount);
  std::erase(names, std::string_view(kMixedDot.extensionName));
  VkDeviceCreateInfo changed = *info;
  changed.enabledExtensionCount = names.size();
  changed.ppEnabledExtensionNames = names.data();
  const HiddenFeatures hidden(&changed);
  return next<createDevice>(physical, &changed, allocator, device);
}

} // namespace

PFN_vkVoidFunction withMixedDotHooks(std::string_view name, PFN_vkVoidFunction function) {
  if (!modes().mixedDot)
    return function;
  if (name.starts_with("vkGetPhysicalDeviceFeatures2"))
    return hook<getFeatures>(function);
  if (name == "vkEnumerateDeviceExtensionProperties")
    return hook<listExtensions>(function);
  return name == "vkCreateDevice" ? hook<createDevice>(function) : function;
}

void expandMixedDots(Module &module) {
  for (Instruction &each : std::exchange(module.code, {})) {
    if (each.op == OpFDot2MixAcc32VALVE) {
      const Site site{module, each};
      const auto widen = [&](size_t i) { return convert(site.operand(i), 32); };
      const Value products = widen(0) * widen(1);
      each = site.replacement(products[0] + products[1] + site.operand(2));
    }
    module.code.push_back(std::move(each));
  }
  // It implies the other.
  if (module.withdraw(spv::Capability::DotProductFloat16AccFloat32VALVE,
                      "SPV_VALVE_mixed_float_dot_product"))
    module.require(spv::Capability::Float16);
}

} // namespace vkpack::unkind
