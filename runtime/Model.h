#pragma once

#include "runtime/Buffer.h"
#include "runtime/PackFile.h"
#include "runtime/Pipeline.h"

#include <string_view>

namespace vkpack {

/// One variant of a pack on a device: all that its sessions share.
class Model {
public:
  /// An empty `target` picks the best variant.
  Model(const Device &device, const PackFile &pack, std::string_view target);

  [[nodiscard]] const Device &device() const { return owner; }
  [[nodiscard]] const Metadata &metadata() const { return *packMetadata; }
  [[nodiscard]] const format::Variant &variant() const {
    return *packMetadata->root().variants()->Get(variantIndex);
  }
  [[nodiscard]] const vkpack_model_desc &desc() const { return modelDesc; }
  [[nodiscard]] const Buffer &weights(uint32_t block) const { return weightBlocks[block]; }
  [[nodiscard]] const Pipeline &pipeline(uint32_t kernel) const { return pipelines[kernel]; }

private:
  const Device &owner;
  std::shared_ptr<const Metadata> packMetadata;
  uint32_t variantIndex;
  vkpack_model_desc modelDesc;
  std::vector<Buffer> weightBlocks; ///< Empty where only other variants use the block.
  std::vector<Pipeline> pipelines;
};

} // namespace vkpack
