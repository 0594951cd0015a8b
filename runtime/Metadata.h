#pragma once

#include "runtime/format/pack_generated.h"

#include <vkpack.h>

#include <cstddef>
#include <memory_resource>
#include <span>

namespace vkpack {

/// All of a pack but its weights. Once constructed, each index, offset and size in it is sound.
class Metadata {
public:
  /// Copies and checks the FlatBuffer of a pack that has `weightBytes` of weights.
  Metadata(std::span<const std::byte> bytes, uint64_t weightBytes);

  [[nodiscard]] const format::Root &root() const { return *pack; }
  [[nodiscard]] const vkpack_pack_desc &desc() const { return packDesc; }
  [[nodiscard]] std::span<const vkpack_tensor_desc *const> inputs() const {
    return {packDesc.inputs, packDesc.input_count};
  }
  [[nodiscard]] std::span<const vkpack_tensor_desc *const> outputs() const {
    return {packDesc.outputs, packDesc.output_count};
  }

private:
  std::pmr::monotonic_buffer_resource memory; ///< Holds the FlatBuffer and the descriptions.
  const format::Root *pack = nullptr;
  vkpack_pack_desc packDesc{};
};

/// How many of a kernel's parameters it reaches in this way.
uint32_t countParameters(const format::Kernel &kernel, format::Reach reach);

} // namespace vkpack
