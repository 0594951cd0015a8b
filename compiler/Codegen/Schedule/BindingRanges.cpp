#include "compiler/Codegen/Schedule/BindingRanges.h"

namespace vkmlc::codegen {
namespace {

/// From `firstPage` up to byte `end` of a buffer.
struct Reach {
  Expr firstPage, end;
};

void widen(std::optional<Reach> &reach, const Reach &more) {
  reach = reach ? Reach{minimum(reach->firstPage, more.firstPage), maximum(reach->end, more.end)}
                : more;
}

/// `bind` is applied to each size first. The range starts at a multiple of `pageStep`.
Reach reachOf(const Accesses::Access &access, const Accesses &accesses, const Piece &piece,
              llvm::function_ref<Expr(const Expr &)> bind, int64_t pageStep) {
  const auto [low, high] = boundsOf(bind(access.offset), [&](const Atom &leaf) {
    const auto variable =
        llvm::find_if(accesses.variables, [&](auto &one) { return one.symbol == leaf.toExpr(); });
    const size_t axis = variable - accesses.variables.begin();
    Span span{0, variable->extent};
    if (axis < piece.outer.size() + piece.inner.size())
      span = axis < piece.outer.size() ? piece.outer[axis] : piece.inner[axis - piece.outer.size()];
    else if (piece.picked.contains(variable->gather))
      span = piece.picked.at(variable->gather);
    return Bounds{bind(span.start), bind(span.end()) - 1};
  });
  // Padding leads outside the tensor, and a vector load to the end of its 16 bytes.
  const Storage &storage = *access.storage;
  const Expr firstPage = bind(storage.firstPage), byteCount = bind(storage.byteCount);
  const Expr first = clamp(floorDiv(low * storage.bytesPerElement, storage.elementsPerByte), 0,
                           maximum(byteCount - 1, 0));
  const Expr end = minimum(
      maximum(ceilDiv((high + 1) * storage.bytesPerElement, storage.elementsPerByte), first) + 16,
      byteCount);
  return {firstPage + floorDiv(first, kPageBytes * pageStep) * pageStep,
          firstPage * kPageBytes + end};
}

/// A recording serves many lengths of a cache only while the range that appends to it stays put.
int64_t pageStepOf(const Formula &formula, const Accesses::Access &access, const Target &target) {
  const bool appends =
      formula.drifts && access.isStore &&
      !access.storage->layout
           .substitute([](const Atom &leaf) {
             return leaf.kind == Atom::Kind::Coordinate ? std::optional<Expr>(0) : std::nullopt;
           })
           .isConstant();
  return appends ? std::max<int64_t>(target.maxBindingBytes / 4 / kPageBytes, 1) : 1;
}

BindingRange toWindow(const Reach &reach) {
  return {reach.firstPage, reach.end - reach.firstPage * kPageBytes};
}

} // namespace

llvm::SmallVector<BindingRange> findBindingRanges(const Formula &formula, const Accesses &accesses,
                                                  const Piece &piece, const Target &target) {
  llvm::SmallVector<BindingRange> ranges;
  for (int parameter = 0; parameter < std::ssize(formula.writesParameter); ++parameter) {
    auto own = llvm::make_filter_range(
        accesses.all, [&](auto &access) { return access.storage->parameter == parameter; });
    std::optional<Reach> whole, touched;
    for (const Accesses::Access &access : own)
      widen(whole, {access.storage->firstPage,
                    access.storage->firstPage * kPageBytes + access.storage->byteCount});
    ranges.push_back(toWindow(whole.value()));
    if (!isStorageBuffer(formula, parameter, target.family) ||
        ranges.back().byteCount.range().high <= target.maxBindingBytes)
      continue;
    for (const Accesses::Access &access : own)
      widen(touched, reachOf(
                         access, accesses, piece, [](const Expr &size) { return size; },
                         pageStepOf(formula, access, target)));
    ranges.back() = toWindow(touched.value());
    ranges.back().byteCount = floorDiv(ranges.back().byteCount, 4) * 4;
  }
  return ranges;
}

int64_t findExcess(const Formula &formula, const Accesses &accesses, llvm::ArrayRef<Cut> cuts,
                   const Target &target, const SampleSizes &sizes) try {
  const Piece piece(formula, cuts);
  auto bind = [&](const Expr &expr) {
    return sizes.bind(expr.substitute([&](const Atom &leaf) -> std::optional<Expr> {
      if (leaf.kind == Atom::Kind::PieceStart)
        return sizes(piece.cutLengths[leaf.position]) / 2;
      return leaf.kind == Atom::Kind::PieceLength ? std::optional<Expr>(1) : std::nullopt;
    }));
  };
  std::map<int, std::optional<Reach>> reaches;
  for (const Accesses::Access &access : accesses.all)
    if (isStorageBuffer(formula, access.storage->parameter, target.family))
      widen(reaches[access.storage->parameter],
            reachOf(access, accesses, piece, bind, pageStepOf(formula, access, target)));
  int64_t excess = 0;
  for (const std::optional<Reach> &reach : llvm::make_second_range(reaches))
    excess += std::max<int64_t>(
        toWindow(reach.value()).byteCount.constantPart() - target.maxBindingBytes, 0);
  return excess;
} catch (const std::overflow_error &) {
  return 0; // No device has the memory for such sizes, however they are cut.
}

} // namespace vkmlc::codegen
