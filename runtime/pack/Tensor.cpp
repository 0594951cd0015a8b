#include "runtime/pack/Tensor.h"

#include "runtime/support/Error.h"

namespace vkpack {

TypeFacts factsOf(vkpack_type type) {
  struct Row {
    vkpack_type type;
    const char *name;
    size_t byteCount;
  };
  static constexpr Row kRows[] = {
      {VKPACK_FLOAT16, "float16", 2},
      {VKPACK_FLOAT32, "float32", 4},
      {VKPACK_FLOAT64, "float64", 8},
      {VKPACK_BFLOAT16, "bfloat16", 2},
      {VKPACK_INT8, "int8", 1},
      {VKPACK_UINT8, "uint8", 1},
      {VKPACK_INT16, "int16", 2},
      {VKPACK_UINT16, "uint16", 2},
      {VKPACK_INT32, "int32", 4},
      {VKPACK_UINT32, "uint32", 4},
      {VKPACK_INT64, "int64", 8},
      {VKPACK_UINT64, "uint64", 8},
      {VKPACK_BOOL, "bool", 1},
      {VKPACK_FLOAT8E4M3FN, "float8_e4m3fn", 1},
      {VKPACK_FLOAT8E4M3FNUZ, "float8_e4m3fnuz", 1},
      {VKPACK_FLOAT8E5M2, "float8_e5m2", 1},
      {VKPACK_FLOAT8E5M2FNUZ, "float8_e5m2fnuz", 1},
      {VKPACK_UINT4, "uint4", 1},
      {VKPACK_INT4, "int4", 1},
      {VKPACK_FLOAT4E2M1, "float4_e2m1fn", 1},
      {VKPACK_FLOAT8E8M0, "float8_e8m0fnu", 1},
      {VKPACK_UINT2, "uint2", 1},
      {VKPACK_INT2, "int2", 1},
  };
  for (const Row &row : kRows)
    if (row.type == type)
      return {.name = row.name, .byteCount = row.byteCount};
  return {.name = "unknown", .byteCount = 0};
}

std::string tensorTypeText(vkpack_type type, std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape)
    appendItem(sizes, std::to_string(size));
  return formatted("{}[{}]", factsOf(type).name, sizes);
}

std::string declaredTypeText(const vkpack_tensor_desc &tensor) {
  std::string sizes;
  for (const char *size : std::span(tensor.shape_text, tensor.rank))
    appendItem(sizes, size);
  return formatted("{}[{}]", factsOf(tensor.type).name, sizes);
}

size_t byteCountOf(const vkpack_tensor_desc &tensor, std::span<const int64_t> shape,
                   vkpack_status status) {
  uint64_t byteCount = std::ranges::count(shape, 0) != 0 ? 0 : factsOf(tensor.type).byteCount;
  for (const int64_t size : shape) {
    if (size < 0 || (size != 0 && byteCount > kMaxBytes / static_cast<uint64_t>(size)))
      fail(status, "tensor \"{}\" {}: {}", tensor.name,
           size < 0 ? "has a negative size" : "is too large", tensorTypeText(tensor.type, shape));
    byteCount *= static_cast<uint64_t>(size);
  }
  return static_cast<size_t>(byteCount);
}

void checkShape(const vkpack_tensor_desc &input, std::span<const int64_t> shape) {
  const auto refuse = [&](const std::string &detail) {
    fail(VKPACK_INVALID_ARGUMENT,
         "input \"{}\" has the wrong shape: it is {}, but {} is expected{}", input.name,
         tensorTypeText(input.type, shape), declaredTypeText(input), detail);
  };
  if (shape.size() != input.rank)
    refuse("");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (input.shape[axis] != VKPACK_SYMBOLIC && shape[axis] != input.shape[axis])
      refuse(formatted(": axis {} must be {}", axis, input.shape[axis]));
  byteCountOf(input, shape, VKPACK_INVALID_ARGUMENT);
}

void checkValue(const vkpack_tensor_desc &input, const vkpack_tensor_info &value) {
  if ((value.shape == nullptr && value.rank != 0) ||
      (value.data == nullptr && value.byte_count != 0))
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" was given no shape or no data", input.name);
  const std::span shape(value.shape, value.rank);
  if (value.type != input.type)
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has the wrong type: it is {}, but {} is expected",
         input.name, tensorTypeText(value.type, shape), declaredTypeText(input));
  checkShape(input, shape);
  const size_t byteCount = byteCountOf(input, shape, VKPACK_INVALID_ARGUMENT);
  if (value.byte_count != byteCount)
    fail(VKPACK_INVALID_ARGUMENT, "input \"{}\" has {} bytes, but {} takes {}", input.name,
         value.byte_count, tensorTypeText(input.type, shape), byteCount);
}

} // namespace vkpack
