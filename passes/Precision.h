#pragma once

#include <cstdint>

namespace vkmlc {

/// What is stored as fp16, and may be rounded to it where it enters a matmul.
enum class Precision : uint8_t {
  OfModel, ///< What the model itself holds in float16.
  Float32, ///< Nothing.
  Float16, ///< All that can bear it.
};

} // namespace vkmlc
