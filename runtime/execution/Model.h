#pragma once

#include "runtime/execution/Pipeline.h"
#include "runtime/pack/PackFile.h"
#include "runtime/pack/WeightBlocks.h"
#include "runtime/vulkan/Buffer.h"
#include "runtime/vulkan/PipelineCache.h"

namespace vkpack {

/// One variant of a pack on a device: all that its sessions share.
class Model {
public:
  Model(const Device &device, const PackFile &pack, const vkpack_model_info &info);

  [[nodiscard]] const Device &device() const { return owner; }
  [[nodiscard]] const Metadata &metadata() const { return *packMetadata; }
  [[nodiscard]] const format::Variant &variant() const {
    return *packMetadata->root().variants()->Get(variantIndex);
  }
  [[nodiscard]] const vkpack_model_desc &desc() const { return modelDesc; }
  [[nodiscard]] const Buffer &weights(uint32_t block) const { return weightBlocks[block]; }
  [[nodiscard]] const Pipeline &pipeline(uint32_t kernel) const { return pipelines[kernel]; }
  /// Whether any kernel does, so that a recording may serve other sizes.
  [[nodiscard]] bool buffersConstants() const {
    return std::any_of(variant().kernels()->begin(), variant().kernels()->end(),
                       [](const format::Kernel *kernel) { return kernel->buffers_constants(); });
  }
  /// For debuggers.
  [[nodiscard]] const char *label(uint32_t dispatch) const { return labels[dispatch].c_str(); }
  /// May be called from any thread.
  [[nodiscard]] std::span<const std::byte> savedCache() const;

private:
  void loadVariant(const PackFile &pack, uint64_t contents, std::span<const std::byte> earlier);
  void runLoadStage(const PackFile &pack, const LoadStage &stage);
  void compile(uint64_t contents, std::span<const std::byte> earlier);

  const Device &owner;
  std::shared_ptr<const Metadata> packMetadata;
  uint32_t variantIndex = 0;
  vkpack_model_desc modelDesc{};
  std::string passedOver;
  std::vector<Buffer> weightBlocks; ///< Empty where no run binds the block.
  std::vector<Pipeline> pipelines;
  std::vector<std::string> labels;
  std::optional<PipelineCache> cache;
  mutable std::mutex savingMutex;
  mutable std::vector<std::byte> saved;
};

} // namespace vkpack
