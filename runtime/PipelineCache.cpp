#include "runtime/PipelineCache.h"

#include <xxhash.h>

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
  const std::vector<uint32_t> &widths = device.physical().preservedFloatWidths;
  return {.magic = {'V', 'K', 'C', 'A', 'C', 'H', 'E', '1'},
          .contents =
              XXH3_64bits_withSeed(widths.data(), widths.size() * sizeof(uint32_t), contents),
          .checksum = XXH3_64bits(payload.data(), payload.size()),
          .pointerBytes = sizeof(void *),
          .vendorId = device.physical().vendorId,
          .driver = device.physical().cacheIdentity};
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
    if (result != VK_SUCCESS) // Not all that it announced, so none of it is trusted.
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

} // namespace vkpack
