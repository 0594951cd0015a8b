#include "runtime/vulkan/Transfer.h"

#include "runtime/vulkan/Commands.h"

#include <algorithm>

namespace vkpack {
namespace {

constexpr uint64_t kStagingBytes = uint64_t{8} << 20;

} // namespace

void upload(const Device &device, const Buffer &to, uint64_t byteCount, const ChunkVisitor &fill) {
  const Buffer staging(device, to.data() != nullptr ? 0 : std::min(byteCount, kStagingBytes),
                       MemoryUse::StagedUpload, "staging an upload");
  for (uint64_t offset = 0; offset < byteCount; offset += kStagingBytes) {
    const uint64_t chunkBytes = std::min(byteCount - offset, kStagingBytes);
    fill(offset, {staging ? staging.data() : to.data() + offset, static_cast<size_t>(chunkBytes)});
    staging.flush();
    if (staging)
      copyOnDevice(device, staging.region(), to.region().part(offset, chunkBytes), chunkBytes);
  }
  to.flush();
}

void download(const Device &device, const Buffer &from, uint64_t byteCount,
              const ChunkVisitor &take) {
  const Buffer staging(device, std::min(byteCount, kStagingBytes), MemoryUse::StagedReadback,
                       "staging a download");
  for (uint64_t offset = 0; offset < byteCount; offset += kStagingBytes) {
    const uint64_t chunkBytes = std::min(byteCount - offset, kStagingBytes);
    copyOnDevice(device, from.region().part(offset, chunkBytes), staging.region(), chunkBytes);
    staging.invalidate();
    take(offset, {staging.data(), static_cast<size_t>(chunkBytes)});
  }
}

void copyOnDevice(const Device &device, const Region &from, const Region &to, uint64_t byteCount) {
  Commands commands(device);
  commands.barrier(kKernels | kCopies, kCopies);
  commands.copyInParts(from, to, byteCount);
  commands.barrier(kCopies, kKernels | kHostReads);
  commands.finishRecording();
  commands.submit();
  commands.wait();
}

} // namespace vkpack
