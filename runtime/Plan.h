#pragma once

#include "runtime/PhysicalDevice.h"
#include "runtime/Sizes.h"

#include <array>
#include <vector>

namespace vkpack {

/// A binding's window, clamped to its buffer. It may be empty.
struct Place {
  format::Space space;
  uint32_t index;
  uint64_t byteOffset;
  uint64_t byteCount;
};

/// One vkCmdDispatch.
struct Piece {
  uint32_t kernel;
  std::array<uint32_t, 3> grid;
  std::vector<int32_t> constants;
  std::vector<Place> places;
};

/// What a variant does at one set of sizes, within a device's limits.
struct Plan {
  std::vector<uint64_t> arenaBlockBytes;
  /// For each dispatch, its pieces in order. One that has nothing to do has none.
  std::vector<std::vector<Piece>> dispatches;
};

/// Chooses each dispatch's launch, and cuts it into pieces that the device accepts.
Plan makePlan(const format::Variant &variant, const Sizes &sizes, const PhysicalDevice &device);

} // namespace vkpack
