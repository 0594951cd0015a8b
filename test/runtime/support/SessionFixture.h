#pragma once

#include "test/runtime/support/Driver.h"
#include "test/runtime/support/TestPack.h"

#include <cstdlib>

namespace vkpack::test {

using Shape = std::vector<int64_t>;

/// A null value removes it.
inline void setVariable(const char *name, const char *value) {
#ifdef _WIN32
  _putenv_s(name, value != nullptr ? value : "");
#else
  value != nullptr ? setenv(name, value, 1) : unsetenv(name);
#endif
}

/// Points into its arguments.
inline vkpack_tensor_info infoOf(size_t index, const Shape &shape,
                                 const std::vector<float> &values) {
  return {.struct_size = sizeof(vkpack_tensor_info),
          .index = index,
          .type = VKPACK_FLOAT32,
          .rank = static_cast<uint32_t>(shape.size()),
          .shape = shape.data(),
          .data = values.data(),
          .byte_count = values.size() * sizeof(float)};
}

struct Floats {
  Shape shape;
  std::vector<float> values;
};

/// Calls vkpack_session_get_output or vkpack_session_get_state.
template <typename Get>
Floats fetch(Get get, vkpack_session *session, size_t index) {
  const vkpack_tensor_desc *desc = nullptr;
  const void *data = nullptr;
  if (get(session, index, &desc, &data) != VKPACK_OK)
    throw std::runtime_error(vkpack_last_error());
  const auto *values = static_cast<const float *>(data);
  return {.shape = {desc->shape, desc->shape + desc->rank},
          .values = {values, values + (desc->byte_count / sizeof(float))}};
}

/// A session on the real driver, watched through `driver`.
class SessionFixture : public testing::Test {
protected:
  ~SessionFixture() override {
    stop();
    setVariable("VKPACK_MAX_BINDING_BYTES", nullptr);
  }

  /// Makes the device, gives `use` the opened pack, and lets that go.
  template <typename Use>
  vkpack_status withPack(const PackBuilder &pack, Use use) {
    stop();
    const std::string bytes = pack.bytes();
    const vkpack_pack_info source{
        .struct_size = sizeof source, .bytes = bytes.data(), .byte_count = bytes.size()};
    vkpack_pack *opened = nullptr;
    vkpack_status status = vkpack_pack_open(&source, &opened);
    if (status == VKPACK_OK)
      status = vkpack_device_create(&deviceInfo, &device);
    if (status == VKPACK_OK)
      status = use(opened);
    vkpack_pack_destroy(opened);
    return status;
  }

  /// Makes the device, the model and the session as the fields say.
  vkpack_status start(const PackBuilder &pack) {
    const vkpack_status status = withPack(pack, [&](const vkpack_pack *opened) {
      return vkpack_model_load(device, opened, &modelInfo, &model);
    });
    return status == VKPACK_OK ? vkpack_session_create(model, &sessionInfo, &session) : status;
  }

  void stop() {
    vkpack_session_destroy(std::exchange(session, nullptr));
    vkpack_model_destroy(std::exchange(model, nullptr));
    vkpack_device_destroy(std::exchange(device, nullptr));
  }

  /// Holds for the devices that are made after it.
  static void limitBindings(const char *bytes) { setVariable("VKPACK_MAX_BINDING_BYTES", bytes); }

  vkpack_status setInput(size_t index, const Shape &shape, const std::vector<float> &values) {
    const vkpack_tensor_info info = infoOf(index, shape, values);
    return vkpack_session_set_input(session, &info);
  }

  vkpack_status runWith(size_t index, const Shape &shape, const std::vector<float> &values) {
    const vkpack_status status = setInput(index, shape, values);
    return status == VKPACK_OK ? vkpack_session_run(session) : status;
  }

  /// Gives the first inputs these shapes, and prepares.
  vkpack_status prepare(const std::vector<Shape> &shapes) {
    for (size_t i = 0; i < shapes.size(); ++i)
      if (const vkpack_status status =
              vkpack_session_set_input_shape(session, i, shapes[i].size(), shapes[i].data()))
        return status;
    return vkpack_session_prepare(session);
  }

  /// Runs a pack that multiplies its first input, a matrix, by `factor`.
  void expectScaled(int64_t rows, int64_t columns, float factor = 6) {
    const std::vector<float> x = ramp(++nextStart, rows * columns);
    ASSERT_OK(runWith(0, {rows, columns}, x));
    EXPECT_EQ(output(0).shape, (Shape{rows, columns}));
    EXPECT_EQ(output(0).values, times(factor, x)) << rows << " x " << columns;
  }

  Floats output(size_t index) { return fetch(vkpack_session_get_output, session, index); }

  vkpack_statistics_desc statistics() {
    const vkpack_statistics_desc *desc = nullptr;
    if (vkpack_session_get_statistics(session, &desc) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return *desc;
  }

  vkpack_profile_desc profile(size_t dispatch) {
    const vkpack_profile_desc *desc = nullptr;
    if (vkpack_session_get_profile(session, dispatch, &desc) != VKPACK_OK)
      throw std::runtime_error(vkpack_last_error());
    return *desc;
  }

  Driver driver;
  vkpack_device_info deviceInfo{.struct_size = sizeof deviceInfo,
                                .get_instance_proc_addr = Driver::entryPoint()};
  vkpack_model_info modelInfo{.struct_size = sizeof modelInfo};
  vkpack_session_info sessionInfo{.struct_size = sizeof sessionInfo};
  vkpack_device *device = nullptr;
  vkpack_model *model = nullptr;
  vkpack_session *session = nullptr;

private:
  float nextStart = 0; ///< Differs for each run, so that a stale answer is a wrong one.
};

/// Each test runs with a discrete GPU's memory, which is staged, and with the driver's own.
class EachMemory : public SessionFixture, public testing::WithParamInterface<bool> {
protected:
  EachMemory() { driver.discreteMemory = GetParam(); }
};

} // namespace vkpack::test
