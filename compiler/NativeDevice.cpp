#include "compiler/NativeDevice.h"

#include "compiler/Errors.h"

#include <vkpack.h>

#include <cstdlib>
#include <memory>

namespace vkmlc {

std::string describeNativeDevice() {
  vkpack_device_info info{.struct_size = sizeof info};
  if (const char *wanted = std::getenv("VKPACK_DEVICE");
      llvm::StringRef(wanted).getAsInteger(10, info.index))
    info.name = wanted;
  vkpack_device *created = nullptr;
  if (vkpack_device_create(&info, &created) != VKPACK_OK)
    throw Refusal(std::string("cannot describe the local device: ") + vkpack_last_error(),
                  "where the device is, run `vkpack devices --json > device.json`, and give that "
                  "file to --target");
  const std::unique_ptr<vkpack_device, void (*)(vkpack_device *)> device(created,
                                                                         vkpack_device_destroy);
  return vkpack_device_describe(device.get())->profile;
}

} // namespace vkmlc
