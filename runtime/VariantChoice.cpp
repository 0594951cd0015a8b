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
  bool usesMatrices = false;
};

Demands demandsOf(const format::Root &pack, const format::Variant &variant) {
  Demands most;
  const auto raise = [](uint64_t &maximum, uint64_t value) { maximum = std::max(maximum, value); };
  for (const format::Kernel *kernel : *variant.kernels()) {
    raise(most.descriptors, countParameters(*kernel, format::Reach::Storage));
    raise(most.addresses, countParameters(*kernel, format::Reach::Address));
    raise(most.pushBytes, pushConstantBytes(*kernel));
    most.usesMatrices = most.usesMatrices || kernel->uses_matrices();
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

FeatureSet featuresOf(const format::Variant &variant, const Demands &demands) {
  FeatureSet features;
  for (const flatbuffers::String *name : *variant.features())
    features.insert(name->str());
  if (demands.addresses != 0)
    features.insert("bufferDeviceAddress");
  if (variant.subgroup_size() != 0 || demands.usesMatrices)
    features.insert({"subgroupSizeControl", "computeFullSubgroups"});
  if (demands.usesMatrices)
    features.insert("cooperativeMatrix");
  return features;
}

bool canRequireSubgroups(uint32_t size, const PhysicalDevice &device) {
  return size >= device.minRequiredSubgroupSize && size <= device.maxRequiredSubgroupSize;
}

std::string matrixNeedText(const format::Variant &variant, const PhysicalDevice &device) {
  std::string wanted;
  for (const format::MatrixShape *shape : *variant.matrix_shapes())
    appendItem(wanted,
               formatted("{}x{}x{} in subgroups of {}", shape->rows(), shape->columns(),
                         shape->depth(), shape->subgroup_size()),
               " or ");
  std::string offered;
  for (const MatrixSides &sides : device.matrices)
    appendItem(offered, formatted("{}x{}x{}", sides.rows, sides.columns, sides.depth));
  return formatted("float16 matrices of {} (it has {})", wanted,
                   offered.empty() ? "none" : offered);
}

/// Lists what the variant needs and the device lacks. Empty if it can run.
std::string unmetNeeds(const format::Root &pack, const format::Variant &variant,
                       const PhysicalDevice &device) {
  std::string needs;
  if (variant.api_version() > std::min(device.apiVersion, kApiVersion))
    appendItem(needs, formatted("Vulkan {}.{}", VK_API_VERSION_MAJOR(variant.api_version()),
                                VK_API_VERSION_MINOR(variant.api_version())));

  const Demands demands = demandsOf(pack, variant);
  for (const std::string &name : featuresOf(variant, demands))
    if (!device.features.contains(name))
      appendItem(needs, isKnownFeature(name) ? name : name + " (unknown to this runtime)");

  const uint32_t size = variant.subgroup_size();
  if (size != 0 && !canRequireSubgroups(size, device))
    appendItem(needs, formatted("subgroups of {}", size));
  const format::MatrixShape *shape = chooseMatrixShape(variant, device);
  if (demands.usesMatrices && shape == nullptr)
    appendItem(needs, matrixNeedText(variant, device));

  const auto checkLimit = [&](const char *name, uint64_t demand, uint64_t limit) {
    if (demand > limit)
      appendItem(needs, formatted("a {} of {} (it has {})", name, demand, limit));
  };
  const VkPhysicalDeviceLimits &limits = device.limits;
  checkLimit("maxPerStageDescriptorStorageBuffers", demands.descriptors,
             limits.maxPerStageDescriptorStorageBuffers);
  checkLimit("maxPushConstantsSize", demands.pushBytes, limits.maxPushConstantsSize);
  checkLimit("maxMemoryAllocationSize", demands.weightBlockBytes, device.maxBufferBytes);
  const uint32_t invocations = variant.invocation_count();
  checkLimit("maxComputeWorkGroupInvocations", invocations, limits.maxComputeWorkGroupInvocations);
  checkLimit("maxComputeWorkGroupSize[0]", invocations, limits.maxComputeWorkGroupSize[0]);
  checkLimit("maxComputeSharedMemorySize", variant.shared_bytes(),
             limits.maxComputeSharedMemorySize);
  for (const uint32_t required : {size, shape != nullptr ? shape->subgroup_size() : 0})
    if (required != 0 && canRequireSubgroups(required, device))
      checkLimit("maxComputeWorkgroupSubgroups", invocations / required, device.maxSubgroupCount);
  return needs;
}

bool isTunedFor(const format::Variant &variant, const PhysicalDevice &device) {
  const format::DeviceKind kind =
      device.kind == VKPACK_DEVICE_CPU ? format::DeviceKind::Cpu : format::DeviceKind::Gpu;
  return (variant.tuned_for() == format::DeviceKind::Any || variant.tuned_for() == kind) &&
         (variant.vendor_id() == 0 || variant.vendor_id() == device.vendorId);
}

} // namespace

FeatureSet neededFeatures(const format::Root &pack, const format::Variant &variant) {
  return featuresOf(variant, demandsOf(pack, variant));
}

const format::MatrixShape *chooseMatrixShape(const format::Variant &variant,
                                             const PhysicalDevice &device) {
  for (uint32_t i = 0; i < countOf(variant.matrix_shapes()); ++i) {
    const format::MatrixShape *shape = variant.matrix_shapes()->Get(i);
    const MatrixSides sides{
        .rows = shape->rows(), .columns = shape->columns(), .depth = shape->depth()};
    if (std::ranges::count(device.matrices, sides) != 0 &&
        canRequireSubgroups(shape->subgroup_size(), device))
      return shape;
  }
  return nullptr;
}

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
      appendItem(refusals, formatted("variant \"{}\" needs {}", name, needs), "; ");
    else if (const std::string reason = whyNoPlan(pack, variant, device); !reason.empty())
      appendItem(refusals, formatted("in variant \"{}\", {}", name, reason), "; ");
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
