// The functions of vkpack.h.

#include "runtime/api/ApiSupport.h"
#include "runtime/execution/Report.h"
#include "runtime/execution/Session.h"
#include "runtime/pack/Tensor.h"

#include <array>
#include <cstdio>

using namespace vkpack;

struct vkpack_device_list {
  std::vector<PhysicalDevice> devices;
  std::vector<vkpack_device_desc> descs;
};
struct vkpack_report : Report {
  using Report::Report;
};
struct vkpack_session : Session {
  using Session::Session;
};

namespace {

// A plain array, so that reporting an error can neither fail nor need a thread-exit destructor.
thread_local std::array<char, 2048> lastError;

template <typename Handle>
Handle &idle(Handle *session) {
  if (required(session, "session").isRunning())
    fail(VKPACK_INVALID_ARGUMENT, "the session is running: call vkpack_session_wait first");
  return *session;
}

std::unique_ptr<Instance> createInstance(const vkpack_device_info &info) {
  return std::make_unique<Instance>(
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(info.get_instance_proc_addr));
}

} // namespace

vkpack_status vkpack::report(vkpack_status status, const char *message) {
  std::snprintf(lastError.data(), lastError.size(), "%s", message);
  return status;
}

const char *vkpack_last_error() { return lastError.data(); }
const char *vkpack_version() { return VKMLC_VERSION; }
const char *vkpack_type_name(vkpack_type type) { return factsOf(type).name; }
size_t vkpack_type_size(vkpack_type type) { return factsOf(type).byteCount; }

vkpack_status vkpack_pack_open(const vkpack_pack_info *info, vkpack_pack **out_pack) {
  return create(out_pack, [&] {
    const vkpack_pack_info source = readInfo(info);
    if ((source.path == nullptr) == (source.bytes == nullptr))
      fail(VKPACK_INVALID_ARGUMENT, "a pack needs either a path or bytes");
    if (source.path != nullptr)
      return std::make_unique<vkpack_pack>(source.path);
    return std::make_unique<vkpack_pack>(
        std::span(static_cast<const std::byte *>(source.bytes), source.byte_count));
  });
}

const vkpack_pack_desc *vkpack_pack_describe(const vkpack_pack *pack) {
  return pack != nullptr ? &pack->metadata()->desc() : nullptr;
}

vkpack_status vkpack_pack_get_shape(const vkpack_pack *pack, const vkpack_tensor_desc *tensor,
                                    size_t symbol_count, const int64_t *symbol_values,
                                    int64_t *out_shape) {
  return guard([&] {
    Sizes sizes(*required(pack, "pack").metadata());
    sizes.bindSymbols(requiredArray(symbol_values, symbol_count, "symbol_values"));
    const vkpack_tensor_desc &bound = sizes.find(required(tensor, "tensor"));
    std::copy_n(bound.shape, bound.rank, requiredArray(out_shape, bound.rank, "out_shape").begin());
  });
}

void vkpack_pack_destroy(vkpack_pack *pack) { delete pack; }

vkpack_status vkpack_device_list_create(const vkpack_device_info *info,
                                        vkpack_device_list **out_list) {
  return create(out_list, [&] {
    const vkpack_device_info wanted = readInfo(info);
    auto list = std::make_unique<vkpack_device_list>();
    list->devices = rankDevices(usableDevices(*createInstance(wanted)), orEmpty(wanted.name));
    for (const PhysicalDevice &device : list->devices)
      list->descs.push_back(device.describe());
    return list;
  });
}

const vkpack_device_desc *vkpack_device_list_get(const vkpack_device_list *list, size_t index) {
  return list != nullptr && index < list->descs.size() ? &list->descs[index] : nullptr;
}

void vkpack_device_list_destroy(vkpack_device_list *list) { delete list; }

vkpack_status vkpack_device_create(const vkpack_device_info *info, vkpack_device **out_device) {
  return create(out_device, [&] {
    const vkpack_device_info wanted = readInfo(info);
    checkFlags(wanted.flags, VKPACK_DEVICE_FORCE_STAGING);
    std::unique_ptr<Instance> instance = createInstance(wanted);
    PhysicalDevice chosen =
        chooseDevice(usableDevices(*instance), orEmpty(wanted.name), wanted.index);
    return std::make_unique<vkpack_device>(std::move(instance), std::move(chosen),
                                           (wanted.flags & VKPACK_DEVICE_FORCE_STAGING) != 0);
  });
}

