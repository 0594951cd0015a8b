#include "runtime/PackFile.h"

#include "runtime/Error.h"
#include "runtime/format/FileHeader.h"

#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace vkpack {
namespace {

using format::FileHeader;

/// Checks the header that `start` begins with against the size of the whole file.
FileHeader readHeader(std::span<const std::byte> start, uint64_t fileBytes) {
  if (start.empty())
    fail(VKPACK_BAD_PACK, "not a pack: it is empty");
  const auto magic = std::as_bytes(std::span(format::kMagic));
  if (std::memcmp(start.data(), magic.data(), std::min(start.size(), magic.size())) != 0)
    fail(VKPACK_BAD_PACK, "not a pack: it lacks the signature that vkmlc writes");
  FileHeader header;
  if (start.size() < sizeof header)
    fail(VKPACK_BAD_PACK, "the pack is truncated: it has only {} bytes", start.size());
  std::memcpy(&header, start.data(), sizeof header);

  if (header.version > format::kVersion)
    fail(VKPACK_BAD_PACK, "the pack has the newer format version {}; this runtime reads {}",
         header.version, format::kVersion);
  if (header.flags != 0)
    fail(VKPACK_BAD_PACK, "the pack has flags that this runtime does not know: {:#x}",
         header.flags);
  if (header.version == 0 || header.reserved != 0 || header.weightsOffset < sizeof header ||
      header.weightsOffset % format::kWeightsAlignment != 0 ||
      header.metadataBytes > header.weightsOffset - sizeof header ||
      header.weightsBytes > UINT64_MAX - header.weightsOffset)
    fail(VKPACK_BAD_PACK, "the pack is damaged: its header is inconsistent");

  const uint64_t expected = header.weightsOffset + header.weightsBytes;
  if (fileBytes != expected)
    fail(VKPACK_BAD_PACK, "the pack is {}: it has {} bytes, but its header says {}",
         fileBytes < expected ? "truncated" : "damaged", fileBytes, expected);
  return header;
}

void checkSum(std::span<const std::byte> bytes, uint64_t checksum, const char *part) {
  if (XXH3_64bits(bytes.data(), bytes.size()) != checksum)
    fail(VKPACK_BAD_PACK, "the pack is damaged: the checksum of its {} is wrong", part);
}

std::vector<std::byte> readPack(const std::filesystem::path &path) {
  std::error_code code;
  const uint64_t fileBytes = std::filesystem::file_size(path, code);
  if (code)
    fail(VKPACK_IO_ERROR, "cannot read it: {}", code.message());

  errno = 0;
  std::ifstream file(path, std::ios::binary);
  std::vector<std::byte> contents;
  const auto readUpTo = [&](uint64_t end) {
    const size_t start = contents.size();
    if (end > contents.max_size())
      throw std::bad_alloc();
    contents.resize(end);
    if (!file.read(reinterpret_cast<char *>(contents.data() + start),
                   static_cast<std::streamsize>(end - start)))
      fail(VKPACK_IO_ERROR, "cannot read it: {}",
           std::generic_category().message(errno != 0 ? errno : EIO));
  };
  // The header comes first, so that a large file of another kind is refused without being read.
  readUpTo(std::min<uint64_t>(fileBytes, sizeof(FileHeader)));
  readHeader(contents, fileBytes);
  readUpTo(fileBytes);
  return contents;
}

} // namespace

PackFile::PackFile(const char *path) {
  try {
    contents = readPack(std::u8string(path, path + std::strlen(path)));
    parse(contents);
  } catch (const Error &error) {
    fail(error.status(), "{}: {}", path, error.what());
  }
}

PackFile::PackFile(std::span<const std::byte> bytes) { parse(bytes); }

void PackFile::parse(std::span<const std::byte> bytes) {
  const FileHeader header = readHeader(bytes, bytes.size());
  const auto beforeWeights = bytes.first(header.weightsOffset).subspan(sizeof header);
  const auto flatBuffer = beforeWeights.first(header.metadataBytes);
  weightBytes = bytes.subspan(header.weightsOffset);

  checkSum(flatBuffer, header.metadataChecksum, "metadata");
  if (std::ranges::any_of(beforeWeights.subspan(flatBuffer.size()),
                          [](std::byte each) { return each != std::byte{0}; }))
    fail(VKPACK_BAD_PACK, "the pack is damaged: the padding before its weights is not zero");
  checkSum(weightBytes, header.weightsChecksum, "weights");
  checked = std::make_shared<const Metadata>(flatBuffer, weightBytes.size());
}

} // namespace vkpack
