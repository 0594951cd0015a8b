#include "runtime/Model.h"

#include "runtime/Tensor.h"
#include "runtime/Transfer.h"
#include "runtime/VariantChoice.h"

namespace vkpack {
namespace {

std::vector<Buffer> uploadWeights(const Device &device, const PackFile &pack,
                                  const format::Variant &variant) {
  const auto &blocks = *pack.metadata()->root().weight_blocks();
  std::vector<Buffer> buffers(blocks.size());
  for (const uint32_t index : weightBlocksOf(variant)) {
    const format::WeightBlock &block = *blocks[index];
    buffers[index] =
        Buffer(device, bufferBytes(block.byte_count()), MemoryUse::Device, "the weights");
    upload(device, buffers[index], block.byte_count(),
           [&](uint64_t byteOffset, std::span<std::byte> chunk) {
             pack.readWeights(block.byte_offset() + byteOffset, chunk);
           });
  }
  return buffers;
}

} // namespace

Model::Model(const Device &device, const PackFile &pack, std::string_view target)
    : owner(device), packMetadata(pack.metadata()),
      variantIndex(chooseVariant(*packMetadata, device.physical(), target)),
      modelDesc{.pack = &packMetadata->desc(),
                .variant = packMetadata->desc().variants[variantIndex]},
      weightBlocks(uploadWeights(device, pack, variant())),
      pipelines(createPipelines(device, variant())) {}

} // namespace vkpack
