// How the operands of a tile product come to lie in its tiles, in the form of its arithmetic.
#pragma once

#include "compiler/Codegen/Kernels/SharedTile.h"

namespace vkmlc::codegen {

/// Column `i` of run number `run`, where runs have `length`.
struct Column {
  Expr run;
  int64_t length = 1, i = 0;

  Expr position() const { return run * length + i; }
};

/// The elements of an operand, at a step within the tile.
using LeftAt = std::function<Value(const Expr &row, const Expr &step)>;
using RightAt = std::function<Value(const Column &column, const Expr &step)>;

/// A vector of 4 elements as they are, of 8 as fp16, or of 16 as int8.
Value packWords(KernelContext &context, llvm::ArrayRef<Value> elements);

/// Whether an operand's steps lie side by side in memory decides only what is loaded together.
Filling leftFilling(KernelContext &context, const TileProduct &product, bool liesAlongDepth,
                    LeftAt element);
Filling rightFilling(KernelContext &context, const TileProduct &product, bool liesAlongDepth,
                     RightAt element);

/// For scaled blocks. The left operand is quantised on its way, by its largest size in each block.
/// The weights' codes have `bitCount` bits.
Filling quantisingFilling(KernelContext &context, int64_t bitCount, LeftAt element);
Filling scaledFilling(KernelContext &context, int64_t bitCount, RightAt code, RightAt zeroPoint,
                      RightAt scale);

} // namespace vkmlc::codegen
