#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace vkmlc {

/// What a model with no path is called.
inline constexpr const char *kUnnamedModel = "model.onnx";

/// Where a model is. The bytes are borrowed.
struct ModelSource {
  /// External data lies in its folder. Empty for bytes that have no folder.
  std::filesystem::path path;
  /// If they are given, the file at `path` is not read.
  std::optional<std::string_view> bytes;
  /// By location, in place of files.
  std::map<std::string, std::string_view> externalData;
};

} // namespace vkmlc
