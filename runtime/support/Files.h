// Files by their names in UTF-8.
#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <span>

namespace vkpack {

/// A whole file, to be read in place. Fails with VKPACK_IO_ERROR.
class MappedFile {
public:
  explicit MappedFile(const char *path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const { return {start, byteCount}; }
  /// Whether `path` is a name of this file.
  [[nodiscard]] bool isAt(const char *path) const;
  /// Reading what a file has lost would end the process, so ask this first.
  void checkIsWhole() const;
  /// Takes a part that has been read out of the process's memory. It can be read again.
  void release(std::span<const std::byte> part) const;

private:
  std::filesystem::path name;
  std::byte *start = nullptr;
  size_t byteCount = 0;
  /// Follows the file that is mapped, even if its name is given to another.
  mutable std::ifstream stream;
  mutable std::mutex streamMutex;
};

/// Whether there is a file or a folder, as opposed to nothing, a pipe or a device.
bool holdsAnything(const char *path);

/// Follows links. Leaves the file as it was, and says nothing, if it cannot be replaced whole.
void replaceFileIfPossible(const char *path, std::span<const std::byte> bytes);

} // namespace vkpack
