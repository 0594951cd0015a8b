#include "runtime/Model.h"

#include "runtime/Error.h"
#include "runtime/Tensor.h"
#include "runtime/Transfer.h"
#include "runtime/VariantChoice.h"

#include <future>

namespace vkpack {
namespace {

std::vector<Buffer> uploadWeights(const Device &device, const PackFile &pack,
                                  const format::Variant &variant) {
  const auto &blocks = *pack.metadata()->root().weight_blocks();
  std::vector<Buffer> buffers(blocks.size());
  for (const uint32_t index : weightBlocksOf(variant)) {
    const format::WeightBlock &block = *blocks[index];
    const uint64_t byteCount = bufferBytes(block.byte_count());
    // What the host can map of a discrete GPU's memory is scarce.
    if (device.physical().kind != VKPACK_DEVICE_DISCRETE_GPU && !device.forcesStaging())
      buffers[index] =
          Buffer::ifAvailable(device, byteCount, MemoryUse::DirectUpload, "the weights");
    if (!buffers[index])
      buffers[index] = Buffer(device, byteCount, MemoryUse::Device, "the weights");
    upload(device, buffers[index], block.byte_count(),
           [&](uint64_t byteOffset, std::span<std::byte> chunk) {
             pack.readWeights(block.byte_offset() + byteOffset, chunk);
           });
  }
  return buffers;
}

/// Vulkan wants UTF-8, which a node's name need not be.
std::string labelOf(const vkpack_dispatch_desc &dispatch) {
  std::string nodes;
  for (const char *node : std::span(dispatch.nodes, dispatch.node_count))
    appendItem(nodes, node);
  std::string label =
      formatted("{}: {}", dispatch.kernel_count != 0 ? dispatch.kernels[0] : "", nodes);
  std::ranges::replace_if(label, [](unsigned char each) { return each < ' ' || each > '~'; }, '?');
  return label.substr(0, 200);
}

} // namespace

Model::Model(const Device &device, const PackFile &pack, const vkpack_model_info &info)
    : owner(device), packMetadata(pack.metadata()),
      variantIndex(chooseVariant(*packMetadata, device.physical(),
                                 info.variant != nullptr ? info.variant : "")),
      modelDesc{.pack = &packMetadata->desc(),
                .variant = packMetadata->desc().variants[variantIndex],
                .buffer_usage =
                    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT} {
  if (neededFeatures(packMetadata->root(), variant()).contains("bufferDeviceAddress"))
    modelDesc.buffer_usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  for (const auto *dispatch :
       std::span(modelDesc.variant->dispatches, modelDesc.variant->dispatch_count))
    labels.push_back(labelOf(*dispatch));
  // The queue is used only by the caller's thread.
  auto compiling = std::async(std::launch::async | std::launch::deferred,
                              [&] { compile(pack.checksum() + variantIndex, info); });
  weightBlocks = uploadWeights(device, pack, variant());
  compiling.get();
}

void Model::compile(uint64_t contents, const vkpack_model_info &info) {
  const auto compileWith = [&](std::span<const std::byte> earlier) {
    pipelines = createPipelines(owner, variant(), cache.emplace(owner, contents, earlier).handle());
  };
  std::optional<MappedFile> file;
  try {
    compileWith(info.cache_path != nullptr
                    ? file.emplace(info.cache_path).bytes()
                    : std::span(static_cast<const std::byte *>(info.cache), info.cache_bytes));
  } catch (const Error &) {
    if (info.cache_path == nullptr && info.cache_bytes == 0)
      throw;
    compileWith({});
  }
  file.reset();
  modelDesc.used_cache = cache->isRestored();
  if (info.cache_path != nullptr && !cache->isRestored())
    modelDesc.cache_path_is_foreign = !cache->saveTo(info.cache_path);
}

std::span<const std::byte> Model::savedCache() const {
  const std::scoped_lock lock(savingMutex);
  if (saved.empty())
    saved = cache->save();
  return saved;
}

} // namespace vkpack
