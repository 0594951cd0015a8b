#include "runtime/VariantChoice.h"

#include "runtime/Error.h"
#include "runtime/Metadata.h"

#include <algorithm>
#include <array>
#include <optional>

namespace vkpack {
namespace {

/// The most that any dispatch of a variant asks of the device.
struct Demands {
  uint64_t descriptors = 0;
  uint64_t addresses = 0;
  uint64_t descriptorBytes = 0;
  std::array<uint64_t, 3> grid{};
};

Demands demandsOf(const format::Variant &variant) {
  Demands most;
  const auto raise = [](uint64_t &maximum, uint64_t value) { maximum = std::max(maximum, value); };
  for (const format::Kernel *kernel : *variant.kernels()) {
    raise(most.descriptors, countParameters(*kernel, format::Reach::Descriptor));
    raise(most.addresses, countParameters(*kernel, format::Reach::Address));
  }
  for (const format::Dispatch *dispatch : *variant.dispatches()) {
    raise(most.grid[0], dispatch->grid()->x());
    raise(most.grid[1], dispatch->grid()->y());
    raise(most.grid[2], dispatch->grid()->z());
    const auto &parameters = *variant.kernels()->Get(dispatch->kernel())->parameters();
    for (uint32_t i = 0; i < parameters.size(); ++i)
      if (parameters[i]->reach() == format::Reach::Descriptor)
        raise(most.descriptorBytes, dispatch->bindings()->Get(i)->byte_count());
  }
  return most;
}

/// The features that the variant names, and those that the runtime itself uses to run it.
FeatureSet featuresOf(const format::Variant &variant, const Demands &demands) {
  FeatureSet features;
  for (const flatbuffers::String *name : *variant.features())
    features.insert(name->str());
  if (demands.addresses != 0)
    features.insert("bufferDeviceAddress");
  if (variant.subgroup_size() != 0)
    features.insert({"subgroupSizeControl", "computeFullSubgroups"});
  return features;
}

/// Lists what the variant needs and the device lacks. Empty if it can run.
std::string unmetNeeds(const format::Variant &variant, const PhysicalDevice &device) {
  std::string needs;
  if (variant.api_version() > std::min(device.apiVersion, kApiVersion))
    appendItem(needs, std::format("Vulkan {}.{}", VK_API_VERSION_MAJOR(variant.api_version()),
                                  VK_API_VERSION_MINOR(variant.api_version())));

  const Demands demands = demandsOf(variant);
  for (const std::string &name : featuresOf(variant, demands))
    if (!device.features.contains(name))
      appendItem(needs, isKnownFeature(name) ? name : name + " (unknown to this runtime)");

  const uint32_t size = variant.subgroup_size();
  if (size != 0 && (size < device.minRequiredSubgroupSize || size > device.maxRequiredSubgroupSize))
    appendItem(needs, std::format("subgroups of {}", size));

  const auto checkLimit = [&](const char *name, uint64_t demand, uint64_t limit) {
    if (demand > limit)
      appendItem(needs, std::format("a {} of {} (it has {})", name, demand, limit));
  };
  const VkPhysicalDeviceLimits &limits = device.limits;
  checkLimit("maxPerStageDescriptorStorageBuffers", demands.descriptors,
             limits.maxPerStageDescriptorStorageBuffers);
  checkLimit("maxPushConstantsSize", demands.addresses * sizeof(VkDeviceAddress),
             limits.maxPushConstantsSize);
  checkLimit("maxStorageBufferRange", demands.descriptorBytes, limits.maxStorageBufferRange);
  checkLimit("maxMemoryAllocationSize", variant.arena_bytes(), device.maxBufferBytes);
  for (size_t axis = 0; axis < demands.grid.size(); ++axis)
    checkLimit("maxComputeWorkGroupCount", demands.grid[axis],
               limits.maxComputeWorkGroupCount[axis]);
  return needs;
}

bool isTunedFor(const format::Variant &variant, const PhysicalDevice &device) {
  return variant.tuned_for() == format::DeviceKind::Any ||
         (variant.tuned_for() == format::DeviceKind::Cpu && device.kind == VKPACK_DEVICE_CPU);
}

} // namespace

uint32_t chooseVariant(const format::Root &pack, const PhysicalDevice &device,
                       std::string_view target) {
  std::optional<uint32_t> untuned;
  std::string targets;
  std::string refusals;
  for (uint32_t i = 0; i < pack.variants()->size(); ++i) {
    const format::Variant &variant = *pack.variants()->Get(i);
    const std::string_view name = variant.target()->string_view();
    appendItem(targets, name);
    if (!target.empty() && name != target)
      continue;
    if (const std::string needs = unmetNeeds(variant, device); !needs.empty())
      appendItem(refusals, std::format("variant \"{}\" needs {}", name, needs), "; ");
    else if (isTunedFor(variant, device))
      return i;
    else if (!untuned)
      untuned = i;
  }
  if (untuned)
    return *untuned;
  if (refusals.empty())
    fail(VKPACK_INVALID_ARGUMENT, "the pack has no variant \"{}\"; it has {}", target, targets);
  fail(VKPACK_UNSUPPORTED_DEVICE, "\"{}\" cannot run the pack: {}", device.name, refusals);
}

} // namespace vkpack
