#pragma once

#include "compiler/Codegen/Glsl/CodeWriter.h"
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

/// The name of a value, or a literal.
struct Code {
  std::string name;
  /// Known to be zero wherever the site's guard fails.
  bool isZeroOutside = false;
};

struct Store {
  const Storage *storage;
  Expr offset;
  Site site;
  std::string value;
};

/// Loads and stores. This layer alone knows how a target reaches memory, how elements pack into
/// 32-bit words, and which accesses can be merged into vectors.
class Memory {
public:
  Memory(CodeWriter &writer, const Target &target) : writer(writer), target(target) {}
  virtual ~Memory() = default;

  Code load(const Storage &storage, const Expr &offset, const Site &site);
  /// `index` is a row, a column and a channel.
  Code loadPixel(const Storage &image, const Index &index);
  /// An int that one invocation may both assign and read.
  std::string wordInPlace(const Storage &storage, const Expr &offset);
  /// Neighbours should follow each other in the list, so that they can be merged.
  void store(llvm::ArrayRef<Store> stores);
  /// An int with two floats as float16. Those that were loaded as one word are not converted.
  std::string packHalves(const std::string &low, const std::string &high);
  /// Whether the value of that name was loaded from a float16.
  bool wasHalf(const std::string &name) const { return halves.contains(name); }

  /// Tells that `symbol` is computed from data loaded at `index`.
  virtual void noteDerived(const Expr &symbol, const Index &index) {}
  /// The names of the addresses that the kernel takes as push constants, given the accesses so far.
  virtual std::vector<std::string> addresses() const { return {}; }
  /// What the shader must declare, given the accesses so far.
  virtual std::string declarations() const;

protected:
  virtual Code loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) = 0;
  /// Stores one or more from the front of the list, whose values are words. Returns how many.
  virtual size_t storeWords(llvm::ArrayRef<Store> stores) = 0;
  /// Stores a float16 whose word may have another writer.
  virtual void storeHalf(const Store &store);
  virtual int bindingOf(const Storage &storage) const { return storage.parameter; }

  enum class Use : uint8_t { Read, Write, Update };

  /// The name of a tensor's storage buffer, seen as an array of `type`.
  std::string array(const Storage &storage, llvm::StringRef type, Use use);
  /// Where the tensor starts in its parameter's range.
  Expr firstWord(const Storage &storage) {
    return writer.pushed(storage.firstPage) * (kPageBytes / 4);
  }
  static llvm::StringRef wordType(const Storage &storage, int64_t width = 1);
  static bool isAlwaysInside(const Storage &storage, const Expr &wordOffset);
  void storeOneWord(const Store &store);

  CodeWriter &writer;

private:
  void storePixel(const Store &store);
  Code loadHalf(const Storage &storage, const Expr &offset, const Site &site);

  const Target &target;
  std::set<std::string> bufferDeclarations, halves;
  /// By the name of a vec2, the word that it was unpacked from.
  std::map<std::string, std::string, std::less<>> packedWords;
};

/// Every tensor is in a storage buffer. Aligned neighbours are merged into vectors.
class BufferMemory : public Memory {
public:
  using Memory::Memory;

private:
  Code loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) override;
  size_t storeWords(llvm::ArrayRef<Store> stores) override;
};

} // namespace vkmlc::codegen
