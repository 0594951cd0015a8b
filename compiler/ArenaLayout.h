#pragma once

#include "dialects/Plan/Plan.h"

namespace vkmlc {

/// Where the slots of a plan's arena lie. Each is a block of its own, except that those with allocs
/// that are bound together follow each other in one.
struct ArenaLayout {
  struct Slot {
    int64_t block = 0;
    Expr firstPage;
  };

  explicit ArenaLayout(mlir::Block &plan);

  std::map<int64_t, Slot> slots;
  Shape blockBytes;
  /// Within the symbols' ranges. Empty if a symbol that matters has no bound.
  std::optional<int64_t> maxBytes;
};

/// The most that `size` can be, unless a symbol in it has no bound.
std::optional<int64_t> findBound(const Expr &size);

} // namespace vkmlc
