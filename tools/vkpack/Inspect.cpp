#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"
#include "tools/vkpack/Json.h"

namespace vkpack::tool {
namespace {

std::span<const char *const> featuresOf(const vkpack_variant_desc &variant) {
  return {variant.features, variant.feature_count};
}

Json toJson(TensorDescs tensors) {
  Json list = Json::array();
  for (const vkpack_tensor_desc *tensor : tensors)
    list.push_back({{"name", tensor->name},
                    {"type", vkpack_type_name(tensor->type)},
                    {"shape", std::span(tensor->shape, tensor->rank)}});
  return list;
}

void printAsJson(const vkpack_pack_desc &pack) {
  Json variants = Json::array();
  for (const vkpack_variant_desc *variant : std::span(pack.variants, pack.variant_count))
    variants.push_back({{"target", variant->target},
                        {"vulkan", vulkanVersionText(variant->api_version)},
                        {"features", featuresOf(*variant)},
                        {"subgroup_size", variant->subgroup_size},
                        {"kernels", variant->kernel_count},
                        {"dispatches", variant->dispatch_count},
                        {"arena_bytes", variant->arena_bytes}});
  printJson({{"producer", pack.producer},
             {"inputs", toJson(inputsOf(pack))},
             {"outputs", toJson(outputsOf(pack))},
             {"weight_bytes", pack.weight_bytes},
             {"variants", variants}});
}

void printAsText(const vkpack_pack_desc &pack) {
  printLine("producer  {}", pack.producer);
  for (const vkpack_tensor_desc *input : inputsOf(pack))
    printLine("input     {}: {}", input->name, typeText(*input));
  for (const vkpack_tensor_desc *output : outputsOf(pack))
    printLine("output    {}: {}", output->name, typeText(*output));
  printLine("weights   {}", bytesText(pack.weight_bytes));
  for (const vkpack_variant_desc *variant : std::span(pack.variants, pack.variant_count)) {
    printLine("variant   {}: {} kernels, {} dispatches, an arena of {}", variant->target,
              variant->kernel_count, variant->dispatch_count, bytesText(variant->arena_bytes));
    std::vector<std::string> needs = {"Vulkan " + vulkanVersionText(variant->api_version)};
    if (variant->subgroup_size != 0)
      needs.push_back(std::format("subgroups of {}", variant->subgroup_size));
    needs.insert(needs.end(), variant->features, variant->features + variant->feature_count);
    printLine("          needs {}", commaList(needs, std::identity()));
  }
}

} // namespace

void inspect(const Options &options) {
  const Owned<vkpack_pack> pack = openPack(options.pack);
  if (options.json)
    printAsJson(*vkpack_pack_describe(pack.get()));
  else
    printAsText(*vkpack_pack_describe(pack.get()));
}

} // namespace vkpack::tool
