#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"
#include "tools/vkpack/Json.h"

#include <cmath>

namespace vkpack::tool {
namespace {

std::span<const vkpack_figure_desc *const> figuresOf(const vkpack_kernel_desc &kernel) {
  return {kernel.figures, kernel.figure_count};
}

/// Most figures are counts, which should not read as "64.0".
Json valueOf(const vkpack_figure_desc &figure) {
  const bool isCount = figure.value == std::trunc(figure.value) && std::abs(figure.value) < 0x1p53;
  return isCount ? Json(static_cast<int64_t>(figure.value)) : Json(figure.value);
}

void printAsJson(const vkpack_device_desc &device, const vkpack_report_desc &report) {
  Json kernels = Json::array();
  Json legend = Json::object();
  for (const vkpack_kernel_desc *kernel : std::span(report.kernels, report.kernel_count)) {
    Json figures = Json::object();
    for (const vkpack_figure_desc *figure : figuresOf(*kernel)) {
      figures[figure->name] = valueOf(*figure);
      legend[figure->name] = figure->description;
    }
    kernels.push_back(
        {{"kernel", kernel->name}, {"subgroup_size", kernel->subgroup_size}, {"figures", figures}});
  }
  printJson({{"device", device.name},
             {"driver", device.driver},
             {"variant", report.variant->target},
             {"legend", legend},
             {"kernels", kernels}});
}

void printAsText(const vkpack_device_desc &device, const vkpack_report_desc &report) {
  printLine("device    {}", device.name);
  printLine("variant   {}", report.variant->target);
  for (const vkpack_kernel_desc *kernel : std::span(report.kernels, report.kernel_count)) {
    printLine("kernel    {}, in subgroups of {}", kernel->name, kernel->subgroup_size);
    printLine("          {}", commaList(figuresOf(*kernel), [](const vkpack_figure_desc *figure) {
                return std::format("{}: {}", figure->name, valueOf(*figure).dump());
              }));
  }
}

} // namespace

void kernels(const Options &options) {
  const Owned<vkpack_pack> pack = openPack(options.pack);
  const Owned<vkpack_device> device = createDevice(options.device);
  const Owned<vkpack_report> report = createReport(*device, *pack, options.device);
  const auto print = options.json ? printAsJson : printAsText;
  print(*vkpack_device_describe(device.get()), *vkpack_report_describe(report.get()));
}

} // namespace vkpack::tool
