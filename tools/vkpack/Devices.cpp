#include "tools/support/Text.h"
#include "tools/vkpack/Commands.h"

#include <iostream>

namespace vkpack::tool {
namespace {

const char *kindText(vkpack_device_kind kind) {
  switch (kind) {
  case VKPACK_DEVICE_DISCRETE_GPU:
    return "discrete GPU";
  case VKPACK_DEVICE_INTEGRATED_GPU:
    return "integrated GPU";
  case VKPACK_DEVICE_VIRTUAL_GPU:
    return "virtual GPU";
  case VKPACK_DEVICE_CPU:
    return "CPU";
  default:
    return "other";
  }
}

} // namespace

void devices(const Options &options) {
  if (options.json) {
    std::cout << vkpack_device_describe(createDevice(options.device).get())->profile << '\n';
    return;
  }
  const Owned<vkpack_device_list> list = listDevices();
  for (size_t i = 0; const vkpack_device_desc *device = vkpack_device_list_get(list.get(), i);
       ++i) {
    printLine("{}: {}{}", i, device->name, i == 0 ? " (default)" : "");
    printLine("   {}, Vulkan {}, {}, subgroups of {}{}{}", kindText(device->kind),
              vulkanVersionText(device->api_version), bytesText(device->memory_bytes),
              device->subgroup_size, *device->driver != '\0' ? ", driver " : "", device->driver);
  }
}

} // namespace vkpack::tool
