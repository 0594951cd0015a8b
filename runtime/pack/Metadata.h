#pragma once

#include "runtime/format/pack_generated.h"

#include <vkpack.h>

#include <array>
#include <cstddef>
#include <memory_resource>
#include <optional>
#include <span>

namespace vkpack {

/// All of a pack but its weights. Once constructed, each index in it is sound.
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
  [[nodiscard]] std::span<const vkpack_state_desc *const> states() const {
    return {packDesc.states, packDesc.state_count};
  }

private:
  std::pmr::monotonic_buffer_resource memory; ///< Holds the FlatBuffer and the descriptions.
  const format::Root *pack = nullptr;
  vkpack_pack_desc packDesc{};
};

/// Of a list that a pack may leave out.
template <typename Item>
uint32_t countOf(const flatbuffers::Vector<Item> *items) {
  return items != nullptr ? items->size() : 0;
}

/// Whether its input and its output are one buffer.
inline bool isInPlace(const vkpack_state_desc &state) {
  return state.growth_axis != VKPACK_NONE || state.overwrites != 0;
}

/// What a carried buffer of the kind Seed holds: the seed, and the number of earlier runs.
using SeedWords = std::array<uint64_t, 2>;

std::optional<uint32_t> findCarried(const format::Variant &variant, format::CarriedKind kind);

/// The inputs' symbols, the computed ones and the counts, in one numbering.
uint32_t countSymbols(const format::Root &pack);
const format::Symbol &symbolAt(const format::Root &pack, uint32_t number);

/// VKPACK_UNBOUNDED for a bound that no device could meet.
int64_t boundOf(int64_t byteCount);

/// How many of a kernel's parameters it reaches in this way.
uint32_t countParameters(const format::Kernel &kernel, format::Reach reach);
/// The size of its addresses and constants.
uint64_t pushConstantBytes(const format::Kernel &kernel);

/// The dispatches of the load plan are numbered on from those of a run.
const format::Dispatch &dispatchAt(const format::Variant &variant, uint32_t number);

/// May be null.
inline auto *matrixShapesOf(const format::Variant &variant, format::MatrixType type) {
  return type == format::MatrixType::Int8 ? variant.int8_matrix_shapes() : variant.matrix_shapes();
}

} // namespace vkpack
