#pragma once

#include "tools/provider/Device.h"

namespace vkmlc::provider {

/// What ONNX Runtime calls for a fused node. Each run that is under way has a session to itself.
class Kernel : public OrtNodeComputeInfo {
public:
  Kernel(std::shared_ptr<Device> device, vkpack::Model model, Ort::ConstNode fused);

private:
  void run(Ort::KernelContext context);
  void setInput(vkpack::Session &session, size_t index, Ort::ConstValue value) const;
  void takeOutput(vkpack::Session &session, Ort::KernelContext context, size_t position) const;

  std::shared_ptr<Device> device;
  vkpack::Model model;
  /// The node's position for each of the pack's inputs, and the pack's for each of the node's
  /// outputs.
  std::vector<size_t> inputs, outputs;
  std::mutex mutex;
  std::vector<vkpack::Session> idle;
  uint64_t sessionCount = 0;
};

/// The runs of this thread's kernels end early once these options say to terminate. May be null.
void followRunOptions(const OrtRunOptions *options);

} // namespace vkmlc::provider
