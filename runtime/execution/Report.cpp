#include "runtime/execution/Report.h"

#include "runtime/execution/Pipeline.h"
#include "runtime/execution/VariantChoice.h"
#include "runtime/support/Error.h"

#include <cstring>

namespace vkpack {
namespace {

using Allocator = std::pmr::polymorphic_allocator<>;

const char *keep(Allocator memory, const char *text) {
  const size_t size = std::strlen(text) + 1;
  return static_cast<const char *>(std::memcpy(memory.allocate_object<char>(size), text, size));
}

double valueOf(const VkPipelineExecutableStatisticKHR &statistic) {
  switch (statistic.format) {
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
    return statistic.value.b32;
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR:
    return static_cast<double>(statistic.value.i64);
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR:
    return static_cast<double>(statistic.value.u64);
  default:
    return statistic.value.f64;
  }
}

std::vector<VkPipelineExecutablePropertiesKHR> executablesOf(const Device &device,
                                                             VkPipeline pipeline) {
  const VkPipelineInfoKHR info{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  return enumerate<VkPipelineExecutablePropertiesKHR>(
      [&](auto *count, auto items) {
        check(
            device.vk().vkGetPipelineExecutablePropertiesKHR(device.handle(), &info, count, items),
            "list a pipeline's executables");
      },
      {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR});
}

void addFigures(Allocator memory, const Device &device, VkPipeline pipeline, uint32_t executable,
                vkpack_kernel_desc &kernel) {
  const VkPipelineExecutableInfoKHR info{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                         .pipeline = pipeline,
                                         .executableIndex = executable};
  const auto statistics = enumerate<VkPipelineExecutableStatisticKHR>(
      [&](auto *count, auto items) {
        check(
            device.vk().vkGetPipelineExecutableStatisticsKHR(device.handle(), &info, count, items),
            "get a pipeline's statistics");
      },
      {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  auto **figures = memory.allocate_object<const vkpack_figure_desc *>(statistics.size());
  for (const VkPipelineExecutableStatisticKHR &each : statistics)
    figures[kernel.figure_count++] = memory.new_object<vkpack_figure_desc>(
        vkpack_figure_desc{.name = keep(memory, each.name),
                           .description = keep(memory, each.description),
                           .value = valueOf(each)});
  kernel.figures = figures;
}

} // namespace

Report::Report(const Device &device, std::shared_ptr<const Metadata> pack, std::string_view target)
    : metadata(std::move(pack)) {
  if (!device.physical().features.contains("pipelineExecutableInfo"))
    fail(VKPACK_UNSUPPORTED_DEVICE, "\"{}\" gives no statistics for kernels: it lacks {}",
         device.physical().name, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
  uint32_t index = 0;
  std::vector<Pipeline> pipelines;
  loadFirstThatCompiles(
      *metadata, rankVariants(*metadata, device.physical(), target), [&](uint32_t next) {
        index = next;
        pipelines = createPipelines(device, *metadata->root().variants()->Get(index),
                                    VK_NULL_HANDLE, VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR);
      });
  const format::Variant &variant = *metadata->root().variants()->Get(index);

  for (uint32_t i = 0; i < pipelines.size(); ++i) {
    const auto executables = executablesOf(device, *pipelines[i].handle);
    for (uint32_t j = 0; j < executables.size(); ++j) {
      vkpack_kernel_desc kernel{.name = variant.kernels()->Get(i)->name()->c_str(),
                                .subgroup_size = executables[j].subgroupSize};
      addFigures(&memory, device, *pipelines[i].handle, j, kernel);
      kernels.push_back(Allocator(&memory).new_object<vkpack_kernel_desc>(kernel));
    }
  }
  reportDesc = {.variant = metadata->desc().variants[index],
                .kernel_count = kernels.size(),
                .kernels = kernels.data()};
}

} // namespace vkpack
