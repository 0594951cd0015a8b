#include "compiler/Target/NativeDevice.h"

#include "compiler/Support/Errors.h"

#include <vkpack.h>

#include <cstdlib>

namespace vkmlc {

NativeDevice openNativeDevice(const char *wayOut) {
  vkpack_device_info info{.struct_size = sizeof info};
  if (const char *wanted = std::getenv("VKPACK_DEVICE");
      llvm::StringRef(wanted).getAsInteger(10, info.index))
    info.name = wanted;
  vkpack_device *created = nullptr;
  if (vkpack_device_create(&info, &created) != VKPACK_OK)
    throw Refusal(std::string("cannot open the local device: ") + vkpack_last_error(), wayOut);
  return {created, vkpack_device_destroy};
}

std::string describeNativeDevice() {
  const NativeDevice device = openNativeDevice(
      "where the device is, run `vkpack devices --json > device.json`, and give that file to "
      "--target");
  return vkpack_device_describe(device.get())->profile;
}

} // namespace vkmlc
