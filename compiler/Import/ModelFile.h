#pragma once

#include "dialects/NN/HostTensor.h"

#include "onnx/onnx_pb.h"

#include <filesystem>

namespace vkmlc {

/// An ONNX file and the external data beside it. Every method may throw a Refusal.
class ModelFile {
public:
  explicit ModelFile(const std::filesystem::path &path);

  const onnx::ModelProto &getProto() const { return *model; }
  /// `tensor` must be part of this model. Raw and external data are shared, not copied.
  nn::HostTensor readTensor(const onnx::TensorProto &tensor) const;

private:
  std::shared_ptr<onnx::ModelProto> model = std::make_shared<onnx::ModelProto>();
  std::filesystem::path path;
};

} // namespace vkmlc
