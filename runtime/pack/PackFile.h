#pragma once

#include "runtime/pack/Metadata.h"
#include "runtime/support/Files.h"

#include <memory>

namespace vkpack {

/// A whole pack, checked. Of a file's weights, only a chunk at a time is in the process's memory.
class PackFile {
public:
  /// Opens the file, whose name is in UTF-8.
  explicit PackFile(const char *path);
  /// Borrows the bytes.
  explicit PackFile(std::span<const std::byte> bytes);

  /// Shared, so that a model can keep it and let the file go.
  [[nodiscard]] const std::shared_ptr<const Metadata> &metadata() const { return checked; }
  /// Tells packs with other kernels apart.
  [[nodiscard]] uint64_t checksum() const { return metadataChecksum; }
  [[nodiscard]] bool isAt(const char *path) const { return file && file->isAt(path); }
  /// Gives the bytes from `byteOffset` on of the block that has these parts. May be called from any
  /// thread.
  void readBlock(std::span<const format::WeightPart> parts, uint64_t byteOffset,
                 std::span<std::byte> into) const;

private:
  void parse();
  template <typename Visit>
  void forEachChunk(std::span<const std::byte> part, Visit visit) const;

  std::optional<MappedFile> file;
  std::span<const std::byte> bytes, weights;
  uint64_t metadataChecksum = 0;
  std::shared_ptr<const Metadata> checked;
};

} // namespace vkpack
