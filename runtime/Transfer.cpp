#include "runtime/Transfer.h"

#include "runtime/Commands.h"

#include <algorithm>

namespace vkpack {
namespace {

constexpr uint64_t kStagingBytes = uint64_t{8} << 20;

} // namespace

void upload(const Device &device, const Buffer &to, uint64_t byteCount, const ChunkVisitor &fill) {
  const Buffer staging(device, std::min(byteCount, kStagingBytes), MemoryUse::StagedUpload,
                       "staging an upload");
  for (uint64_t offset = 0; offset < byteCount; offset += kStagingBytes) {
    const uint64_t chunkBytes = std::min(byteCount - offset, kStagingBytes);
    fill(offset, {staging.data(), static_cast<size_t>(chunkBytes)});
    staging.flush();
    copyOnDevice(device, staging, to, {.dstOffset = offset, .size = chunkBytes});
  }
}

void download(const Device &device, const Buffer &from, uint64_t byteCount,
              const ChunkVisitor &take) {
  const Buffer staging(device, std::min(byteCount, kStagingBytes), MemoryUse::StagedReadback,
                       "staging a download");
  for (uint64_t offset = 0; offset < byteCount; offset += kStagingBytes) {
    const uint64_t chunkBytes = std::min(byteCount - offset, kStagingBytes);
    copyOnDevice(device, from, staging, {.srcOffset = offset, .size = chunkBytes});
    staging.invalidate();
    take(offset, {staging.data(), static_cast<size_t>(chunkBytes)});
  }
}

void copyOnDevice(const Device &device, const Buffer &from, const Buffer &to,
                  const VkBufferCopy &region) {
  const Commands commands(device);
  commands.barrier(kKernels | kCopies, kCopies);
  commands.copy(from, to, region);
  commands.barrier(kCopies, kKernels | kHostReads);
  commands.finishRecording();
  commands.runAndWait();
}

} // namespace vkpack
