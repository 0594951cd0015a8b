#include "runtime/pack/PackFile.h"

#include "runtime/format/FileHeader.h"
#include "runtime/support/Error.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace vkpack {
namespace {

using format::FileHeader;

constexpr size_t kChunkBytes = size_t{4} << 20;

/// Checks the header that the file starts with against its size.
FileHeader readHeader(std::span<const std::byte> start) {
  const uint64_t fileBytes = start.size();
  if (start.empty())
    fail(VKPACK_BAD_PACK, "not a pack: it is empty");
  if (std::string_view(reinterpret_cast<const char *>(start.data()), start.size())
          .starts_with("version https://git-lfs"))
    fail(VKPACK_BAD_PACK, "not a pack: it is a Git LFS pointer; fetch it with `git lfs pull`");
  const auto magic = std::as_bytes(std::span(format::kMagic));
  if (std::memcmp(start.data(), magic.data(), std::min(start.size(), magic.size())) != 0)
    fail(VKPACK_BAD_PACK, "not a pack: it lacks the signature that vkmlc writes");
  FileHeader header;
  if (start.size() < sizeof header)
    fail(VKPACK_BAD_PACK, "the pack is truncated: it has only {} bytes", start.size());
  std::memcpy(&header, start.data(), sizeof header);

  if (header.version < format::kOldestVersion || header.version > format::kVersion)
    fail(VKPACK_BAD_PACK, "the pack has the {} format version {}; this runtime reads {} to {}",
         header.version > format::kVersion ? "newer" : "older", header.version,
         format::kOldestVersion, format::kVersion);
  if (header.flags != 0)
    fail(VKPACK_BAD_PACK, "the pack has flags that this runtime does not know: {}", header.flags);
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

} // namespace

PackFile::PackFile(const char *path) {
  try {
    bytes = file.emplace(path).bytes();
    parse();
  } catch (const Error &error) {
    fail(error.status(), "{}: {}", path, error.what());
  }
}

PackFile::PackFile(std::span<const std::byte> bytes) : bytes(bytes) { parse(); }

template <typename Visit>
void PackFile::forEachChunk(std::span<const std::byte> part, Visit visit) const {
  while (!part.empty()) {
    const std::span chunk = part.first(std::min(part.size(), kChunkBytes));
    if (file)
      file->checkIsWhole();
    visit(chunk);
    if (file)
      file->release(chunk);
    part = part.subspan(chunk.size());
  }
}

void PackFile::readBlock(std::span<const format::WeightPart> parts, uint64_t byteOffset,
                         std::span<std::byte> into) const {
  std::byte *next = into.data();
  for (const format::WeightPart &part : parts) {
    const uint64_t first = std::max(part.block_offset(), byteOffset);
    const uint64_t end =
        std::min<uint64_t>(part.block_offset() + part.byte_count(), byteOffset + into.size());
    if (first >= end)
      continue;
    std::byte *start = into.data() + (first - byteOffset);
    std::fill(std::exchange(next, start), start, std::byte{0});
    forEachChunk(
        weights.subspan(static_cast<size_t>(part.pack_offset() + (first - part.block_offset())),
                        static_cast<size_t>(end - first)),
        [&](auto chunk) { next = std::copy(chunk.begin(), chunk.end(), next); });
  }
  std::fill(next, into.data() + into.size(), std::byte{0});
}

void PackFile::parse() {
  const FileHeader header = readHeader(bytes);
  if (header.metadataBytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail(VKPACK_BAD_PACK, "the pack's metadata is too large: {} bytes", header.metadataBytes);
  const auto flatBuffer = bytes.subspan(sizeof header, static_cast<size_t>(header.metadataBytes));
  metadataChecksum = XXH3_64bits(flatBuffer.data(), flatBuffer.size());
  checkSum(metadataChecksum, header.metadataChecksum, "metadata");
  checked = std::make_shared<const Metadata>(flatBuffer, header.weightsBytes);

  weights = bytes.subspan(static_cast<size_t>(header.weightsOffset));
  if (std::any_of(flatBuffer.data() + flatBuffer.size(), weights.data(),
                  [](std::byte each) { return each != std::byte{0}; }))
    fail(VKPACK_BAD_PACK, "the pack is damaged: the padding before its weights is not zero");
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  forEachChunk(weights, [&](auto chunk) { XXH3_64bits_update(&hash, chunk.data(), chunk.size()); });
  checkSum(XXH3_64bits_digest(&hash), header.weightsChecksum, "weights");
}

} // namespace vkpack
