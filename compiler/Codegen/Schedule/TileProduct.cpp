#include "compiler/Codegen/Schedule/TileProduct.h"

namespace vkmlc::codegen {

using enum Arithmetic;

/// With an odd stride, a column lies in many banks.
static TileShape spread(int64_t height, int64_t width) { return {height, width, width | 1}; }

int64_t TileProduct::runLength() const {
  return arithmetic == PackedFp16 || usesMatrices(arithmetic) ? 8 : 4;
}

int64_t TileProduct::stepsPerWord() const {
  if (arithmetic == Plain)
    return 1;
  return arithmetic == PackedFp16 || arithmetic == Fp16Dots || arithmetic == Fp16Matrices ? 2 : 4;
}

int64_t TileProduct::stepsPerTurn() const {
  return arithmetic == PackedFp16       ? kPartialSteps
         : arithmetic == ScaledInt8Dots ? kBlockSteps
                                        : 4 * stepsPerWord();
}

TileShape TileProduct::left() const {
  const int64_t scaleCount = arithmetic == ScaledInt8Dots ? depth / kBlockSteps : 0;
  return spread(rows, depth / stepsPerWord() / 4 + scaleCount);
}

TileShape TileProduct::right() const {
  if (usesMatrices(arithmetic))
    return spread(columns, left().width);
  if (arithmetic == PackedFp16)
    return {depth, columns / 8};
  const int64_t scaleCount = arithmetic == ScaledInt8Dots ? depth / kBlockSteps : 0;
  return {depth / stepsPerWord() + scaleCount, columns / 4};
}

TileShape TileProduct::scratch() const {
  if (!usesMatrices(arithmetic))
    return {split > 1 ? split : 0, gridHeight() * gridWidth()};
  // With room for two blocks in turn, one's barrier also guards the place of the one before.
  return spread(gridHeight() * (accumulatorCount() > runLength() ? 2 : 1), 2 * gridWidth());
}

} // namespace vkmlc::codegen
