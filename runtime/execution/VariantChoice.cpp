#include "runtime/execution/VariantChoice.h"

#include "runtime/execution/Plan.h"
#include "runtime/format/KernelCode.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace vkpack {
namespace {

/// The most that a variant asks of the device, whatever the sizes.
struct Demands {
  uint64_t spirvVersion = 0;
  uint64_t descriptors = 0;
  uint64_t addresses = 0;
  uint64_t pushBytes = 0;
  uint64_t weightBlockBytes = 0;
  std::set<format::MatrixType> matrixTypes;
};

Demands demandsOf(const format::Root &pack, const format::Variant &variant) {
  Demands most;
  const auto raise = [](uint64_t &maximum, uint64_t value) { maximum = std::max(maximum, value); };
  for (const format::Kernel *kernel : *variant.kernels()) {
    // The second word of a module, which ends within ten bytes.
    const std::vector<uint32_t> start = format::decodeKernel(
        {kernel->code()->data(), std::min<size_t>(kernel->code()->size(), 10)});
    raise(most.spirvVersion, start.size() > 1 ? start[1] : 0);
    raise(most.descriptors, countParameters(*kernel, format::Reach::Storage));
    raise(most.addresses, countParameters(*kernel, format::Reach::Address));
    raise(most.pushBytes, pushConstantBytes(*kernel));
    if (kernel->uses_matrices())
      most.matrixTypes.insert(kernel->matrix_type());
  }
  for (const uint32_t block : weightBlocksOf(variant))
    raise(most.weightBlockBytes, blockBytes(pack, block));
  for (const LoadStage &stage : loadStagesOf(variant))
    for (const uint32_t block : stage.uploadedBefore)
      raise(most.weightBlockBytes, blockBytes(pack, block));
  return most;
}

/// Why the device cannot run the load plan, or a model that has no symbols, or else nothing. Other
/// models show it at each size.
std::string whyNoPlan(const Metadata &pack, const format::Variant &variant,
                      const PhysicalDevice &device) {
  try {
    for (const LoadStage &stage : loadStagesOf(variant))
      planLoad(pack, variant, stage, device);
    if (pack.desc().symbol_count != 0)
      return {};
    Sizes sizes(pack);
    sizes.bindSymbols({});
    makePlan(variant, sizes, device);
    return {};
  } catch (const Error &error) {
    if (error.status() != VKPACK_UNSUPPORTED_DEVICE)
      throw;
    return error.what();
  }
}

/// Extensions can give all that packs use of Vulkan 1.2 and 1.3, except their versions of SPIR-V.
uint32_t leastApiVersion(const format::Variant &variant, const Demands &demands) {
  const uint32_t forSpirv = demands.spirvVersion <= 0x10300   ? VK_API_VERSION_1_1
                            : demands.spirvVersion <= 0x10500 ? VK_API_VERSION_1_2
                                                              : VK_API_VERSION_1_3;
  return variant.api_version() > VK_API_VERSION_1_3 ? variant.api_version() : forSpirv;
}

FeatureSet featuresOf(const format::Variant &variant, const Demands &demands,
                      const PhysicalDevice &device) {
  FeatureSet features;
  for (const flatbuffers::String *name : *variant.features())
    features.insert(name->str());
  if (demands.addresses != 0)
    features.insert("bufferDeviceAddress");
  if (variant.subgroup_size() != 0 || !demands.matrixTypes.empty())
    features.insert({"subgroupSizeControl", "computeFullSubgroups"});
  if (!demands.matrixTypes.empty())
    features.insert("cooperativeMatrix");
  if (device.hasOneSubgroupSize() && !device.canRequireSubgroupSize())
    features.erase("subgroupSizeControl");
  return features;
}

bool canHaveSubgroups(uint32_t size, const PhysicalDevice &device) {
  return size >= device.minSubgroupSize && size <= device.maxSubgroupSize &&
         (device.canRequireSubgroupSize() || device.hasOneSubgroupSize());
}

std::string featureNeedText(const std::string &name, const PhysicalDevice &device) {
  if (const format::KnownDriver *row = device.faults.against(name))
    return formatted("{} ({})", name, row->fault);
  return findFeature(name) != nullptr ? name : name + " (unknown to this runtime)";
}

const std::vector<MatrixSides> &matricesOf(const PhysicalDevice &device, format::MatrixType type) {
  return type == format::MatrixType::Int8 ? device.int8Matrices : device.matrices;
}

std::string matrixNeedText(const format::Variant &variant, const PhysicalDevice &device,
                           format::MatrixType type) {
  std::string wanted;
  for (const format::MatrixShape *shape : *matrixShapesOf(variant, type))
    appendItem(wanted,
               formatted("{}x{}x{} in subgroups of {}", shape->rows(), shape->columns(),
                         shape->depth(), shape->subgroup_size()),
               " or ");
  std::string offered;
  for (const MatrixSides &sides : matricesOf(device, type))
    appendItem(offered, formatted("{}x{}x{}", sides.rows, sides.columns, sides.depth));
  return formatted("{} cooperative matrices of {} (it has {})",
                   type == format::MatrixType::Int8 ? "int8" : "fp16", wanted,
                   offered.empty() ? "none" : offered);
}

/// Lists what the variant needs and the device lacks. Empty if it can run.
std::string unmetNeeds(const format::Root &pack, const format::Variant &variant,
                       const PhysicalDevice &device) {
  std::string needs;
  const Demands demands = demandsOf(pack, variant);
  if (const uint32_t version = leastApiVersion(variant, demands);
      version > std::min(device.apiVersion, kApiVersion))
    appendItem(needs, formatted("Vulkan {}.{}", VK_API_VERSION_MAJOR(version),
                                VK_API_VERSION_MINOR(version)));
  for (const std::string &name : featuresOf(variant, demands, device))
    if (!device.features.contains(name))
      appendItem(needs, featureNeedText(name, device));

  const uint32_t size = variant.subgroup_size();
  if (size != 0 && chooseSubgroupSize(variant, device) == 0)
    appendItem(needs, formatted("subgroups of {}", size));
  std::set<uint32_t> requiredSizes = {size};
  for (const format::MatrixType type : demands.matrixTypes) {
    if (const format::MatrixShape *shape = chooseMatrixShape(variant, device, type))
      requiredSizes.insert(shape->subgroup_size());
    else
      appendItem(needs, matrixNeedText(variant, device, type));
  }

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
  for (const uint32_t required : requiredSizes)
    if (required != 0 && device.canRequireSubgroupSize() && canHaveSubgroups(required, device))
      checkLimit("maxComputeWorkgroupSubgroups", invocations / required, device.maxSubgroupCount);
  return needs;
}

bool isTunedFor(const format::Variant &variant, const PhysicalDevice &device) {
  const format::DeviceKind kind =
      device.kind == VKPACK_DEVICE_CPU ? format::DeviceKind::Cpu : format::DeviceKind::Gpu;
  return (variant.tuned_for() == format::DeviceKind::Any || variant.tuned_for() == kind) &&
         (variant.vendor_id() == 0 || variant.vendor_id() == device.vendorId);
}

bool hasDesktopSchedules(const format::Variant &variant) {
  const std::string_view name = variant.target()->string_view();
  const uint32_t vendor = variant.vendor_id();
  return name == "desktop" || name.starts_with("desktop-") || vendor == format::kAmd ||
         vendor == format::kIntel || vendor == format::kNvidia;
}

bool hasMatrixAttention(const format::Variant &variant) {
  for (const format::Kernel *kernel : *variant.kernels())
    if (kernel->uses_matrices() && kernel->name()->string_view().starts_with("attention"))
      return true;
  return false;
}

bool isUnsuited(const format::Variant &variant, const format::DriverFaults &faults) {
  using format::Kernels;
  return (faults.avoid(Kernels::CpuSchedules) && variant.tuned_for() == format::DeviceKind::Cpu) ||
         (faults.avoid(Kernels::DesktopSchedules) && hasDesktopSchedules(variant)) ||
         (faults.avoid(Kernels::MatrixAttention) && hasMatrixAttention(variant));
}

} // namespace

