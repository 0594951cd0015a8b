#include "dialects/Expr/Bounds.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_PLANARENA
#include "passes/Passes.h.inc"

namespace {

using plan::Lifetime;

Expr bytesOf(Lifetime lifetime) { return lifetime.alloc.getByteCount(); }

int64_t findGap(ArrayRef<Range> taken, int64_t byteCount) {
  std::optional<std::pair<int64_t, int64_t>> tightest;
  int64_t free = 0;
  for (const Range &bytes : taken) {
    const std::pair gap(bytes.low - free, free);
    if (gap.first >= byteCount && (!tightest || gap < *tightest))
      tightest = gap;
    free = std::max(free, bytes.high + 1);
  }
  return tightest ? tightest->second : free;
}

/// Allocs of fixed sizes, packed by offset.
struct FixedSlot {
  /// Takes the tightest gap that is free for the whole life, if that ends by `limit`.
  bool tryToPlace(Lifetime lifetime, int64_t limit) {
    const int64_t byteCount = roundUp(bytesOf(lifetime), plan::kBufferAlignment).constantPart();
    SmallVector<Range> taken;
    for (auto [other, bytes] : placed)
      if (other.overlaps(lifetime))
        taken.push_back(bytes);
    const int64_t offset = findGap(taken, byteCount);
    if (offset > 0 && offset + byteCount > limit)
      return false;
    lifetime.alloc.setByteOffset(offset);
    const Range bytes{offset, offset + byteCount - 1};
    placed.insert(std::ranges::upper_bound(placed, bytes, {}, &Placed::second), {lifetime, bytes});
    return true;
  }

  using Placed = std::pair<Lifetime, Range>;
  std::vector<Placed> placed; ///< In the order of their bytes.
};

/// Places the largest allocs first.
struct PlanArenaPass : impl::PlanArenaBase<PlanArenaPass> {
  using PlanArenaBase::PlanArenaBase;

  void runOnOperation() override {
    std::vector<Lifetime> lifetimes = plan::lifetimesIn(getOperation().front());
    auto usualSize = [](Lifetime lifetime) {
      return llvm::alignTo(SampleSizes{}(bytesOf(lifetime)), plan::kBufferAlignment);
    };
    llvm::stable_sort(lifetimes, [&](auto &a, auto &b) { return usualSize(a) > usualSize(b); });
    auto select = [&](bool isFixed, std::optional<bool> isBoundTogether) {
      return llvm::filter_to_vector(lifetimes, [&](Lifetime one) {
        return bytesOf(one).isConstant() == isFixed &&
               (!isBoundTogether || one.alloc.getBoundTogether() == *isBoundTogether);
      });
    };

    // Allocs that are bound together mix with others only if one binding can span them all.
    slotCount = 0;
    const auto fixed = select(true, {});
    const int64_t span = std::min<int64_t>(maxSlotBytes, maxBindingBytes / 2);
    const bool mayMix =
        fixed.empty() || (bytesOf(fixed[0]).constantPart() <= span && packFixed(fixed, span) == 1);
    slotCount = mayMix ? slotCount : 0;
    for (const bool isBoundTogether : {true, false}) {
      if (!mayMix)
        packFixed(select(true, isBoundTogether), isBoundTogether ? INT64_MAX : maxSlotBytes);
      shareSlots(select(false, isBoundTogether));
    }
  }

  /// Returns the number of slots that it took.
  int64_t packFixed(ArrayRef<Lifetime> lifetimes, int64_t limit) {
    std::vector<FixedSlot> slots;
    for (Lifetime lifetime : lifetimes) {
      int64_t number = 0;
      while (number < std::ssize(slots) && !slots[number].tryToPlace(lifetime, limit))
        ++number;
      if (number == std::ssize(slots))
        slots.emplace_back().tryToPlace(lifetime, limit);
      lifetime.alloc.setSlot(slotCount + number);
    }
    slotCount += std::ssize(slots);
    return std::ssize(slots);
  }

  /// Symbolic sizes leave no known gaps, so such allocs take turns at the start of a slot.
  void shareSlots(ArrayRef<Lifetime> lifetimes) {
    std::vector<SmallVector<Lifetime>> slots;
    for (Lifetime lifetime : lifetimes) {
      auto isFree = [&](ArrayRef<Lifetime> slot) {
        return llvm::none_of(slot, [&](const Lifetime &other) { return other.overlaps(lifetime); });
      };
      auto slot = llvm::find_if(slots, [&](ArrayRef<Lifetime> slot) {
        return isFree(slot) && isNonNegative(bytesOf(slot[0]) - bytesOf(lifetime));
      });
      if (slot == slots.end())
        slot = llvm::find_if(slots, isFree);
      if (slot == slots.end())
        slot = slots.emplace(slots.end());
      slot->push_back(lifetime);
      lifetime.alloc.setByteOffset(0);
      lifetime.alloc.setSlot(slotCount + (slot - slots.begin()));
    }
    slotCount += std::ssize(slots);
  }

  int64_t slotCount = 0;
};

} // namespace
} // namespace vkmlc
