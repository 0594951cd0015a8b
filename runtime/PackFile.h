#pragma once

#include "runtime/Metadata.h"

#include <fstream>
#include <memory>
#include <mutex>
#include <span>
#include <string>

namespace vkpack {

/// A whole pack, checked. A file's weights are read in chunks when they are needed, and not mapped:
/// a mapped file that is truncated kills the process.
class PackFile {
public:
  /// Opens the file, whose name is in UTF-8.
  explicit PackFile(const char *path);
  /// Borrows the bytes.
  explicit PackFile(std::span<const std::byte> bytes);

  /// Shared, so that a model can keep it and let the file go.
  [[nodiscard]] const std::shared_ptr<const Metadata> &metadata() const { return checked; }
  /// The offset is from the start of the weights. May be called from any thread.
  void readWeights(uint64_t byteOffset, std::span<std::byte> into) const;

private:
  void parse(uint64_t fileBytes);
  void read(uint64_t byteOffset, std::span<std::byte> into) const;

  std::string name;
  mutable std::ifstream file;
  mutable std::mutex fileMutex;
  std::span<const std::byte> borrowed; ///< In place of the file.
  uint64_t weightsOffset = 0;
  std::shared_ptr<const Metadata> checked;
};

} // namespace vkpack
