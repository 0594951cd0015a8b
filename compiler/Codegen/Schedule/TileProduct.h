// A workgroup's product of two tiles in shared memory. A large matmul is a loop of one, and
// attention of two.
#pragma once

#include <cstdint>

namespace vkmlc::codegen {

enum class Arithmetic : uint8_t {
  Plain,          ///< In fp32 or int32.
  PackedFp16,     ///< Two columns at once, into short fp16 sums that are added to fp32 ones.
  Fp16Dots,       ///< Two steps at once, into fp32.
  Int8Dots,       ///< Four steps at once.
  ScaledInt8Dots, ///< The same, in blocks of steps that each have a scale on either side.
  Fp16Matrices,
  Int8Matrices,
};

inline bool usesMatrices(Arithmetic arithmetic) { return arithmetic >= Arithmetic::Fp16Matrices; }

/// In vectors of 16 bytes.
struct TileShape {
  int64_t height, width, stride = width;

  int64_t size() const { return height * stride; }
};

/// The invocations form a grid, and each has every so many rows, and runs of columns.
struct TileProduct {
  /// The steps of a partial sum in fp16, whose error grows with their root, and of a scaled block.
  static constexpr int64_t kPartialSteps = 16, kBlockSteps = 32;

  Arithmetic arithmetic = Arithmetic::Plain;
  int64_t rows = 64, columns = 64, depth = 16;
  int64_t rowsPerInvocation = 8, columnsPerInvocation = 4;
  /// The invocations that divide the depth of the same results among them.
  int64_t split = 1;

  int64_t gridHeight() const { return rows / rowsPerInvocation; }
  int64_t gridWidth() const { return columns / columnsPerInvocation; }
  int64_t workgroupSize() const { return gridHeight() * gridWidth() * split; }
  int64_t accumulatorCount() const { return rowsPerInvocation * columnsPerInvocation; }
  /// The columns that an invocation has side by side.
  int64_t runLength() const;
  /// In a word of the left tile.
  int64_t stepsPerWord() const;
  /// The least that an invocation multiplies at a time.
  int64_t stepsPerTurn() const;

  /// A row of the left tile has the steps of one row. The right tile is like it for matrices, and
  /// otherwise its transpose, word for word. A scaled block ends in its scales.
  TileShape left() const;
  TileShape right() const;
  /// What the sums pass through, between invocations. It may lie where the tiles did.
  TileShape scratch() const;

  bool operator==(const TileProduct &) const = default;
};

} // namespace vkmlc::codegen
