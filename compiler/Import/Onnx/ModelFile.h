#pragma once

#include "compiler/Import/Onnx/ModelSource.h"
#include "dialects/NN/HostTensor.h"

#include "onnx/onnx_pb.h"

#include <deque>

namespace vkmlc {

/// Of graphs and functions.
inline constexpr int kMaxNesting = 64;
inline constexpr size_t kMaxRank = 32;

/// Throws a Refusal past the limit.
void checkRank(size_t rank, const std::string &subject);

/// An ONNX model and its external data, which copies share. Every method may throw a Refusal.
class ModelFile {
public:
  explicit ModelFile(ModelSource source);

  /// That of its file, without the folder.
  std::string getName() const;
  const onnx::ModelProto &getProto() const { return *model; }
  /// Only while no tensor that was read from it is in use.
  onnx::ModelProto &editProto() { return *model; }
  /// `tensor` must be part of this model. Raw and external data are shared, not copied.
  nn::HostTensor readTensor(const onnx::TensorProto &tensor) const;
  /// Makes the tensors of `function` part of this model.
  const onnx::FunctionProto &adopt(onnx::FunctionProto function) const {
    return protos->adopted.emplace_back(std::move(function));
  }

private:
  struct Protos {
    onnx::ModelProto model;
    std::deque<onnx::FunctionProto> adopted;
  };

  nn::HostTensor readElements(const onnx::TensorProto &tensor, ElementType type,
                              const Extents &extents) const;

  std::shared_ptr<Protos> protos = std::make_shared<Protos>();
  std::shared_ptr<onnx::ModelProto> model{protos, &protos->model};
  ModelSource source;
};

} // namespace vkmlc
