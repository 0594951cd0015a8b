#include "runtime/PackFile.h"

#include "runtime/Error.h"
#include "runtime/format/FileHeader.h"

#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <vector>

namespace vkpack {
namespace {

using format::FileHeader;

/// Small enough to stay in the cache between being read and being checked.
constexpr uint64_t kChunkBytes = 256 << 10;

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

  if (header.version != format::kVersion)
    fail(VKPACK_BAD_PACK, "the pack has the {} format version {}; this runtime reads {}",
         header.version > format::kVersion ? "newer" : "older", header.version, format::kVersion);
  if (header.flags != 0)
    fail(VKPACK_BAD_PACK, "the pack has flags that this runtime does not know: {:#x}",
         header.flags);
  if (header.reserved != 0 || header.weightsOffset < sizeof header ||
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

void checkSum(uint64_t actual, uint64_t expected, const char *part) {
  if (actual != expected)
    fail(VKPACK_BAD_PACK, "the pack is damaged: the checksum of its {} is wrong", part);
}

[[noreturn]] void failToRead() {
  fail(VKPACK_IO_ERROR, "cannot read it: {}",
       std::generic_category().message(errno != 0 ? errno : EIO));
}

} // namespace

PackFile::PackFile(const char *path) : name(path) {
  try {
    const std::filesystem::path where = std::u8string(name.begin(), name.end());
    std::error_code code;
    const uint64_t fileBytes = std::filesystem::file_size(where, code);
    if (code)
      fail(VKPACK_IO_ERROR, "cannot read it: {}", code.message());
    errno = 0;
    file.open(where, std::ios::binary);
    if (!file)
      failToRead();
    parse(fileBytes);
  } catch (const Error &error) {
    fail(error.status(), "{}: {}", name, error.what());
  }
}

PackFile::PackFile(std::span<const std::byte> bytes) : borrowed(bytes) { parse(bytes.size()); }

void PackFile::read(uint64_t byteOffset, std::span<std::byte> into) const {
  if (!file.is_open()) {
    std::ranges::copy(borrowed.subspan(byteOffset, into.size()), into.begin());
    return;
  }
  const std::scoped_lock lock(fileMutex);
  errno = 0;
  file.clear();
  file.seekg(static_cast<std::streamoff>(byteOffset));
  if (!file.read(reinterpret_cast<char *>(into.data()), static_cast<std::streamsize>(into.size())))
    failToRead();
}

void PackFile::readWeights(uint64_t byteOffset, std::span<std::byte> into) const {
  try {
    read(weightsOffset + byteOffset, into);
  } catch (const Error &error) {
    fail(error.status(), "{}: {}", name, error.what());
  }
}

void PackFile::parse(uint64_t fileBytes) {
  std::vector<std::byte> bytes;
  const auto load = [&](uint64_t start, uint64_t byteCount) -> std::span<const std::byte> {
    bytes.resize(byteCount);
    read(start, bytes);
    return bytes;
  };
  const auto forEachChunk = [&](uint64_t start, uint64_t end, auto visit) {
    for (; start < end; start += kChunkBytes)
      visit(load(start, std::min(end - start, kChunkBytes)));
  };

  const FileHeader header =
      readHeader(load(0, std::min<uint64_t>(fileBytes, sizeof header)), fileBytes);
  weightsOffset = header.weightsOffset;
  if (header.metadataBytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail(VKPACK_BAD_PACK, "the pack's metadata is too large: {} bytes", header.metadataBytes);
  const auto flatBuffer = load(sizeof header, header.metadataBytes);
  checkSum(XXH3_64bits(flatBuffer.data(), flatBuffer.size()), header.metadataChecksum, "metadata");
  checked = std::make_shared<const Metadata>(flatBuffer, header.weightsBytes);

  forEachChunk(sizeof header + header.metadataBytes, weightsOffset, [](auto chunk) {
    if (std::ranges::any_of(chunk, [](std::byte each) { return each != std::byte{0}; }))
      fail(VKPACK_BAD_PACK, "the pack is damaged: the padding before its weights is not zero");
  });
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  forEachChunk(weightsOffset, fileBytes,
               [&](auto chunk) { XXH3_64bits_update(&hash, chunk.data(), chunk.size()); });
  checkSum(XXH3_64bits_digest(&hash), header.weightsChecksum, "weights");
}

} // namespace vkpack
