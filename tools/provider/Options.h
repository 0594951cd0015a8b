#pragma once

#include "tools/provider/Ort.h"

#include <vector>

namespace vkmlc::provider {

/// What a session says of the provider. docs/provider.md lists the keys.
struct Options {
  /// Throws std::invalid_argument for a key that it does not know.
  explicit Options(const OrtSessionOptions &session);

  /// For the compiler, but for the ranges of sizes, which apply where a subgraph has them.
  std::vector<std::string> flags;
  std::vector<std::string> dims;
  std::string tuningFile, variant;
  /// Empty if nothing is cached.
  std::filesystem::path cacheFolder;
  uint64_t cacheBytes = uint64_t{4} << 30;

  /// ONNX Runtime's own, for models with EPContext nodes.
  bool writesContext = false, embedsContext = false;
  std::filesystem::path contextPath;
  std::string contextPrefix;
};

} // namespace vkmlc::provider
