#pragma once

#include "runtime/pack/Metadata.h"
#include "runtime/vulkan/PhysicalDevice.h"

#include <string_view>

namespace vkpack {

/// The indices of the variants to try in turn: the one for `target`, or if that is empty all that
/// suit the device, the best first. Never empty: the error says what the device lacks for each.
std::vector<uint32_t> rankVariants(const Metadata &pack, const PhysicalDevice &device,
                                   std::string_view target);

/// The features that the variant names, and those that the runtime itself uses to run it.
FeatureSet neededFeatures(const format::Root &pack, const format::Variant &variant,
                          const PhysicalDevice &device);

/// The size that the variant's kernels get on the device, or 0 if it has none that they can use.
uint32_t chooseSubgroupSize(const format::Variant &variant, const PhysicalDevice &device);

/// The first of the variant's matrix shapes that the device offers, or null.
const format::MatrixShape *chooseMatrixShape(const format::Variant &variant,
                                             const PhysicalDevice &device,
                                             format::MatrixType type = format::MatrixType::Fp16);

} // namespace vkpack
