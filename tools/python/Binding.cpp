// libvkpack for the Python package, which gives the bytes here their NumPy types.

#include "tools/python/Forks.h"

#include <vkpack.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace nb = nanobind;
using namespace vkmlc::python;

namespace {

using Shape = std::vector<int64_t>;
using Text = std::optional<std::string>;
using GivenBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Feed = std::tuple<size_t, vkpack_type, Shape, GivenBytes>;
using Result = std::pair<Shape, nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>>;

/// Text from a model or a driver may hold any bytes.
nb::str decode(const char *text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text, std::strlen(text), "backslashreplace"));
}

const char *orNull(const Text &text) { return text ? text->c_str() : nullptr; }

nb::list describe(const vkpack_tensor_desc *const *tensors, size_t count) {
  nb::list described;
  for (const vkpack_tensor_desc *tensor : std::span(tensors, count)) {
    nb::list shape;
    for (size_t axis = 0; axis < tensor->rank; ++axis)
      if (tensor->shape[axis] == VKPACK_SYMBOLIC)
        shape.append(decode(tensor->shape_text[axis]));
      else
        shape.append(tensor->shape[axis]);
    described.append(
        nb::make_tuple(decode(tensor->name), tensor->type, vkpack_type_name(tensor->type), shape,
                       tensor->state == VKPACK_NONE ? std::nullopt : std::optional(tensor->state)));
  }
  return described;
}

vkpack::Device openDevice(const Text &name, uint32_t index) {
  auto info = vkpack::blank<vkpack_device_info>();
  info.name = orNull(name);
  info.index = index;
  return vkpack::Device(info);
}

/// Zero if no type has that name.
vkpack_type typeNumber(const std::string &name) {
  for (vkpack_type type = VKPACK_FLOAT32; type <= VKPACK_INT2; ++type)
    if (vkpack_type_size(type) != 0 && name == vkpack_type_name(type))
      return type;
  return 0;
}

/// Lives while the compiler may have a device of its own.
struct DeviceUse {
  DriverUse use;
  DeviceOrigin origin;
};

/// The caller makes threads take turns. None holds the GIL while it waits.
class Session {
public:
  using Results = std::optional<std::vector<Result>>;

  Session(const vkpack::Pack &pack, const Text &deviceName, uint32_t deviceIndex,
          const Text &variant, const Text &cachePath, uint64_t seed) {
    const DriverUse use;
    const vkpack::Device device = openDevice(deviceName, deviceIndex);
    const vkpack::Model model(device, pack,
                              {.struct_size = sizeof(vkpack_model_info),
                               .variant = orNull(variant),
                               .cache_path = orNull(cachePath)});
    deviceDesc = &device.desc();
    modelDesc = &model.desc();
    session = std::make_unique<vkpack::Session>(
        model, vkpack_session_info{.struct_size = sizeof(vkpack_session_info),
                                   .flags = VKPACK_SESSION_CANCELLABLE,
                                   .seed = seed});
  }
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  ~Session() {
    // A driver would wait for ever for its threads, which a forked child does not have.
    if (origin.isInherited())
      std::ignore = session.release();
  }

  void checkProcess() const {
    if (origin.isInherited())
      throw ForkError("this session was made before the process forked, and a Vulkan device does "
                      "not survive a fork: make the session in the child, or start that with "
                      "multiprocessing's \"spawn\" method");
  }

  /// Starts a run, and waits as resume() does.
  Results run(const std::vector<Feed> &feeds, const std::vector<size_t> &wanted,
              uint64_t timeoutNanoseconds) {
    return waitAfter(wanted, timeoutNanoseconds, [&] {
      for (const auto &[index, type, shape, bytes] : feeds)
        session->setInput(index, type, shape, bytes.data(), bytes.size());
      for (size_t index = 0; index < pack().output_count; ++index)
        if (pack().outputs[index]->state == VKPACK_NONE)
          vkpack::check(vkpack_session_set_output_wanted(session->get(), index,
                                                         std::ranges::count(wanted, index) > 0));
      session->start();
    });
  }

  /// Empty if the run goes on.
  Results resume(const std::vector<size_t> &wanted, uint64_t timeoutNanoseconds) {
    return waitAfter(wanted, timeoutNanoseconds, [] {});
  }

  void cancel() {
    useDriver([&] {
      running.reset();
      session->cancel();
    });
  }

  void resetStates() {
    useDriver([&] { session->resetStates(); });
  }

  void truncateStates(uint64_t length) {
    useDriver([&] { session->truncateStates(length); });
  }

  Result state(size_t index) {
    Copy copy;
    useDriver([&] {
      vkpack::Output found;
      vkpack::check(vkpack_session_get_state(session->get(), index, &found.desc, &found.data));
      copy = copyOf(found);
    });
    return handOver(copy);
  }

  void setState(const Feed &feed) {
    useDriver([&] {
      const auto &[index, type, shape, bytes] = feed;
      const vkpack_tensor_info info{.struct_size = sizeof info,
                                    .index = index,
                                    .type = type,
                                    .rank = static_cast<uint32_t>(shape.size()),
                                    .shape = shape.data(),
                                    .data = bytes.data(),
                                    .byte_count = bytes.size()};
      vkpack::check(vkpack_session_set_state(session->get(), &info));
    });
  }