FeatureSet neededFeatures(const format::Root &pack, const format::Variant &variant,
                          const PhysicalDevice &device) {
  return featuresOf(variant, demandsOf(pack, variant), device);
}

const format::MatrixShape *chooseMatrixShape(const format::Variant &variant,
                                             const PhysicalDevice &device,
                                             format::MatrixType type) {
  const auto *shapes = matrixShapesOf(variant, type);
  for (uint32_t i = 0; i < countOf(shapes); ++i) {
    const format::MatrixShape *shape = shapes->Get(i);
    const MatrixSides sides{
        .rows = shape->rows(), .columns = shape->columns(), .depth = shape->depth()};
    if (std::ranges::count(matricesOf(device, type), sides) != 0 &&
        canHaveSubgroups(shape->subgroup_size(), device))
      return shape;
  }
  return nullptr;
}

uint32_t chooseSubgroupSize(const format::Variant &variant, const PhysicalDevice &device) {
  const uint32_t wanted = variant.subgroup_size(), own = device.minSubgroupSize;
  if (canHaveSubgroups(wanted, device))
    return wanted;
  const bool adapts = variant.adapts_to_subgroups() && device.kind == VKPACK_DEVICE_CPU &&
                      device.hasOneSubgroupSize();
  return adapts && (own == wanted / 2 || own == wanted * 2) ? own : 0;
}

std::vector<uint32_t> rankVariants(const Metadata &pack, const PhysicalDevice &device,
                                   std::string_view target) {
  std::vector<uint32_t> tuned, untuned, unsuited;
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
    else if (isUnsuited(variant, device.faults))
      unsuited.push_back(i);
    else
      (isTunedFor(variant, device) ? tuned : untuned).push_back(i);
  }
  tuned.insert(tuned.end(), untuned.begin(), untuned.end());
  if (!tuned.empty())
    return tuned;
  // The user has named it, or has built the pack with nothing else for this device.
  if (!unsuited.empty())
    return unsuited;
  if (refusals.empty())
    fail(VKPACK_INVALID_ARGUMENT, "the pack has no variant \"{}\"; it has {}", target, targets);
  fail(VKPACK_UNSUPPORTED_DEVICE, "\"{}\" cannot run the pack: {}", device.name, refusals);
}

} // namespace vkpack
