#include "runtime/execution/RunStatus.h"

#include "runtime/support/Error.h"

#include <algorithm>
#include <cstring>

namespace vkpack {

RunStatus::RunStatus(const Model &model) : model(model) {
  const auto &kernels = *model.variant().kernels();
  if (std::none_of(kernels.begin(), kernels.end(),
                   [](const format::Kernel *kernel) { return kernel->may_fail(); }))
    return;
  const Device &device = model.device();
  word = Buffer(device, kBytes, MemoryUse::Device, "the run's status",
                VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT);
  texels = device.create(device.vk().vkCreateBufferView, device.vk().vkDestroyBufferView,
                         {.sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                          .buffer = word.handle(),
                          .format = VK_FORMAT_R32_UINT,
                          .range = kBytes},
                         "create a buffer view");
  hostCopy = Buffer(device, kBytes, MemoryUse::StagedReadback, "the run's status");
  std::memset(hostCopy.data(), 0, kBytes);
  hostCopy.flush();
}

void RunStatus::recordReset(const Recorder &commands) const { commands.zero(word, word.size()); }

void RunStatus::recordReadback(const Recorder &commands) const {
  commands.copy(word.region(), hostCopy.region(), word.size());
}

void RunStatus::check() const {
  // The tuner's packs run single kernels on made-up data, and list no failures.
  if (!word || countOf(model.variant().failures()) == 0)
    return;
  hostCopy.invalidate();
  uint32_t number = 0;
  std::memcpy(&number, hostCopy.data(), kBytes);
  checkStatusWord(model.variant(), number);
}

void checkStatusWord(const format::Variant &variant, uint32_t word) {
  if (word > countOf(variant.failures()))
    fail(VKPACK_INVALID_ARGUMENT, "{} is not a status of this model", word);
  if (word != 0)
    fail(VKPACK_BAD_DATA, "{}", variant.failures()->Get(word - 1)->string_view());
}

} // namespace vkpack
