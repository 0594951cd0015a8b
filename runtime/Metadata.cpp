#include "runtime/Metadata.h"

#include "runtime/Error.h"
#include "runtime/Tensor.h"
#include "runtime/format/FileHeader.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace vkpack {
namespace {

using Allocator = std::pmr::polymorphic_allocator<>;

/// Far above any device's memory, and low enough that sums of sizes cannot overflow.
constexpr uint64_t kMaxBytes = std::min<uint64_t>(uint64_t{1} << 40, SIZE_MAX / 2);
constexpr uint32_t kSpirvMagic = 0x07230203;
constexpr uint32_t kSpirvHeaderWords = 5;

/// The array of `convert(item)` for each item.
template <typename Items, typename Convert>
auto *mapArray(Allocator memory, const Items &items, Convert convert) {
  auto *array = memory.allocate_object<decltype(convert(items.Get(0)))>(items.size());
  std::transform(items.begin(), items.end(), array, convert);
  return array;
}

const char *textOf(const flatbuffers::String *string) { return string->c_str(); }

const vkpack_tensor_desc *describe(Allocator memory, const format::Tensor &tensor) {
  const char *name = tensor.name()->c_str();
  const auto type = static_cast<vkpack_type>(tensor.type());
  uint64_t byteCount = factsOf(type).byteCount;
  if (byteCount == 0)
    fail(VKPACK_BAD_PACK, "tensor \"{}\" has the unknown element type {}", name, type);

  // The verifier checks a vector's alignment to 4 bytes only, so the sizes are copied out.
  const std::span shape(memory.allocate_object<int64_t>(tensor.shape()->size()),
                        tensor.shape()->size());
  std::memcpy(shape.data(), tensor.shape()->Data(), shape.size_bytes());
  if (std::ranges::count(shape, 0) != 0)
    byteCount = 0;
  for (const int64_t size : shape) {
    if (size < 0 || (size != 0 && byteCount > kMaxBytes / static_cast<uint64_t>(size)))
      fail(VKPACK_BAD_PACK, "tensor \"{}\" is too large: {}", name, tensorTypeText(type, shape));
    byteCount *= static_cast<uint64_t>(size);
  }
  return memory.new_object<vkpack_tensor_desc>(
      vkpack_tensor_desc{.name = name,
                         .type = type,
                         .rank = shape.size(),
                         .shape = shape.data(),
                         .byte_count = static_cast<size_t>(byteCount)});
}

const vkpack_variant_desc *describe(Allocator memory, const format::Variant &variant) {
  const auto describeDispatch = [&](const format::Dispatch *dispatch) {
    return memory.new_object<vkpack_dispatch_desc>(vkpack_dispatch_desc{
        .kernel = variant.kernels()->Get(dispatch->kernel())->name()->c_str(),
        .grid = {dispatch->grid()->x(), dispatch->grid()->y(), dispatch->grid()->z()},
        .flops = dispatch->flops(),
        .node_count = dispatch->nodes()->size(),
        .nodes = mapArray(memory, *dispatch->nodes(), textOf)});
  };
  return memory.new_object<vkpack_variant_desc>(
      vkpack_variant_desc{.target = variant.target()->c_str(),
                          .api_version = variant.api_version(),
                          .subgroup_size = variant.subgroup_size(),
                          .feature_count = variant.features()->size(),
                          .features = mapArray(memory, *variant.features(), textOf),
                          .arena_bytes = variant.arena_bytes(),
                          .kernel_count = variant.kernels()->size(),
                          .dispatch_count = variant.dispatches()->size(),
                          .dispatches = mapArray(memory, *variant.dispatches(), describeDispatch)});
}

void checkKernel(const format::Kernel &kernel) {
  const char *name = kernel.name()->c_str();
  if (kernel.spirv()->size() < kSpirvHeaderWords || kernel.spirv()->Get(0) != kSpirvMagic)
    fail(VKPACK_BAD_PACK, "kernel \"{}\" is not SPIR-V", name);
  for (const format::Parameter *parameter : *kernel.parameters())
    if (parameter->access() > format::Access::MAX || parameter->reach() > format::Reach::MAX)
      fail(VKPACK_BAD_PACK, "kernel \"{}\" has a parameter of an unknown kind", name);
}

/// The size of what the binding is a window on.
uint64_t extentOf(const format::Binding &binding, const format::Variant &variant,
                  const vkpack_pack_desc &pack) {
  const auto tensorBytes = [&](const char *role, const vkpack_tensor_desc *const *all,
                               size_t count) {
    if (binding.index() >= count)
      fail(VKPACK_BAD_PACK, "it binds {} {}, but there are {}", role, binding.index(), count);
    return storedBytes(*all[binding.index()]);
  };
  switch (binding.space()) {
  case format::Space::Weights:
    return pack.weight_bytes;
  case format::Space::Arena:
    return variant.arena_bytes();
  case format::Space::Input:
    return tensorBytes("input", pack.inputs, pack.input_count);
  case format::Space::Output:
    return tensorBytes("output", pack.outputs, pack.output_count);
  }
  fail(VKPACK_BAD_PACK, "it binds the unknown space {}", static_cast<int>(binding.space()));
}

void checkDispatch(const format::Dispatch &dispatch, const format::Variant &variant,
                   const vkpack_pack_desc &pack) {
  if (dispatch.kernel() >= variant.kernels()->size())
    fail(VKPACK_BAD_PACK, "it runs kernel {}, but there are {}", dispatch.kernel(),
         variant.kernels()->size());
  const auto &parameters = *variant.kernels()->Get(dispatch.kernel())->parameters();
  if (dispatch.bindings()->size() != parameters.size())
    fail(VKPACK_BAD_PACK, "it has {} bindings for {} parameters", dispatch.bindings()->size(),
         parameters.size());

  for (uint32_t i = 0; i < parameters.size(); ++i) {
    const format::Binding &binding = *dispatch.bindings()->Get(i);
    const uint64_t extent = extentOf(binding, variant, pack);
    const uint64_t offset = binding.byte_offset();
    const uint64_t count = binding.byte_count();
    const char *space = format::EnumNameSpace(binding.space());
    if (count == 0)
      fail(VKPACK_BAD_PACK, "binding {} is empty", i);
    if (offset % format::kBindingAlignment != 0)
      fail(VKPACK_BAD_PACK, "binding {} has the offset {}, not a multiple of {}", i, offset,
           format::kBindingAlignment);
    if (offset > extent || count > extent - offset)
      fail(VKPACK_BAD_PACK, "binding {} takes {} bytes at {}, outside the {} bytes of its {}", i,
           count, offset, extent, space);
    // Sessions share the weights, and inputs keep their values from run to run.
    if (parameters[i]->access() == format::Access::Write &&
        (binding.space() == format::Space::Weights || binding.space() == format::Space::Input))
      fail(VKPACK_BAD_PACK, "binding {} writes to the read-only {}", i, space);
  }
}

void checkVariant(const format::Variant &variant, const vkpack_pack_desc &pack) {
  const char *target = variant.target()->c_str();
  if (variant.arena_bytes() > kMaxBytes)
    fail(VKPACK_BAD_PACK, "variant \"{}\" has too large an arena: {} bytes", target,
         variant.arena_bytes());
  if (variant.subgroup_size() != 0 && !std::has_single_bit(variant.subgroup_size()))
    fail(VKPACK_BAD_PACK, "variant \"{}\" has the subgroup size {}, not a power of two", target,
         variant.subgroup_size());
  for (const format::Kernel *kernel : *variant.kernels())
    checkKernel(*kernel);
  for (uint32_t i = 0; i < variant.dispatches()->size(); ++i) {
    try {
      checkDispatch(*variant.dispatches()->Get(i), variant, pack);
    } catch (const Error &error) {
      fail(error.status(), "variant \"{}\", dispatch {}: {}", target, i, error.what());
    }
  }
}

} // namespace

