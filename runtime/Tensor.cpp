#include "runtime/Tensor.h"

#include "runtime/Error.h"

namespace vkpack {

TypeFacts factsOf(vkpack_type type) {
  struct Row {
    vkpack_type type;
    const char *name;
    size_t byteCount;
  };
  static constexpr Row kRows[] = {{VKPACK_FLOAT16, "float16", 2}, {VKPACK_FLOAT32, "float32", 4},
                                  {VKPACK_FLOAT64, "float64", 8}, {VKPACK_BFLOAT16, "bfloat16", 2},
                                  {VKPACK_INT8, "int8", 1},       {VKPACK_UINT8, "uint8", 1},
                                  {VKPACK_INT16, "int16", 2},     {VKPACK_UINT16, "uint16", 2},
                                  {VKPACK_INT32, "int32", 4},     {VKPACK_UINT32, "uint32", 4},
                                  {VKPACK_INT64, "int64", 8},     {VKPACK_UINT64, "uint64", 8},
                                  {VKPACK_BOOL, "bool", 1}};
  for (const Row &row : kRows)
    if (row.type == type)
      return {.name = row.name, .byteCount = row.byteCount};
  return {.name = "unknown", .byteCount = 0};
}

std::string tensorTypeText(vkpack_type type, std::span<const int64_t> shape) {
  std::string sizes;
  for (const int64_t size : shape)
    appendItem(sizes, std::to_string(size));
  return std::format("{}[{}]", factsOf(type).name, sizes);
}

} // namespace vkpack
