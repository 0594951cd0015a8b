// The C API: it checks arguments, and turns exceptions into statuses.

#include "runtime/Error.h"
#include "runtime/Report.h"
#include "runtime/Session.h"
#include "runtime/Tensor.h"

#include <vkpack.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

using namespace vkpack;

struct vkpack_pack : PackFile {
  using PackFile::PackFile;
};
struct vkpack_device : Device {
  using Device::Device;
};
struct vkpack_device_list {
  std::vector<PhysicalDevice> devices;
  std::vector<vkpack_device_desc> descs;
};
struct vkpack_model : Model {
  using Model::Model;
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

vkpack_status report(vkpack_status status, const char *message) {
  std::snprintf(lastError.data(), lastError.size(), "%s", message);
  return status;
}

template <typename Body>
vkpack_status guard(Body body) noexcept {
  try {
    body();
    return VKPACK_OK;
  } catch (const Error &error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc &) {
    return report(VKPACK_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception &error) {
    return report(VKPACK_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(VKPACK_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

template <typename T>
T &required(T *pointer, const char *name) {
  if (pointer == nullptr)
    fail(VKPACK_INVALID_ARGUMENT, "{} is NULL", name);
  return *pointer;
}

template <typename T>
std::span<T> requiredArray(T *items, size_t count, const char *name) {
  return {count != 0 ? &required(items, name) : items, count};
}

/// Hands the caller the handle that `make` returns, or NULL if it throws.
template <typename Handle, typename Make>
vkpack_status create(Handle **out, Make make) noexcept {
  return guard([&] {
    required(out, "the pointer for the new handle") = nullptr;
    *out = make().release();
  });
}

/// The caller's structure, which may be of an older or a newer header, in this header's form.
template <typename Info>
Info readInfo(const Info *given) {
  Info info{};
  if (given == nullptr)
    return info;
  const std::span bytes(reinterpret_cast<const unsigned char *>(given), given->struct_size);
  if (bytes.size() < sizeof info.struct_size)
    fail(VKPACK_INVALID_ARGUMENT, "struct_size is not set");
  const size_t known = std::min(bytes.size(), sizeof info);
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char each) { return each != 0; }))
    fail(VKPACK_INVALID_ARGUMENT, "a field is set that libvkpack {} does not know", VKMLC_VERSION);
  std::memcpy(&info, given, known);
  return info;
}

void checkFlags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) != 0)
    fail(VKPACK_INVALID_ARGUMENT, "unknown flags {:#x}", flags & ~known);
}

std::string_view orEmpty(const char *text) { return text != nullptr ? text : ""; }

std::unique_ptr<Instance> createInstance(const vkpack_device_info &info) {
  return std::make_unique<Instance>(
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(info.get_instance_proc_addr));
}

} // namespace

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

vkpack_status vkpack_model_load(vkpack_device *device, const vkpack_pack *pack,
                                const vkpack_model_info *info, vkpack_model **out_model) {
  return create(out_model, [&] {
    return std::make_unique<vkpack_model>(required(device, "device"), required(pack, "pack"),
                                          orEmpty(readInfo(info).variant));
  });
}

const vkpack_model_desc *vkpack_model_describe(const vkpack_model *model) {
  return model != nullptr ? &model->desc() : nullptr;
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
    checkFlags(given.flags, VKPACK_SESSION_PROFILE);
    return std::make_unique<vkpack_session>(required(model, "model"), given);
  });
}

vkpack_status vkpack_session_set_input(vkpack_session *session, const vkpack_tensor_info *info) {
  return guard([&] { required(session, "session").setInput(readInfo(info)); });
}

vkpack_status vkpack_session_set_input_shape(vkpack_session *session, size_t index, size_t rank,
                                             const int64_t *shape) {
  return guard([&] {
    required(session, "session").setInputShape(index, requiredArray(shape, rank, "shape"));
  });
}

vkpack_status vkpack_session_set_output_wanted(vkpack_session *session, size_t index, int wanted) {
  return guard([&] { required(session, "session").setOutputWanted(index, wanted != 0); });
}

vkpack_status vkpack_session_prepare(vkpack_session *session) {
  return guard([&] { required(session, "session").prepare(); });
}

vkpack_status vkpack_session_run(vkpack_session *session) {
  return guard([&] { required(session, "session").run(); });
}

vkpack_status vkpack_session_get_output(const vkpack_session *session, size_t index,
                                        const vkpack_tensor_desc **out_desc,
                                        const void **out_data) {
  return guard([&] {
    const vkpack_tensor_desc &desc = required(session, "session").outputDesc(index);
    if (out_data != nullptr)
      *out_data = session->outputData(index);
    if (out_desc != nullptr)
      *out_desc = &desc;
  });
}

vkpack_status vkpack_session_reset_states(vkpack_session *session) {
  return guard([&] { required(session, "session").resetStates(); });
}

vkpack_status vkpack_session_set_state(vkpack_session *session, const vkpack_tensor_info *info) {
  return guard([&] { required(session, "session").setState(readInfo(info)); });
}

vkpack_status vkpack_session_get_state(vkpack_session *session, size_t index,
                                       const vkpack_tensor_desc **out_desc, const void **out_data) {
  return guard([&] {
    const Session::StateCopy &copy =
        required(session, "session").readState(index, /*withData=*/out_data != nullptr);
    if (out_desc != nullptr)
      *out_desc = &copy.desc;
    if (out_data != nullptr)
      *out_data = copy.data.data();
  });
}

vkpack_status vkpack_session_get_statistics(vkpack_session *session,
                                            const vkpack_statistics_desc **out_desc) {
  return guard(
      [&] { required(out_desc, "out_desc") = &required(session, "session").statistics(); });
}

vkpack_status vkpack_session_get_profile(const vkpack_session *session, size_t index,
                                         const vkpack_profile_desc **out_desc) {
  return guard(
      [&] { required(out_desc, "out_desc") = &required(session, "session").profile(index); });
}

void vkpack_session_destroy(vkpack_session *session) { delete session; }
