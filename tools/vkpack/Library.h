#pragma once

#include <vkpack.h>

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

namespace vkpack::tool {

/// A fault of our own, as opposed to a refusal of what the user gave.
class InternalError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Throws the library's error text, after `subject` if there is one, unless the call succeeded.
void check(vkpack_status status, const std::string &subject = {});

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

using TensorDescs = std::span<const vkpack_tensor_desc *const>;

inline TensorDescs inputsOf(const vkpack_pack_desc &pack) {
  return {pack.inputs, pack.input_count};
}
inline TensorDescs outputsOf(const vkpack_pack_desc &pack) {
  return {pack.outputs, pack.output_count};
}
inline bool isState(const vkpack_tensor_desc &tensor) { return tensor.state != VKPACK_NONE; }

/// As "float32[batch, 3, 224, 224]".
std::string declaredTypeText(const vkpack_tensor_desc &tensor);

/// Where and how a pack runs. Empty strings leave the choice to the library.
struct DeviceOptions {
  std::string device; ///< An index or part of a name.
  std::string variant;
  bool staging = false;
  std::string cache; ///< A file of compiled pipelines.
};

/// A width and a height.
using Size = std::pair<uint32_t, uint32_t>;

Owned<vkpack_pack> openPack(const std::string &path);
Owned<vkpack_device_list> listDevices();
Owned<vkpack_device> createDevice(const DeviceOptions &options);
Owned<vkpack_model> loadModel(vkpack_device &device, const vkpack_pack &pack,
                              const DeviceOptions &options);
Owned<vkpack_report> createReport(vkpack_device &device, const vkpack_pack &pack,
                                  const DeviceOptions &options);
Owned<vkpack_session> createSession(const vkpack_model &model, uint64_t flags = 0,
                                    uint64_t seed = 0);

} // namespace vkpack::tool