  void setOutputSize(size_t index, uint32_t width, uint32_t height) {
    useDriver([&] {
      vkpack::check(vkpack_session_set_output_size(session->get(), index, width, height));
    });
  }

  std::map<std::string, uint64_t> statistics() {
    vkpack_statistics_desc figures{};
    useDriver([&] {
      const vkpack_statistics_desc *desc = nullptr;
      vkpack::check(vkpack_session_get_statistics(session->get(), &desc));
      figures = *desc;
    });
    return {{"recording_count", figures.recording_count},
            {"host_copied_bytes", figures.host_copied_bytes},
            {"device_copied_bytes", figures.device_copied_bytes},
            {"arena_bytes", figures.arena_bytes},
            {"session_bytes", figures.session_bytes},
            {"staging_bytes", figures.staging_bytes},
            {"submission_count", figures.submission_count}};
  }

  [[nodiscard]] bool hasForeignCache() const { return modelDesc->cache_path_is_foreign != 0; }
  [[nodiscard]] const vkpack_pack_desc &pack() const { return *modelDesc->pack; }
  [[nodiscard]] nb::str deviceName() const { return decode(deviceDesc->name); }
  [[nodiscard]] nb::str variant() const { return decode(modelDesc->variant->target); }

private:
  using Bytes = std::vector<uint8_t>;
  using Copy = std::pair<Shape, std::unique_ptr<Bytes>>;

  static Copy copyOf(const vkpack::Output &tensor) {
    const auto &[desc, data] = tensor;
    const auto *bytes = static_cast<const uint8_t *>(data);
    return {Shape(desc->shape, desc->shape + desc->rank),
            std::make_unique<Bytes>(bytes, bytes + desc->byte_count)};
  }

  /// Needs the GIL.
  static Result handOver(Copy &copy) {
    const nb::capsule owner(copy.second.get(),
                            [](void *owned) noexcept { delete static_cast<Bytes *>(owned); });
    Bytes &kept = *copy.second.release();
    return {copy.first, Result::second_type(kept.data(), {kept.size()}, owner)};
  }

  template <typename Work>
  void useDriver(const Work &work) {
    checkProcess();
    const DriverUse use;
    const nb::gil_scoped_release released;
    work();
  }

  template <typename Start>
  Results waitAfter(const std::vector<size_t> &wanted, uint64_t timeoutNanoseconds,
                    const Start &start) {
    std::vector<Copy> outputs;
    useDriver([&] {
      start();
      running.reset();
      if (!session->wait(timeoutNanoseconds)) {
        running.emplace();
        return;
      }
      for (const size_t index : wanted)
        outputs.push_back(copyOf(session->output(index)));
    });
    if (running)
      return std::nullopt;
    std::vector<Result> results;
    std::ranges::transform(outputs, std::back_inserter(results), handOver);
    return results;
  }

  DeviceOrigin origin;
  std::optional<DriverUse> running; ///< The driver's own threads are at work between two waits.
  std::unique_ptr<vkpack::Session> session; ///< It keeps its model and device alive.
  const vkpack_device_desc *deviceDesc;
  const vkpack_model_desc *modelDesc;
};

} // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(_runtime, module) {
  static const nb::handle runError =
      nb::exception<vkpack::Error>(module, "RunError", PyExc_RuntimeError).release();
  nb::register_exception_translator([](const std::exception_ptr &thrown, void *) {
    try {
      std::rethrow_exception(thrown);
    } catch (const vkpack::Error &error) {
      PyErr_SetObject(runError.ptr(), decode(error.what()).ptr());
    } catch (const ForkError &error) {
      PyErr_SetString(runError.ptr(), error.what());
    }
  });
  watchForks();
  module.attr("version") = vkpack_version();
  module.def("type_number", typeNumber);
  nb::class_<DeviceUse>(module, "DeviceUse").def(nb::init<>());

  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<vkpack::Pack>(module, "Pack")
      .def(nb::init<const std::string &>(), Released())
      .def(
          "__init__",
          [](vkpack::Pack *self, const nb::bytes &bytes) {
            new (self) vkpack::Pack(bytes.data(), bytes.size());
          },
          nb::keep_alive<1, 2>());

  nb::class_<Session>(module, "Session")
      .def(nb::init<const vkpack::Pack &, Text, uint32_t, Text, Text, uint64_t>(), nb::arg("pack"),
           nb::arg("device_name").none(), nb::arg("device_index"), nb::arg("variant").none(),
           nb::arg("cache_path").none(), nb::arg("seed"), Released())
      .def(
          "inputs",
          [](const Session &self) { return describe(self.pack().inputs, self.pack().input_count); })
      .def("outputs",
           [](const Session &self) {
             return describe(self.pack().outputs, self.pack().output_count);
           })
      .def("device", &Session::deviceName)
      .def("variant", &Session::variant)
      .def("has_foreign_cache", &Session::hasForeignCache)
      .def("check_process", &Session::checkProcess)
      .def("run", &Session::run)
      .def("resume", &Session::resume)
      .def("cancel", &Session::cancel)
      .def("reset_states", &Session::resetStates)
      .def("truncate_states", &Session::truncateStates)
      .def("state", &Session::state)
      .def("set_state", &Session::setState)
      .def("set_output_size", &Session::setOutputSize)
      .def("statistics", &Session::statistics);
}