const vkpack_device_desc *vkpack_device_describe(const vkpack_device *device) {
  return device != nullptr ? &device->desc() : nullptr;
}

void vkpack_device_destroy(vkpack_device *device) { delete device; }

vkpack_status vkpack_buffer_create(vkpack_device *device, uint64_t byte_count,
                                   vkpack_buffer **out_buffer) {
  return create(out_buffer, [&] {
    return std::make_unique<vkpack_buffer>(required(device, "device"), byte_count);
  });
}

vkpack_status vkpack_buffer_write(vkpack_buffer_range to, const void *data, size_t byte_count) {
  return guard([&] {
    required(to.buffer, "buffer")
        .write(to.byte_offset,
               requiredArray(static_cast<const std::byte *>(data), byte_count, "data"));
  });
}

vkpack_status vkpack_buffer_read(vkpack_buffer_range from, void *out_data, size_t byte_count) {
  return guard([&] {
    required(from.buffer, "buffer")
        .read(from.byte_offset,
              requiredArray(static_cast<std::byte *>(out_data), byte_count, "out_data"));
  });
}

vkpack_status vkpack_buffer_copy(vkpack_buffer_range from, vkpack_buffer_range to,
                                 uint64_t byte_count) {
  return guard([&] {
    const DeviceBuffer &source = required(from.buffer, "buffer"),
                       &target = required(to.buffer, "buffer");
    const Region part = source.part(target.device, from.byte_offset, byte_count);
    target.copyFrom(part, source.findMapped(from.byte_offset), to.byte_offset);
  });
}

void vkpack_buffer_destroy(vkpack_buffer *buffer) { delete buffer; }

vkpack_status vkpack_model_load(vkpack_device *device, const vkpack_pack *pack,
                                const vkpack_model_info *info, vkpack_model **out_model) {
  return create(out_model, [&] {
    const vkpack_model_info given = readInfo(info);
    if (given.cache_bytes != 0 && (given.cache == nullptr || given.cache_path != nullptr))
      fail(VKPACK_INVALID_ARGUMENT, "a cache needs either a path or bytes");
    if (given.cache_path != nullptr && required(pack, "pack").isAt(given.cache_path))
      fail(VKPACK_INVALID_ARGUMENT, "{}: the cache would overwrite the pack", given.cache_path);
    return std::make_unique<vkpack_model>(required(device, "device"), required(pack, "pack"),
                                          given);
  });
}

const vkpack_model_desc *vkpack_model_describe(const vkpack_model *model) {
  return model != nullptr ? &model->desc() : nullptr;
}

vkpack_status vkpack_model_get_cache(const vkpack_model *model, const void **out_cache,
                                     size_t *out_byte_count) {
  return guard([&] {
    const std::span<const std::byte> bytes = required(model, "model").savedCache();
    required(out_cache, "out_cache") = bytes.data();
    required(out_byte_count, "out_byte_count") = bytes.size();
  });
}

void vkpack_model_destroy(vkpack_model *model) { delete model; }

vkpack_status vkpack_report_create(vkpack_device *device, const vkpack_pack *pack,
                                   const vkpack_model_info *info, vkpack_report **out_report) {
  return create(out_report, [&] {
    return std::make_unique<vkpack_report>(required(device, "device"),
                                           required(pack, "pack").metadata(),
                                           orEmpty(readInfo(info).variant));
  });
}

const vkpack_report_desc *vkpack_report_describe(const vkpack_report *report) {
  return report != nullptr ? &report->desc() : nullptr;
}

void vkpack_report_destroy(vkpack_report *report) { delete report; }

vkpack_status vkpack_session_create(const vkpack_model *model, const vkpack_session_info *info,
                                    vkpack_session **out_session) {
  return create(out_session, [&] {
    const vkpack_session_info given = readInfo(info);
    checkFlags(given.flags, VKPACK_SESSION_PROFILE | VKPACK_SESSION_CANCELLABLE);
    return std::make_unique<vkpack_session>(required(model, "model"), given);
  });
}