Metadata::Metadata(std::span<const std::byte> bytes, uint64_t weightBytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail(VKPACK_BAD_PACK, "the pack's metadata is too large: {} bytes", bytes.size());
  auto *copy = static_cast<uint8_t *>(memory.allocate(bytes.size()));
  std::memcpy(copy, bytes.data(), bytes.size());
  flatbuffers::Verifier::Options options;
  options.max_tables = static_cast<uint32_t>(bytes.size()); // The default would refuse long plans.
  flatbuffers::Verifier verifier(copy, bytes.size(), options);
  if (!format::VerifyRootBuffer(verifier))
    fail(VKPACK_BAD_PACK, "the pack's metadata is malformed");
  pack = format::GetRoot(copy);
  if (pack->variants()->empty())
    fail(VKPACK_BAD_PACK, "the pack has no variant");

  const auto describeItem = [&](const auto *item) { return describe(&memory, *item); };
  packDesc = {.producer = pack->producer()->c_str(),
              .input_count = pack->inputs()->size(),
              .inputs = mapArray(&memory, *pack->inputs(), describeItem),
              .output_count = pack->outputs()->size(),
              .outputs = mapArray(&memory, *pack->outputs(), describeItem),
              .variant_count = pack->variants()->size(),
              .weight_bytes = weightBytes};
  for (const format::Variant *variant : *pack->variants())
    checkVariant(*variant, packDesc);
  packDesc.variants = mapArray(&memory, *pack->variants(), describeItem);
}

uint32_t countParameters(const format::Kernel &kernel, format::Reach reach) {
  return static_cast<uint32_t>(
      std::count_if(kernel.parameters()->begin(), kernel.parameters()->end(),
                    [&](const format::Parameter *each) { return each->reach() == reach; }));
}

} // namespace vkpack
