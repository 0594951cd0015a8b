#include "runtime/support/Files.h"

#include "runtime/support/Error.h"

#include <cerrno>
#include <cstring>
#include <random>

#ifdef _WIN32
#include <windows.h>
#else
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace vkpack {
namespace {

std::filesystem::path toPath(const char *text) {
  return std::u8string(text, text + std::strlen(text));
}

#ifdef _WIN32
void *map(const std::filesystem::path &path, size_t byteCount, std::error_code &code) {
  HANDLE file = CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                            nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  HANDLE mapping = file != INVALID_HANDLE_VALUE
                       ? CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr)
                       : nullptr;
  void *start =
      mapping != nullptr ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, byteCount) : nullptr;
  if (start == nullptr)
    code.assign(static_cast<int>(GetLastError()), std::system_category());
  if (mapping != nullptr)
    CloseHandle(mapping);
  if (file != INVALID_HANDLE_VALUE)
    CloseHandle(file);
  return start;
}
void unmap(void *start, size_t /*byteCount*/) { UnmapViewOfFile(start); }
// For pages that are not locked, this takes them out of the working set.
void forget(void *start, size_t byteCount) { VirtualUnlock(start, byteCount); }
#else
void *map(const std::filesystem::path &path, size_t byteCount, std::error_code &code) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void *start = file >= 0 ? mmap(nullptr, byteCount, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  if (start == MAP_FAILED)
    code.assign(errno, std::generic_category());
  if (file >= 0)
    close(file);
  return start;
}
void unmap(void *start, size_t byteCount) { munmap(start, byteCount); }
void forget(void *start, size_t byteCount) { madvise(start, byteCount, MADV_DONTNEED); }
#endif

} // namespace

MappedFile::MappedFile(const char *path) {
  std::error_code code;
  const uintmax_t fileBytes = std::filesystem::file_size(toPath(path), code);
  byteCount = static_cast<size_t>(fileBytes);
  if (!code && byteCount != fileBytes)
    code = std::make_error_code(std::errc::file_too_large);
  if (!code && byteCount != 0)
    start = static_cast<std::byte *>(map(toPath(path), byteCount, code));
  if (code)
    fail(code == std::errc::not_enough_memory ? VKPACK_OUT_OF_MEMORY : VKPACK_IO_ERROR,
         "cannot read it: {}", code.message());
  stream.open(toPath(path), std::ios::binary);
  name = absolute(toPath(path), code);
}

bool MappedFile::isAt(const char *path) const {
  std::error_code ignored;
  return equivalent(name, toPath(path), ignored);
}

void MappedFile::checkIsWhole() const {
  const std::scoped_lock lock(streamMutex);
  if (stream.seekg(0, std::ios::end).tellg() < static_cast<std::streamoff>(byteCount))
    fail(VKPACK_IO_ERROR, "cannot read it: the pack's file has shrunk since it was opened");
}

MappedFile::~MappedFile() {
  if (start != nullptr)
    unmap(start, byteCount);
}

void MappedFile::release(std::span<const std::byte> part) const {
  constexpr size_t kLargestPage = 65536;
  const auto offset = static_cast<size_t>(part.data() - start);
  forget(start + offset - (offset % kLargestPage), part.size() + (offset % kLargestPage));
}

bool holdsAnything(const char *path) {
  std::error_code ignored;
  const std::filesystem::file_status found = status(toPath(path), ignored);
  return is_regular_file(found) || is_directory(found);
}

void replaceFileIfPossible(const char *path, std::span<const std::byte> bytes) {
  namespace fs = std::filesystem;
  constexpr int kMaxLinks = 40;
  fs::path target = toPath(path);
  std::error_code code;
  if (is_other(target, code))
    return;
  for (int count = 0; count < kMaxLinks && is_symlink(target, code); ++count)
    target = target.parent_path() / read_symlink(target, code);
  if (const fs::file_type type = symlink_status(target, code).type();
      type != fs::file_type::regular && type != fs::file_type::not_found)
    return;
  fs::path draft = target;
  draft += formatted(".{}", std::random_device()());
  std::ofstream stream(draft, std::ios::binary);
  stream.write(reinterpret_cast<const char *>(bytes.data()),
               static_cast<std::streamsize>(bytes.size()));
  stream.close();
  if (stream)
    rename(draft, target, code);
  remove(draft, code);
}

} // namespace vkpack
