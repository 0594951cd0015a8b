#include "runtime/VariantChoice.h"

#include "runtime/Error.h"
#include "runtime/Plan.h"
#include "runtime/Tensor.h"

#include <algorithm>
#include <optional>

namespace vkpack {
namespace {

/// The most that a variant asks of the device, whatever the sizes.
struct Demands {
  uint64_t descriptors = 0;
  uint64_t addresses = 0;
  uint64_t pushBytes = 0;
  uint64_t weightBlockBytes = 0;
};

Demands demandsOf(const format::Root &pack, const format::Variant &variant) {
  Demands most;
  const auto raise = [](uint64_t &maximum, uint64_t value) { maximum = std::max(maximum, value); };
  for (const format::Kernel *kernel : *variant.kernels()) {
    raise(most.descriptors, countParameters(*kernel, format::Reach::Descriptor));
    raise(most.addresses, countParameters(*kernel, format::Reach::Address));
    raise(most.pushBytes, pushConstantBytes(*kernel));
  }
  for (const uint32_t block : weightBlocksOf(variant))
    raise(most.weightBlockBytes, bufferBytes(pack.weight_blocks()->Get(block)->byte_count()));
  return most;
}

/// Why the device cannot run a model that has no symbols, or nothing. Others show it at each size.
std::string whyNoPlan(const Metadata &pack, const format::Variant &variant,
                      const PhysicalDevice &device) {
  if (pack.desc().symbol_count != 0)
    return {};
  Sizes sizes(pack);
  sizes.bindSymbols({});
  try {
    makePlan(variant, sizes, device);
    return {};
  } catch (const Error &error) {
    if (error.status() != VKPACK_UNSUPPORTED_DEVICE)
      throw;
    return error.what();
  }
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
std::string unmetNeeds(const format::Root &pack, const format::Variant &variant,
                       const PhysicalDevice &device) {
  std::string needs;
  if (variant.api_version() > std::min(device.apiVersion, kApiVersion))
    appendItem(needs, std::format("Vulkan {}.{}", VK_API_VERSION_MAJOR(variant.api_version()),
                                  VK_API_VERSION_MINOR(variant.api_version())));

  const Demands demands = demandsOf(pack, variant);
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
  checkLimit("maxPushConstantsSize", demands.pushBytes, limits.maxPushConstantsSize);
  checkLimit("maxMemoryAllocationSize", demands.weightBlockBytes, device.maxBufferBytes);
  return needs;
}

bool isTunedFor(const format::Variant &variant, const PhysicalDevice &device) {
  return variant.tuned_for() == format::DeviceKind::Any ||
         (variant.tuned_for() == format::DeviceKind::Cpu && device.kind == VKPACK_DEVICE_CPU);
}

} // namespace

uint32_t chooseVariant(const Metadata &pack, const PhysicalDevice &device,
                       std::string_view target) {
  std::optional<uint32_t> untuned;
  std::string targets;
  std::string refusals;
  for (uint32_t i = 0; i < pack.root().variants()->size(); ++i) {
    const format::Variant &variant = *pack.root().variants()->Get(i);
    const std::string_view name = variant.target()->string_view();
    appendItem(targets, name);
    if (!target.empty() && name != target)
      continue;
    if (const std::string needs = unmetNeeds(pack.root(), variant, device); !needs.empty())
      appendItem(refusals, std::format("variant \"{}\" needs {}", name, needs), "; ");
    else if (const std::string reason = whyNoPlan(pack, variant, device); !reason.empty())
      appendItem(refusals, std::format("in variant \"{}\", {}", name, reason), "; ");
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
