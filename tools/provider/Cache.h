#pragma once

#include "tools/provider/Options.h"

#include <optional>
#include <span>
#include <string_view>

namespace vkmlc::provider {

/// 32 hexadecimal digits that depend on each of the parts, and on where they end.
std::string digest(std::span<const std::string_view> parts);

/// Files named by a digest, in a folder that processes share. A file appears whole or not at all,
/// and those that were used longest ago make room. A folder that cannot be written only caches
/// nothing.
class Cache {
public:
  explicit Cache(const Options &options)
      : folder(options.cacheFolder), maxBytes(options.cacheBytes) {}

  [[nodiscard]] std::optional<std::string> read(const std::string &name) const;
  void write(const std::string &name, std::string_view bytes) const;
  /// For a file that libvkpack keeps up to date, after which comes `trim`. Empty if there is no
  /// cache.
  [[nodiscard]] std::string prepare(const std::string &name) const;
  void trim() const;

private:
  std::filesystem::path folder;
  uint64_t maxBytes;
};

std::string readFile(const std::filesystem::path &path);

} // namespace vkmlc::provider
