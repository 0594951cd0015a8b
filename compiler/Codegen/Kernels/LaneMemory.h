#pragma once

#include "compiler/Codegen/Kernels/Memory.h"

namespace vkmlc::codegen {

/// The zeros that a kernel reads in place of padding.
inline constexpr int64_t kZeroPageWords = 2048;
inline constexpr int64_t kZeroPageBytes = 4 * (kZeroPageWords + kLaneCount);

/// Memory for a driver that runs a subgroup as one vector of a CPU.
///
/// lavapipe makes a gather or a scatter of any access whose address differs between lanes, even if
/// the addresses are consecutive, and checks the bounds of each load from a storage buffer. So
/// reads go through device addresses, and all lanes read the same eight words and keep their own,
/// which LLVM turns into one vector load. A store through an address is always a scatter, so writes
/// go to storage buffers: all lanes collect the eight words and store them at the same place.
class LaneMemory : public Memory {
public:
  LaneMemory(KernelBuilder &builder, const Target &target, const Formula &formula);

  const Expr &getLane() const { return lane; }
  /// If so, the kernel has one more parameter than its formula.
  bool usesZeroPage() const { return readsZeros; }

  void noteDerived(const Expr &symbol, const Index &index) override;
  Values addresses() const override;

private:
  Element loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) override;
  size_t storeWords(llvm::ArrayRef<Store> stores) override;
  void storeFp16(const Store &store) override;
  int bindingOf(const Storage &storage) const override;

  bool varies(const Expr &expr) const;
  bool varies(const Guard &guard) const;
  Value addressOf(const Storage &storage);
  /// A pointer that is the same in all lanes, and a constant offset from it, in words.
  std::pair<Value, int64_t> pointTo(const Storage &storage, const Expr &wordOffset,
                                    const Guard &guard);

  const Formula &formula;
  /// The first is 0, unless the lanes are split between two subgroups.
  Expr firstLane, lane;
  std::set<std::string> varyingSymbols;
  bool readsZeros = false;
};

} // namespace vkmlc::codegen
