// Loads and stores a lane's block of a matrix. The array in memory may have elements of any type,
// so this moves bits, one scalar of the array at a time.

#include "test/runtime/unkind/Matrices.h"
#include "test/runtime/unkind/Rewrites.h"

#include <algorithm>

namespace vkpack::unkind {
namespace {

using enum spv::Op;

constexpr Type kHalves = {OpTypeFloat, 16, false, 2};

/// A scalar's bits, at the low end of a word.
Value toWord(Value x) {
  const Type type = x.type();
  if (type.bitCount == 32)
    return type == kUint ? x : bitsOf(x);
  return type.isFloat() ? join({x, x.like(0)}).apply(OpBitcast, kUint) : x.apply(OpUConvert, kUint);
}

Value fromWord(Value bits, const Type &type) {
  if (type.bitCount == 32)
    return type == kUint ? bits : bits.apply(OpBitcast, type);
  return type.isFloat() ? bits.apply(OpBitcast, kHalves)[0] : bits.apply(OpSConvert, type);
}

/// Cuts a string of bits, in pieces of `from`, into `count` pieces of `to`. Those that it makes may
/// have stray bits above them.
Values regroup(const Values &pieces, uint32_t from, uint32_t to, uint32_t count) {
  Values made;
  for (uint32_t bit = 0; bit < count * to; bit += to) {
    Value piece = pieces[bit / from] >> static_cast<double>(bit % from);
    for (uint32_t more = from; more < to && (bit + more) / from < pieces.size(); more += from)
      piece = piece | (pieces[(bit + more) / from] << static_cast<double>(more));
    made.push_back(piece);
  }
  return made;
}

/// A lane's block in memory. A line is a row of it, or a column if the matrix is column-major.
class Block {
public:
  Block(Module &module, const MatrixType &matrix, const MatrixPlace &place)
      : module(module), matrix(matrix), place(place),
        lineCount(place.isColumnMajor ? matrix.width() : matrix.height()),
        lineLength(place.isColumnMajor ? matrix.height() : matrix.width()),
        lineBits(lineLength * matrix.element.bitCount) {
    followChain();
    scalarCount = std::max(lineBits / scalar.bitCount, 1U);
    // The lanes do not lie in order either.
    const Value position = loadBuiltIn(module, spv::BuiltIn::SubgroupLocalInvocationId) ^ 21.0;
    const auto start = [&](Value inGrid, uint32_t own, uint32_t whole) {
      return (inGrid * number(own)) & number(whole - 1);
    };
    const Value row = start(position, matrix.height(), matrix.rows);
    const Value column = start(position / number(matrix.gridRows), matrix.width(), matrix.columns);
    firstLine = place.isColumnMajor ? column : row;
    firstBit = (place.isColumnMajor ? row : column) * number(matrix.element.bitCount);
  }

  Values load() {
    Values elements(matrix.length());
    for (uint32_t line = 0; line < lineCount; ++line) {
      Values words;
      for (uint32_t i = 0; i < scalarCount; ++i)
        words.push_back(spoil(
            toWord({&module, module.emit(OpLoad, module.declare(scalar), {pointer(line, i)})})));
      if (lineBits < scalar.bitCount)
        words[0] = words[0] >> shift();
      words = regroup(words, scalar.bitCount, matrix.element.bitCount, lineLength);
      for (uint32_t i = 0; i < lineLength; ++i)
        elements[slot(line, i)] = fromWord(words[i], matrix.element);
    }
    return elements;
  }

