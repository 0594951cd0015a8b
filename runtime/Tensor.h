#pragma once

#include <vkpack.h>

#include <cstdint>
#include <span>
#include <string>

namespace vkpack {

struct TypeFacts {
  const char *name;
  size_t byteCount; ///< Zero for an unknown type.
};

TypeFacts factsOf(vkpack_type type);

/// As "float32[1, 3, 224, 224]".
std::string tensorTypeText(vkpack_type type, std::span<const int64_t> shape);

constexpr uint64_t roundUp(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Kernels move whole words, so an input or output occupies a whole number of them.
constexpr uint64_t storedBytes(const vkpack_tensor_desc &tensor) {
  return roundUp(tensor.byte_count, sizeof(uint32_t));
}

} // namespace vkpack
