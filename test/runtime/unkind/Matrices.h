#pragma once

#include "test/runtime/unkind/Value.h"

namespace vkpack::unkind {

/// A cooperative matrix type, and the block of it that each lane holds as an array. The lanes form
/// a grid over an accumulator. A lane holds all the rows of a left operand that its sums need, and
/// all the columns of a right one, so a product takes nothing from other lanes.
struct MatrixType {
  Type element;
  uint32_t rows, columns;
  spv::CooperativeMatrixUse use;
  uint32_t gridRows, gridColumns;

  [[nodiscard]] uint32_t height() const {
    return use == spv::CooperativeMatrixUse::MatrixBKHR ? rows : rows / gridRows;
  }
  [[nodiscard]] uint32_t width() const {
    return use == spv::CooperativeMatrixUse::MatrixAKHR ? columns : columns / gridColumns;
  }
  [[nodiscard]] uint32_t length() const { return height() * width(); }
  /// Where an element of the block lies in the array: backwards, as no kernel may expect.
  [[nodiscard]] uint32_t slot(uint32_t row, uint32_t column) const {
    return length() - 1 - (row * width()) - column;
  }
};

/// The operands of a load or a store.
struct MatrixPlace {
  Words chain; ///< A variable, and the indices that lead to an element of an array in it.
  bool isColumnMajor;
  Id stride;
};

/// Both go by the order of the lane's array.
Values loadBlock(Module &module, const MatrixType &type, const MatrixPlace &place);
void storeBlock(Module &module, const MatrixType &type, const MatrixPlace &place,
                const Values &elements);

} // namespace vkpack::unkind