  void store(const Values &elements) {
    for (uint32_t line = 0; line < lineCount; ++line) {
      Values words;
      for (uint32_t i = 0; i < lineLength; ++i)
        words.push_back(toWord(elements[slot(line, i)]));
      words = regroup(words, matrix.element.bitCount, scalar.bitCount, scalarCount);
      if (lineBits < scalar.bitCount)
        words[0] = withNeighbours(words[0] << shift());
      for (uint32_t i = 0; i < scalarCount; ++i)
        module.code.push_back({OpStore, {pointer(line, i), fromWord(spoil(words[i]), scalar).id}});
    }
  }

private:
  Value number(uint32_t value) { return {&module, module.constant(kUint, value)}; }
  Value asUint(Id integer) { return number(0) + Value{&module, integer}; }
  Value shift() { return firstBit & number(scalar.bitCount - 1); }
  [[nodiscard]] uint32_t slot(uint32_t line, uint32_t i) const {
    return place.isColumnMajor ? matrix.slot(i, line) : matrix.slot(line, i);
  }

  /// Finds the array's elements, and checks VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986. A
  /// variable and the members of a block are taken to start aligned.
  void followChain() {
    const Words variable = module.findGlobal(module.typeIdOf(place.chain[0]))->operands;
    storageClass = variable[1];
    Id type = variable[2];
    Value offset = number(0);
    for (const Id index : std::span(place.chain).subspan(1)) {
      const auto [kind, parts] = Instruction(*module.findGlobal(type));
      type = parts[kind == OpTypeStruct ? 1 + module.numberIn(index) : 1];
      if (kind == OpTypeArray)
        offset = offset * Value{&module, parts[2]};
      offset = kind == OpTypeStruct ? number(0) : offset + Value{&module, index};
    }
    const Type element = module.describe(type);
    if (element.lanes == 0 || element.lanes == 3 || element.bitCount > 32 ||
        storageClass == word(spv::StorageClass::PhysicalStorageBuffer))
      throw Refusal("matrices in this kind of array are not emulated");
    scalar = element.withLanes(1);
    scalarsPerElement = element.lanes;

    const uint32_t side = place.isColumnMajor ? matrix.rows : matrix.columns;
    const uint32_t alignment =
        std::min(128U, side * matrix.element.bitCount) / (element.bitCount * element.lanes);
    if (alignment > 1)
      isAligned = equal((offset | asUint(place.stride)) & number(alignment - 1), 0.0);
  }

  Value spoil(Value bits) {
    return isAligned ? select(*isAligned, bits, number(kGarbage & (~0U >> (32 - scalar.bitCount))))
                     : bits;
  }

  /// To one of the scalars that hold a line.
  Id pointer(uint32_t line, uint32_t i) {
    const Value inLine = firstBit / number(scalar.bitCount) + number(i);
    Words chain = place.chain;
    chain.back() = (asUint(chain.back()) + (firstLine + number(line)) * asUint(place.stride) +
                    inLine / number(scalarsPerElement))
                       .id;
    if (scalarsPerElement > 1)
      chain.push_back((inLine & number(scalarsPerElement - 1)).id);
    const Id type = module.declare(OpTypePointer, {storageClass, module.declare(scalar)});
    return module.emit(OpAccessChain, type, chain);
  }

  /// Where lanes have parts of one scalar, each stores all of it.
  Value withNeighbours(Value bits) {
    const Value scope = number(word(spv::Scope::Subgroup));
    uint32_t distance = place.isColumnMajor ? 1 : matrix.gridRows;
    for (uint32_t known = lineBits; known < scalar.bitCount; known *= 2, distance *= 2)
      bits = bits | scope.apply(OpGroupNonUniformShuffleXor, kUint, {bits.id, number(distance).id});
    return bits;
  }

  Module &module;
  const MatrixType &matrix;
  const MatrixPlace &place;
  uint32_t lineCount, lineLength, lineBits;
  Type scalar;
  uint32_t storageClass = 0, scalarsPerElement = 0, scalarCount = 0;
  Value firstLine{}, firstBit{};
  std::optional<Value> isAligned; ///< Absent if it always is.
};

} // namespace

Values loadBlock(Module &module, const MatrixType &type, const MatrixPlace &place) {
  return Block(module, type, place).load();
}

void storeBlock(Module &module, const MatrixType &type, const MatrixPlace &place,
                const Values &elements) {
  Block(module, type, place).store(elements);
}

} // namespace vkpack::unkind
