// What the functions of the C API share: they check arguments, and turn exceptions into statuses.
#pragma once

#include "runtime/execution/DeviceBuffer.h"
#include "runtime/execution/Model.h"
#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>

struct vkpack_pack : vkpack::PackFile {
  using PackFile::PackFile;
};
struct vkpack_device : vkpack::Device {
  using Device::Device;
};
struct vkpack_buffer : vkpack::DeviceBuffer {
  using DeviceBuffer::DeviceBuffer;
};
struct vkpack_model : vkpack::Model {
  using Model::Model;
};

namespace vkpack {

/// Sets the thread's error text.
vkpack_status report(vkpack_status status, const char *message);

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
  std::memcpy(static_cast<void *>(&info), given, known);
  return info;
}

inline void checkFlags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) != 0)
    fail(VKPACK_INVALID_ARGUMENT, "unknown flags {}", flags & ~known);
}

inline std::string_view orEmpty(const char *text) { return text != nullptr ? text : ""; }

} // namespace vkpack
