#include "runtime/Model.h"

#include "runtime/Commands.h"
#include "runtime/VariantChoice.h"

#include <algorithm>
#include <cstring>

namespace vkpack {
namespace {

constexpr size_t kStagingBytes = size_t{8} << 20;

Buffer uploadWeights(const Device &device, std::span<const std::byte> weights) {
  Buffer buffer(device, weights.size(), MemoryUse::Device, "the weights");
  const Buffer staging(device, std::min(weights.size(), kStagingBytes), MemoryUse::StagedUpload,
                       "staging the weights");
  for (size_t offset = 0; offset < weights.size(); offset += kStagingBytes) {
    const size_t byteCount = std::min(weights.size() - offset, kStagingBytes);
    std::memcpy(staging.data(), weights.data() + offset, byteCount);
    staging.flush();
    const Commands commands(device);
    commands.copy(staging, buffer, offset, byteCount);
    commands.barrier(kCopies, kKernels);
    commands.finishRecording();
    commands.runAndWait();
  }
  return buffer;
}

} // namespace

Model::Model(const Device &device, const PackFile &pack, std::string_view target)
    : owner(device), packMetadata(pack.metadata()),
      variantIndex(chooseVariant(packMetadata->root(), device.physical(), target)),
      modelDesc{.pack = &packMetadata->desc(),
                .variant = packMetadata->desc().variants[variantIndex]},
      weightBuffer(uploadWeights(device, pack.weights())),
      pipelines(createPipelines(device, variant())) {}

} // namespace vkpack
