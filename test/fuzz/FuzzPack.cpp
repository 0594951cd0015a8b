// Opens any bytes as a pack. They are then taken as metadata whose checksum is right, and planned
// for a made-up device, which is all that the host does with a pack before it calls the driver.

#include "runtime/execution/Plan.h"
#include "runtime/execution/VariantChoice.h"
#include "runtime/format/FileHeader.h"
#include "runtime/format/KernelCode.h"
#include "runtime/pack/PackFile.h"
#include "runtime/pack/Tensor.h"
#include "runtime/support/Error.h"

#include <algorithm>

namespace vkpack {
namespace {

/// Whether it was not refused.
bool attempt(auto work) {
  try {
    work();
    return true;
  } catch (const Error &) {
    return false;
  }
}

PhysicalDevice smallDevice() {
  PhysicalDevice device{.apiVersion = VK_API_VERSION_1_3, .maxBufferBytes = 1 << 20};
  device.limits.maxStorageBufferRange = 1 << 12;
  std::ranges::fill(device.limits.maxComputeWorkGroupCount, 65535);
  return device;
}

void planRun(const Metadata &metadata, const format::Variant &variant, int64_t size) {
  std::vector<Shape> inputs = declaredInputShapes(metadata), outputs = openOutputShapes(metadata);
  for (Shape &shape : inputs)
    std::ranges::replace(shape, VKPACK_SYMBOLIC, size);
  for (size_t i = 0; i < outputs.size(); ++i)
    if (metadata.outputs()[i]->is_resized != 0)
      outputs[i][0] = outputs[i][1] = size;
  Sizes sizes(metadata);
  sizes.bindShapes(inputs, outputs);
  std::optional<uint32_t> step = 0;
  for (int submission = 0; step && submission < 4; ++submission) {
    const Plan plan = makePlan(variant, sizes, smallDevice(), *step, 32);
    if (plan.readback != nullptr)
      for (const uint32_t symbol : *plan.readback->symbols())
        sizes.setComputed(symbol, 1);
    step = plan.nextStep;
  }
  sizes.completeCounts(std::array<std::byte, format::kCountsBytes>{});
}

void use(const Metadata &metadata) {
  attempt([&] { rankVariants(metadata, smallDevice(), ""); });
  for (const format::Variant *variant : *metadata.root().variants()) {
    for (const LoadStage &stage : loadStagesOf(*variant))
      attempt([&] { planLoad(metadata, *variant, stage, smallDevice()); });
    for (const int64_t size : {0, 8})
      attempt([&] { planRun(metadata, *variant, size); });
  }
  if (const auto &kernels = *metadata.root().variants()->Get(0)->kernels(); !kernels.empty())
    format::decodeKernel({kernels[0]->code()->data(), kernels[0]->code()->size()});
}

} // namespace
} // namespace vkpack

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::byte *data, size_t size) {
  using namespace vkpack;
  const std::span bytes(data, size);
  attempt([&] { const PackFile pack(bytes); });
  if (size > sizeof(format::FileHeader))
    attempt([&] { use(Metadata(bytes.subspan(sizeof(format::FileHeader)), 1 << 20)); });
  return 0;
}