vkpack_status vkpack_session_set_input(vkpack_session *session, const vkpack_tensor_info *info) {
  return guard([&] {
    const vkpack_tensor_info value = readInfo(info);
    idle(session).setInput(value, value.buffer.buffer);
  });
}

vkpack_status vkpack_session_set_input_shape(vkpack_session *session, size_t index, size_t rank,
                                             const int64_t *shape) {
  return guard([&] { idle(session).setInputShape(index, requiredArray(shape, rank, "shape")); });
}

vkpack_status vkpack_session_set_output_size(vkpack_session *session, size_t index, uint32_t width,
                                             uint32_t height) {
  return guard([&] { idle(session).setOutputSize(index, width, height); });
}

vkpack_status vkpack_session_set_output_wanted(vkpack_session *session, size_t index, int wanted) {
  return guard([&] { idle(session).setOutputWanted(index, wanted != 0); });
}

vkpack_status vkpack_session_prepare(vkpack_session *session) {
  return guard([&] { idle(session).prepare(); });
}

vkpack_status vkpack_session_run(vkpack_session *session) {
  const vkpack_status status = vkpack_session_start(session);
  return status == VKPACK_OK ? vkpack_session_wait(session, UINT64_MAX) : status;
}

vkpack_status vkpack_session_start(vkpack_session *session) {
  return guard([&] { idle(session).start(); });
}

vkpack_status vkpack_session_wait(vkpack_session *session, uint64_t timeout_ns) {
  bool isDone = true;
  const vkpack_status status =
      guard([&] { isDone = required(session, "session").wait(timeout_ns); });
  return isDone ? status : report(VKPACK_NOT_READY, "the run has not finished");
}

vkpack_status vkpack_session_cancel(vkpack_session *session) {
  return guard([&] { required(session, "session").cancel(); });
}

vkpack_status vkpack_session_get_output(const vkpack_session *session, size_t index,
                                        const vkpack_tensor_desc **out_desc,
                                        const void **out_data) {
  return guard([&] {
    const vkpack_tensor_desc &desc = idle(session).outputDesc(index);
    if (out_data != nullptr)
      *out_data = session->outputData(index);
    if (out_desc != nullptr)
      *out_desc = &desc;
  });
}

vkpack_status vkpack_session_copy_output(vkpack_session *session, size_t index,
                                         vkpack_buffer_range to) {
  return guard(
      [&] { idle(session).copyOutput(index, required(to.buffer, "buffer"), to.byte_offset); });
}

vkpack_status vkpack_session_reset_states(vkpack_session *session) {
  return guard([&] { idle(session).resetStates(); });
}

vkpack_status vkpack_session_truncate_states(vkpack_session *session, uint64_t length) {
  return guard([&] { idle(session).truncateStates(length); });
}

vkpack_status vkpack_session_set_state(vkpack_session *session, const vkpack_tensor_info *info) {
  return guard([&] { idle(session).setState(readInfo(info)); });
}

vkpack_status vkpack_session_get_state(vkpack_session *session, size_t index,
                                       const vkpack_tensor_desc **out_desc, const void **out_data) {
  return guard([&] {
    const Session::StateCopy &copy =
        idle(session).readState(index, /*withData=*/out_data != nullptr);
    if (out_desc != nullptr)
      *out_desc = &copy.desc;
    if (out_data != nullptr)
      *out_data = copy.data.data();
  });
}

vkpack_status vkpack_session_get_statistics(vkpack_session *session,
                                            const vkpack_statistics_desc **out_desc) {
  return guard([&] { required(out_desc, "out_desc") = &idle(session).statistics(); });
}

vkpack_status vkpack_session_get_profile(const vkpack_session *session, size_t index,
                                         const vkpack_profile_desc **out_desc) {
  return guard([&] { required(out_desc, "out_desc") = &idle(session).profile(index); });
}

void vkpack_session_destroy(vkpack_session *session) { delete session; }
