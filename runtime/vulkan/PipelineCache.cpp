#include "runtime/vulkan/PipelineCache.h"

#include "runtime/support/Error.h"
#include "runtime/support/Files.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

namespace vkpack {
namespace {

struct Header {
  std::array<char, 8> magic;
  uint64_t contents;
  uint64_t checksum; ///< Of what follows.
  uint32_t pointerBytes;
  uint32_t vendorId;
  decltype(PhysicalDevice::cacheIdentity) driver;

  bool operator==(const Header &) const = default;
};

Header headerFor(const Device &device, uint64_t contents, std::span<const std::byte> payload) {
  // The same kernels are other pipelines with other execution modes.
  const std::vector<FloatMode> &modes = device.physical().floatModes;
  return {.magic = {'V', 'K', 'C', 'A', 'C', 'H', 'E', '1'},
          .contents =
              XXH3_64bits_withSeed(modes.data(), modes.size() * sizeof(FloatMode), contents),
          .checksum = XXH3_64bits(payload.data(), payload.size()),
          .pointerBytes = sizeof(void *),
          .vendorId = device.physical().vendorId,
          .driver = device.physical().cacheIdentity};
}

/// However stale or short it is. One whose magic is damaged is known by the driver's identity.
bool isCacheFile(const Device &device, const char *path) try {
  const MappedFile file(path);
  if (file.bytes().empty())
    return true;
  const Header ours = headerFor(device, 0, {});
  Header found{.magic = ours.magic};
  std::memcpy(&found, file.bytes().data(), std::min(file.bytes().size(), sizeof found));
  // The magic's last character is the version of the header.
  return std::equal(ours.magic.begin(), ours.magic.end() - 1, found.magic.begin()) ||
         (found.pointerBytes == ours.pointerBytes && found.driver == ours.driver);
} catch (const Error &) {
  return false;
}

} // namespace

PipelineCache::PipelineCache(const Device &device, uint64_t contents,
                             std::span<const std::byte> saved)
    : device(&device), contents(contents), restored(isSound(device, contents, saved)) {
  saved = restored ? saved.subspan(sizeof(Header)) : saved.first(0);
  cache = device.create(device.vk().vkCreatePipelineCache, device.vk().vkDestroyPipelineCache,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                         .initialDataSize = saved.size(),
                         .pInitialData = saved.data()},
                        "create a pipeline cache");
}

bool PipelineCache::isSound(const Device &device, uint64_t contents,
                            std::span<const std::byte> saved) {
  Header header{};
  if (saved.size() <= sizeof header)
    return false;
  std::memcpy(&header, saved.data(), sizeof header);
  return header.contents == headerFor(device, contents, {}).contents &&
         header == headerFor(device, contents, saved.subspan(sizeof header));
}

std::vector<std::byte> PipelineCache::save() const {
  const auto get = [&](size_t &byteCount, void *into) {
    const VkResult result =
        device->vk().vkGetPipelineCacheData(device->handle(), *cache, &byteCount, into);
    check(result, "read the pipeline cache");
    // Some Android drivers say this with room to spare, and what they wrote cannot be trusted.
    if (result == VK_INCOMPLETE)
      byteCount = 0;
  };
  size_t byteCount = 0;
  get(byteCount, nullptr);
  std::vector<std::byte> bytes(sizeof(Header) + byteCount);
  get(byteCount, bytes.data() + sizeof(Header));
  bytes.resize(sizeof(Header) + byteCount);
  const Header header = headerFor(*device, contents, std::span(bytes).subspan(sizeof(Header)));
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

bool PipelineCache::saveTo(const char *path) const {
  const std::vector<std::byte> bytes = save();
  if (holdsAnything(path) && !isCacheFile(*device, path))
    return false;
  replaceFileIfPossible(path, bytes);
  return true;
}

} // namespace vkpack
