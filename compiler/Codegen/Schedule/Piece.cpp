#include "compiler/Codegen/Schedule/Piece.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

Piece::Piece(const Formula &formula, llvm::ArrayRef<Cut> cuts) {
  auto whole = [](const Expr &extent) { return Span{0, extent}; };
  outer = llvm::map_to_vector(formula.outerExtents(), whole);
  inner = llvm::map_to_vector(formula.innerExtents(), whole);
  for (auto [number, cut] : llvm::enumerate(cuts)) {
    Span &span = cut.kind == Cut::Kind::Outer ? outer[cut.axis]
                 : cut.kind == Cut::Kind::Inner
                     ? inner[cut.axis]
                     : picked[int(cut.axis)] = whole(formula.nodes[cut.axis].inner[0]);
    const Expr extent = span.length, count = ceilDiv(extent, cut.granule);
    cutLengths.push_back(count);
    const int64_t most = std::min(count.range().high, kMaxExtent / cut.granule);
    // A dispatch with nothing to store is not launched.
    const int64_t least = cut.kind == Cut::Kind::Outer || count.range().low > 0 ? 1 : 0;
    span = {Expr::pieceStart(number, {0, most - 1}) * cut.granule,
            Expr::pieceLength(number, {least, most}) * cut.granule};
    if (mod(extent, cut.granule) != 0)
      span.length = minimum(span.length, extent - span.start);
  }
}

Shape lengthsOf(llvm::ArrayRef<Span> spans) {
  return llvm::map_to_vector<4>(spans, [](const Span &span) { return span.length; });
}

Index offsetBy(llvm::ArrayRef<Span> spans, Index index) {
  for (auto [position, span] : llvm::zip_equal(index, spans))
    position += span.start;
  return index;
}

} // namespace vkmlc::codegen
