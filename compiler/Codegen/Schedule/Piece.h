// A tensor can be larger than a binding, so an alternative may compute a box of its formula at a
// time.
#pragma once

#include "compiler/Lower/Formula.h"

#include <map>

namespace vkmlc::codegen {

/// An axis along which the runtime may divide the work, at multiples of `granule`.
struct Cut {
  enum class Kind : uint8_t {
    Outer,
    Inner, ///< Pieces hand their accumulators on through the first output.
    Picked ///< Of a gather's source. Each piece stores the elements that it has.
  };

  Kind kind;
  /// For Picked, the gather's node.
  int64_t axis;
  int64_t granule = 1;
};

struct Span {
  Expr start, length;

  Expr end() const { return start + length; }
  bool operator==(const Span &) const = default;
};

/// The part of a formula that an alternative computes, in terms of the runtime's cut axes.
struct Piece {
  Piece(const Formula &formula, llvm::ArrayRef<Cut> cuts);

  llvm::SmallVector<Span> outer, inner;
  /// By node, for the gathers that are cut.
  std::map<int, Span> picked;
  /// The length of each cut axis, in granules.
  Shape cutLengths;
  /// Whether the runtime may launch its workgroups a slice at a time.
  bool allowsSlices = false;

  bool operator==(const Piece &) const = default;
};

Shape lengthsOf(llvm::ArrayRef<Span> spans);
/// From an index within the spans to one within the formula.
Index offsetBy(llvm::ArrayRef<Span> spans, Index index);

} // namespace vkmlc::codegen
