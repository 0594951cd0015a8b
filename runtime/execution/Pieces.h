#pragma once

#include "runtime/pack/Sizes.h"
#include "runtime/vulkan/PhysicalDevice.h"

#include <array>
#include <vector>

namespace vkpack {

/// A binding's range, clamped to its buffer. It may be empty.
struct Place {
  format::Space space;
  uint32_t index;
  uint64_t byteOffset;
  uint64_t byteCount;
};

/// One vkCmdDispatch, or one for each slice of its workgroups.
struct Piece {
  uint32_t kernel;
  std::array<uint32_t, 3> grid;
  std::vector<int32_t> constants;
  std::vector<Place> places;
  double work;
  /// As in format::Alternative. If -1, it cannot be sliced.
  int32_t firstGroupConstant;

  /// The most slices that it can be launched in.
  [[nodiscard]] uint64_t grainCount() const {
    return firstGroupConstant < 0 ? 1 : uint64_t{grid[0]} * grid[1] * grid[2];
  }
};

/// The bytes of the buffers that are the session's own.
struct Extents {
  std::vector<uint64_t> arenaBlocks;
  std::vector<uint64_t> carried;
};

/// Chooses alternatives, and cuts them into pieces that the device accepts.
class PieceCutter {
public:
  /// For the sizes as they are now.
  PieceCutter(const format::Variant &variant, const Sizes &sizes, const Extents &extents,
              const PhysicalDevice &device)
      : variant(variant), sizes(sizes), extents(extents), device(device), values(sizes.values()) {}

  /// In order. A dispatch that has nothing to do has none.
  std::vector<Piece> piecesOf(const format::Dispatch &dispatch);

private:
  /// An interval on each of an alternative's axes.
  using Box = std::vector<Interval>;
  struct Demand;
  struct Attempt;

  [[nodiscard]] double workOf(const format::Dispatch &dispatch) const;
  /// The alternative's pieces, or nothing and the reason in `obstacle`.
  std::optional<std::vector<Piece>> cut(const format::Alternative &alternative,
                                        std::string &obstacle);
  /// The axis whose halving shrinks the excessive demands most, or nothing if none can be cut.
  std::optional<uint32_t> chooseAxis(const format::Alternative &alternative, const Box &box,
                                     const std::vector<Demand> &demands);
  Attempt attempt(const format::Alternative &alternative, const Box &box);
  [[nodiscard]] Place placeOf(const format::Binding &binding) const;
  [[nodiscard]] uint64_t extentOf(const format::Binding &binding) const;

  const format::Variant &variant;
  const Sizes &sizes;
  const Extents &extents;
  const PhysicalDevice &device;
  Values values;
  double wholeWork = 0; ///< Of the dispatch that is being cut.
  /// Whether work that slices cannot bring within a submission is a reason to cut.
  bool boundsWork = false;
};

} // namespace vkpack
