#pragma once

#include "test/runtime/unkind/Gpu.h"

#include <cstdint>
#include <optional>

namespace vkpack::unkind {

/// What the layer does. docs/drivers.md describes each, and how VKMLC_UNKIND chooses them.
struct Modes {
  bool reciprocal = false;
  bool ulps = false;
  bool denormals = false;
  bool rounding = false;
  bool nan = false;
  bool undefined = false;
  bool lanes = false;
  bool garbage = false;
  bool discrete = false;
  bool noncoherent = false;
  bool faults = false;
  bool finite = false;
  bool bounds = false;
  bool brokenSqrt = false;
  bool mixedDot = false;
  std::optional<uint64_t> localHeapBytes;
  std::optional<uint64_t> maxAllocationCount;
  /// Pipelines fail if their code declares the SPIR-V capability with this number.
  std::optional<uint64_t> failingCapability;
  std::optional<uint64_t> subgroupSize;
  /// If there is one, subgroups and matrices are emulated. Its sizes follow `subgroupSize`.
  std::optional<Gpu> gpu;
};

/// What VKMLC_UNKIND says, or nothing if it is misspelt.
std::optional<Modes> readModes();

} // namespace vkpack::unkind
