// A model runs on one window of its picture after another, in rows. Each writes all of its result
// but the leading margins; the next ones write over its trailing margins.
#pragma once

#include "compiler/Import/Images/ReceptiveField.h"
#include "dialects/NN/Builder.h"

#include <set>

namespace vkmlc {

struct Tiling {
  /// The inputs that are the picture, by name, and the axis of its rows in each.
  std::map<std::string, int64_t> rowAxes;
  /// Down and across.
  std::array<ReceptiveField, 2> fields;
  /// About the most pixels that a window has each way.
  int64_t side = 0;

  /// The least side at which windows advance.
  int64_t findLeastSide() const;
};

/// The windows on a picture of some size.
class Tiles {
public:
  Tiles(const Tiling &tiling, const Shape &pictureSize);

  Expr count() const { return axes[0].count * axes[1].count; }
  Shape windowSize() const { return {axes[0].window, axes[1].window}; }
  /// `step` counts the windows.
  void follow(const Expr &step);

  mlir::Value rangeOf(nn::Builder builder, mlir::Value input, int64_t rowAxis) const;

  /// What a window writes of an output, and where.
  struct Part {
    mlir::Value value;
    Shape whole, offsets;
  };
  Part partOf(nn::Builder builder, mlir::Value result, size_t output) const;

private:
  /// Positions are in strides.
  struct Axis {
    Expr picture, window, count, lastStart, start;
    int64_t advance = 0;
  };

  const Tiling &tiling;
  std::array<Axis, 2> axes;
};

} // namespace vkmlc
