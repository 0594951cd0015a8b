#include "compiler/Lower/ArenaLayout.h"

#include <set>

namespace vkmlc {

ArenaLayout::ArenaLayout(llvm::ArrayRef<mlir::func::FuncOp> segments) {
  for (const mlir::func::FuncOp segment : segments) {
    const Shape blockPages = place(segment);
    blockBytes.resize(std::max(blockBytes.size(), blockPages.size()));
    for (auto [most, pages] : llvm::zip(blockBytes, blockPages))
      most = most == 0 ? pages * plan::kBufferAlignment
                       : maximum(most, pages * plan::kBufferAlignment);
  }
  maxBytes = findBound(std::accumulate(blockBytes.begin(), blockBytes.end(), Expr(0)));
}

Shape ArenaLayout::place(mlir::func::FuncOp segment) {
  std::map<int64_t, std::set<Expr>> endsBySlot;
  std::set<int64_t> together;
  for (plan::AllocOp alloc : segment.getOps<plan::AllocOp>()) {
    const plan::BufferRange range = plan::rangeOf(alloc);
    endsBySlot[range.index].insert(ceilDiv(range.byteCount + range.begin, plan::kBufferAlignment));
    if (alloc.getBoundTogether())
      together.insert(range.index);
  }
  Shape blockPages(together.empty() ? 0 : 1);
  for (const auto &[slot, ends] : endsBySlot) {
    const int64_t block = together.contains(slot) ? 0 : std::ssize(blockPages);
    blockPages.resize(std::max<size_t>(blockPages.size(), block + 1));
    slots[{segment, slot}] = {block, blockPages[block]};
    blockPages[block] += std::accumulate(ends.begin(), ends.end(), Expr(0), maximum);
  }
  return blockPages;
}

} // namespace vkmlc
