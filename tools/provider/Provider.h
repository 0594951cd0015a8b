#pragma once

#include "tools/provider/Device.h"
#include "tools/provider/Options.h"

namespace vkmlc::provider {

/// The provider of one session of ONNX Runtime.
class Provider : public OrtEp {
public:
  Provider(std::shared_ptr<Device> device, const OrtSessionOptions &session,
           const OrtLogger *logger);

private:
  struct Loaded {
    vkpack::Model model;
    /// Kept only to be written into an EPContext node.
    std::string pack;
  };

  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo *claims);
  [[nodiscard]] Loaded load(std::string pack) const;
  [[nodiscard]] Loaded find(Ort::ConstGraph subgraph);

  std::shared_ptr<Device> device;
  Options options;
  const OrtLogger *logger;
  /// A subgraph must compile before it is claimed. It waits here, under the first name that it
  /// gives.
  std::map<std::string, Loaded> claimed;
};

} // namespace vkmlc::provider
