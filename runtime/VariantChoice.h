#pragma once

#include "runtime/Metadata.h"
#include "runtime/PhysicalDevice.h"

#include <string_view>

namespace vkpack {

/// The index of the variant to run: the one for `target`, or the best if that is empty.
/// The error says what the device lacks for each candidate.
uint32_t chooseVariant(const Metadata &pack, const PhysicalDevice &device, std::string_view target);

/// The features that the variant names, and those that the runtime itself uses to run it.
FeatureSet neededFeatures(const format::Root &pack, const format::Variant &variant);

/// The first of the variant's matrix shapes that the device offers, or null.
const format::MatrixShape *chooseMatrixShape(const format::Variant &variant,
                                             const PhysicalDevice &device);

} // namespace vkpack
