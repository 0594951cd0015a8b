#pragma once

#include "compiler/Codegen/Kernels/KernelBuilder.h"
#include "compiler/Codegen/Schedule/BindingRanges.h"
#include "compiler/Codegen/Schedule/Schedule.h"

#include <map>

namespace vkmlc::codegen {

/// Where a kernel is, as far as memory is concerned.
struct Site {
  /// Outside this, an index may be out of bounds, and its value is not used.
  Guard guard;
  /// The lanes of a vector that are before the end of a ragged axis; lane 0 always is.
  Guard liveLanes;

  Guard all() const { return guard & liveLanes; }
  auto operator<=>(const Site &) const = default;
};

/// An element of a tensor, in a variable or as a literal.
struct Element {
  Value value;
  /// Known to be zero wherever the site's guard fails.
  bool isZeroOutside = false;
};

struct Store {
  const Storage *storage;
  Expr offset;
  Site site;
  Value value;
};

/// Loads and stores. This layer alone knows how a target reaches memory, how elements pack into
/// 32-bit words, and which accesses can be merged into vectors.
class Memory {
public:
  Memory(KernelBuilder &builder, const Target &target) : builder(builder), target(target) {}
  virtual ~Memory() = default;

  Element load(const Storage &storage, const Expr &offset, const Site &site);
  /// `index` is a row, a column and a channel.
  Element loadPixel(const Storage &image, const Index &index);
  /// An int that one invocation may both assign and read.
  Value wordInPlace(const Storage &storage, const Expr &offset);
  /// Neighbours should follow each other in the list, so that they can be merged.
  void store(llvm::ArrayRef<Store> stores);
  /// An int with two floats as fp16. Those that were loaded as fp16 are not converted.
  Value packFp16(const Value &low, const Value &high);
  bool isExactFp16(const Value &value) const { return !halfOf(value).word.isNull(); }
  /// An int with the lowest bytes of four. Those that were loaded in one word are moved together.
  Value packBytes(llvm::ArrayRef<Value> bytes);

  /// A float times an integer. One that was loaded from a few bits of a word is left where it lies.
  Value timesCode(const Value &factor, const Value &code);

  /// Tells that `symbol` is computed from data loaded at `index`.
  virtual void noteDerived(const Expr &symbol, const Index &index) {}
  /// The addresses that the kernel takes as push constants, given the accesses so far.
  virtual Values addresses() const { return {}; }

protected:
  virtual Element loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) = 0;
  /// Stores one or more from the front of the list, whose values are words. Returns how many.
  virtual size_t storeWords(llvm::ArrayRef<Store> stores) = 0;
  /// Stores an fp16 whose word may have another writer.
  virtual void storeFp16(const Store &store);
  virtual int bindingOf(const Storage &storage) const { return storage.parameter; }

  /// An element of a tensor's storage buffer, seen as an array of `type`.
  Value at(const Storage &storage, Variable::Kind use, Type type, const Expr &offset);
  /// Where the tensor starts in its parameter's binding range.
  Expr firstWord(const Storage &storage) {
    return builder.pushed(storage.firstPage) * (kPageBytes / 4);
  }
  static Type wordType(const Storage &storage, int64_t width = 1);
  static bool isAlwaysInside(const Storage &storage, const Expr &wordOffset);
  void storeOneWord(const Store &store);

  KernelBuilder &builder;
  const Target &target;

private:
  /// Bits of a word, from which an element was loaded. The word is null if it was not.
  struct Field {
    Value word;
    int64_t position = 0, bitCount = 0;
  };

  Field halfOf(const Value &value) const;
  Field byteOf(const Value &value) const;
  void storePixel(const Store &store);
  Element loadFp16(const Storage &storage, const Expr &offset, const Site &site);
};

/// Every tensor is in a storage buffer. Aligned neighbours are merged into vectors.
class BufferMemory : public Memory {
public:
  using Memory::Memory;

private:
  Element loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) override;
  size_t storeWords(llvm::ArrayRef<Store> stores) override;
  /// Loads under one guard can share the address of the first, and add a constant to it.
  int64_t distanceFromLeader(const Storage &storage, const Expr &index, int64_t width,
                             const Guard &guard);

  /// The constant part of that address, by parameter, width, guard and the rest of it.
  std::map<std::tuple<int, int64_t, Guard, Expr>, int64_t> leaders;
};

} // namespace vkmlc::codegen
