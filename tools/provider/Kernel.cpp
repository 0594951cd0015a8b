#include "tools/provider/Kernel.h"

#include <algorithm>
#include <format>
#include <random>
#include <span>

namespace vkmlc::provider {
namespace {

/// How often a waiting run looks whether it is to end.
constexpr uint64_t kPollNanoseconds = 5'000'000;

thread_local const volatile unsigned char *terminateFlag = nullptr;

/// ONNX Runtime reads that flag only between nodes, and its API can set it but not get it. So this
/// finds the one byte that follows the setters, among the first of options of our own.
std::optional<size_t> findTerminateOffset() {
  constexpr size_t kSearchedBytes = 64;
  Ort::RunOptions options;
  const std::span bytes(
      reinterpret_cast<const unsigned char *>(static_cast<OrtRunOptions *>(options)),
      kSearchedBytes);
  const std::vector<unsigned char> before(bytes.begin(), bytes.end());
  options.SetTerminate();
  const auto offset = static_cast<size_t>(std::ranges::mismatch(bytes, before).in1 - bytes.begin());
  const bool isFlag = offset < kSearchedBytes && before[offset] == 0 && bytes[offset] == 1;
  options.UnsetTerminate();
  return isFlag && std::ranges::equal(bytes, before) ? std::optional(offset) : std::nullopt;
}

template <typename Ports>
size_t findPort(const Ports &ports, const std::string &name, const auto &nameOf) {
  const auto found =
      std::ranges::find_if(ports, [&](const auto &port) { return nameOf(port) == name; });
  if (found == ports.end())
    throw std::runtime_error(
        std::format("the pack and its node do not agree on the tensor \"{}\"", name));
  return static_cast<size_t>(found - ports.begin());
}

} // namespace

void followRunOptions(const OrtRunOptions *options) {
  static const std::optional<size_t> kOffset = findTerminateOffset();
  terminateFlag = options != nullptr && kOffset
                      ? reinterpret_cast<const unsigned char *>(options) + *kOffset
                      : nullptr;
}

Kernel::Kernel(std::shared_ptr<Device> device, vkpack::Model model, Ort::ConstNode fused)
    : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION}, device(std::move(device)),
      model(std::move(model)) {
  // ONNX Runtime chooses the order of a fused node's tensors.
  const vkpack_pack_desc &pack = *this->model.desc().pack;
  const std::vector<Ort::ConstValueInfo> given = fused.GetInputs();
  for (const vkpack_tensor_desc *input : std::span(pack.inputs, pack.input_count))
    inputs.push_back(findPort(given, input->name, [](Ort::ConstValueInfo port) {
      return port != nullptr ? port.GetName() : "";
    }));
  for (const Ort::ConstValueInfo output : fused.GetOutputs())
    outputs.push_back(findPort(std::span(pack.outputs, pack.output_count), output.GetName(),
                               [](const vkpack_tensor_desc *port) { return port->name; }));

  CreateState = [](OrtNodeComputeInfo *self, OrtNodeComputeContext *,
                   void **state) noexcept -> OrtStatus * {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo *self, void *, OrtKernelContext *context) noexcept {
    return guard([&] { static_cast<Kernel *>(self)->run(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo *, void *) noexcept {};
}

void Kernel::setInput(vkpack::Session &session, size_t index, Ort::ConstValue value) const {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const std::vector<int64_t> shape = type.GetShape();
  auto info = vkpack::blank<vkpack_tensor_info>();
  info.index = index;
  info.type = type.GetElementType();
  info.rank = static_cast<uint32_t>(shape.size());
  info.shape = shape.data();
  info.byte_count = value.GetTensorSizeInBytes();
  if (info.byte_count != 0 && device->holds(Ort::GetEpApi().Value_GetMemoryDevice(value)))
    info.buffer = device->locate(value.GetTensorRawData());
  else
    info.data = value.GetTensorRawData();
  vkpack::check(vkpack_session_set_input(session.get(), &info));
}

void Kernel::takeOutput(vkpack::Session &session, Ort::KernelContext context,
                        size_t position) const {
  const vkpack_tensor_desc *desc = nullptr;
  vkpack::check(vkpack_session_get_output(session.get(), outputs[position], &desc, nullptr));
  Ort::UnownedValue value = context.GetOutput(position, desc->shape, desc->rank);
  if (value.GetTensorSizeInBytes() != desc->byte_count)
    throw std::runtime_error(
        std::format("output \"{}\" has another type than the pack's", desc->name));
  if (desc->byte_count != 0)
    vkpack::check(vkpack_session_copy_output(session.get(), outputs[position],
                                             device->locate(value.GetTensorMutableRawData())));
}

void Kernel::run(Ort::KernelContext context) {
  std::unique_lock lock(mutex);
  if (idle.empty()) {
    auto info = vkpack::blank<vkpack_session_info>();
    info.flags = VKPACK_SESSION_CANCELLABLE;
    // Sessions with one seed would draw the same numbers.
    info.seed = sessionCount++ == 0 ? 0 : std::random_device()();
    vkpack::Session fresh(model, info);
    for (size_t i = 0; i < model.desc().pack->output_count; ++i)
      vkpack::check(vkpack_session_set_output_wanted(fresh.get(), i, 0));
    idle.push_back(std::move(fresh));
  }
  vkpack::Session session = std::move(idle.back());
  idle.pop_back();
  lock.unlock();

  // After a failure the session is dropped, which waits for the device.
  for (size_t i = 0; i < inputs.size(); ++i)
    setInput(session, i, context.GetInput(inputs[i]));
  session.start();
  while (!session.wait(kPollNanoseconds))
    if (terminateFlag != nullptr && *terminateFlag != 0)
      throw Ort::Exception("the run was cancelled, as its terminate flag was set", ORT_FAIL);
  for (size_t position = 0; position < outputs.size(); ++position)
    takeOutput(session, context, position);
  lock.lock();
  idle.push_back(std::move(session));
}

} // namespace vkmlc::provider
