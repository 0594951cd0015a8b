#include "runtime/pack/StateLayout.h"

#include <cstring>

namespace vkpack {
namespace {

/// Calls `visit(rowMajorOffset, deviceOffset, byteCount)` for each run of bytes that stays whole.
template <typename Visit>
void forEachRun(const vkpack_tensor_desc &state, int64_t growthAxis, Visit visit) {
  if (state.byte_count == 0)
    return;
  size_t outer = 1;
  for (int64_t axis = 0; axis < growthAxis; ++axis)
    outer *= static_cast<size_t>(state.shape[axis]);
  const size_t length = outer == 1 ? 1 : static_cast<size_t>(state.shape[growthAxis]);
  const size_t runBytes = state.byte_count / outer / length;
  for (size_t i = 0; i < outer; ++i)
    for (size_t step = 0; step < length; ++step)
      visit(((i * length) + step) * runBytes, ((step * outer) + i) * runBytes, runBytes);
}

} // namespace

void toDeviceOrder(const vkpack_tensor_desc &state, int64_t growthAxis, const std::byte *rowMajor,
                   std::byte *onDevice) {
  forEachRun(state, growthAxis, [&](size_t rowMajorOffset, size_t deviceOffset, size_t byteCount) {
    std::memcpy(onDevice + deviceOffset, rowMajor + rowMajorOffset, byteCount);
  });
}

void toRowMajor(const vkpack_tensor_desc &state, int64_t growthAxis, const std::byte *onDevice,
                std::byte *rowMajor) {
  forEachRun(state, growthAxis, [&](size_t rowMajorOffset, size_t deviceOffset, size_t byteCount) {
    std::memcpy(rowMajor + rowMajorOffset, onDevice + deviceOffset, byteCount);
  });
}

} // namespace vkpack
