#include "tools/vkpack/Library.h"

#include "tools/support/Text.h"

#include <charconv>
#include <iostream>

namespace vkpack::tool {
namespace {

/// Calls one of the library's constructors, whose last parameter receives the handle.
template <typename Handle, typename Create, typename... Args>
Owned<Handle> own(void (*destroy)(Handle *), Create create, Args... args) {
  Handle *handle = nullptr;
  check(create(args..., &handle));
  return {handle, destroy};
}

} // namespace

void check(vkpack_status status, const std::string &subject) {
  if (status == VKPACK_OK)
    return;
  const std::string message = (subject.empty() ? "" : subject + ": ") + vkpack_last_error();
  if (status == VKPACK_INTERNAL_ERROR)
    throw InternalError(message);
  throw std::runtime_error(message);
}

std::string declaredTypeText(const vkpack_tensor_desc &tensor) {
  return std::format("{}[{}]", vkpack_type_name(tensor.type),
                     commaList(std::span(tensor.shape_text, tensor.rank), std::identity()));
}

Owned<vkpack_pack> openPack(const std::string &path) {
  const vkpack_pack_info info{.struct_size = sizeof info, .path = path.c_str()};
  return own(vkpack_pack_destroy, vkpack_pack_open, &info);
}

Owned<vkpack_device_list> listDevices() {
  return own(vkpack_device_list_destroy, vkpack_device_list_create, nullptr);
}

Owned<vkpack_device> createDevice(const DeviceOptions &options) {
  vkpack_device_info info{.struct_size = sizeof info};
  if (options.staging)
    info.flags = VKPACK_DEVICE_FORCE_STAGING;
  const char *end = options.device.data() + options.device.size();
  uint32_t index = 0;
  if (const auto parsed = std::from_chars(options.device.data(), end, index);
      parsed.ec == std::errc() && parsed.ptr == end)
    info.index = index;
  else
    info.name = options.device.c_str();
  return own(vkpack_device_destroy, vkpack_device_create, &info);
}

Owned<vkpack_model> loadModel(vkpack_device &device, const vkpack_pack &pack,
                              const DeviceOptions &options) {
  const vkpack_model_info info{.struct_size = sizeof info,
                               .variant = options.variant.c_str(),
                               .cache_path =
                                   options.cache.empty() ? nullptr : options.cache.c_str()};
  Owned<vkpack_model> model = own(vkpack_model_destroy, vkpack_model_load, &device, &pack, &info);
  if (const vkpack_model_desc &desc = *vkpack_model_describe(model.get()); *desc.passed_over != 0)
    std::cerr << "vkpack: warning: running variant \"" << printable(desc.variant->target)
              << "\": " << printable(desc.passed_over) << '\n';
  if (vkpack_model_describe(model.get())->cache_path_is_foreign != 0)
    std::cerr << "vkpack: warning: " << printable(options.cache)
              << " is not a pipeline cache, so it is left alone and no cache is kept\n";
  return model;
}

Owned<vkpack_report> createReport(vkpack_device &device, const vkpack_pack &pack,
                                  const DeviceOptions &options) {
  const vkpack_model_info info{.struct_size = sizeof info, .variant = options.variant.c_str()};
  return own(vkpack_report_destroy, vkpack_report_create, &device, &pack, &info);
}

Owned<vkpack_session> createSession(const vkpack_model &model, uint64_t flags, uint64_t seed) {
  const vkpack_session_info info{.struct_size = sizeof info, .flags = flags, .seed = seed};
  return own(vkpack_session_destroy, vkpack_session_create, &model, &info);
}

} // namespace vkpack::tool
