#pragma once

#include "runtime/Metadata.h"

#include <memory>
#include <span>
#include <vector>

namespace vkpack {

/// A whole pack, checked.
class PackFile {
public:
  /// Reads the file, whose name is in UTF-8.
  explicit PackFile(const char *path);
  /// Borrows the bytes.
  explicit PackFile(std::span<const std::byte> bytes);

  /// Shared, so that a model can keep it and let the weights go.
  [[nodiscard]] const std::shared_ptr<const Metadata> &metadata() const { return checked; }
  [[nodiscard]] std::span<const std::byte> weights() const { return weightBytes; }

private:
  void parse(std::span<const std::byte> bytes);

  std::vector<std::byte> contents;
  std::shared_ptr<const Metadata> checked;
  std::span<const std::byte> weightBytes;
};

} // namespace vkpack
