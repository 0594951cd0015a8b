#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace vkpack::format {

/// The line ending shows a transfer that rewrote the file as text.
inline constexpr std::array<char, 8> kMagic = {'V', 'K', 'P', 'A', 'C', 'K', '\r', '\n'};
/// Each format since the oldest has only appended fields, so one reader serves all.
inline constexpr uint32_t kOldestVersion = 3, kVersion = 4;

/// The largest minStorageBufferOffsetAlignment that Vulkan allows.
inline constexpr uint64_t kBindingAlignment = 256;
/// The size of a carried buffer of counts.
inline constexpr uint64_t kCountsBytes = 256;
/// The size of a uniform buffer with a kernel's constants.
inline constexpr uint64_t kConstantsBytes = 256;

/// The weights start on a page, so that they can be mapped.
inline constexpr uint64_t kWeightsAlignment = 4096;

/// A pack is this header, the FlatBuffer of pack.fbs, zeros up to `weightsOffset`, and the weights.
struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t flags = 0; ///< None is defined; a reader refuses those that it does not know.
  uint64_t metadataBytes = 0;
  uint64_t metadataChecksum = 0; ///< XXH3, 64 bits.
  uint64_t weightsOffset = 0;
  uint64_t weightsBytes = 0;
  uint64_t weightsChecksum = 0; ///< XXH3, 64 bits.
  uint64_t reserved = 0;
};

static_assert(sizeof(FileHeader) == 64);
static_assert(std::endian::native == std::endian::little, "packs are little-endian");

} // namespace vkpack::format
