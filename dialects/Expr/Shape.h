#pragma once

#include "dialects/Expr/Expr.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <vector>

namespace vkmlc {

/// The length of each axis of a tensor.
using Shape = llvm::SmallVector<Expr, 4>;
/// The position of an element on each axis.
using Index = llvm::SmallVector<Expr, 4>;
/// A shape with no symbols, or any other list of a number for each axis.
using Extents = llvm::SmallVector<int64_t, 6>;

bool isStatic(llvm::ArrayRef<Expr> shape);
Extents toExtents(llvm::ArrayRef<Expr> staticShape);
inline Shape toShape(llvm::ArrayRef<int64_t> extents) { return {extents.begin(), extents.end()}; }
Expr product(llvm::ArrayRef<Expr> shape);
int64_t product(llvm::ArrayRef<int64_t> extents);
/// As "[1, 3, H]".
std::string toString(llvm::ArrayRef<Expr> shape, bool isPlain = true);

inline llvm::hash_code hash_value(const Shape &shape) { return llvm::hash_combine_range(shape); }

/// The coordinates `first`, `first + 1`, ...
Index coordinates(int64_t count, int64_t first = 0);
/// Variables that range over a tensor, for reasoning about all of its elements.
Index anyIndex(llvm::ArrayRef<Expr> shape, llvm::StringRef stem = "axis");
/// Applies an index map to `index`.
Index compose(llvm::ArrayRef<Expr> map, llvm::ArrayRef<Expr> index);
/// The row-major offset of `index`, and its inverse.
Expr linearize(llvm::ArrayRef<Expr> index, llvm::ArrayRef<Expr> shape);
Index delinearize(const Expr &offset, llvm::ArrayRef<Expr> shape);
/// The row-major offset of the element at d0, d1, ...
inline Expr rowMajor(llvm::ArrayRef<Expr> shape) {
  return linearize(coordinates(std::ssize(shape)), shape);
}

/// Element i of the result is `values[positions[i]]`.
template <typename List>
List select(const List &values, llvm::ArrayRef<int64_t> positions) {
  List selected;
  for (const int64_t position : positions)
    selected.push_back(values[position]);
  return selected;
}
Extents invertPermutation(llvm::ArrayRef<int64_t> permutation);
/// The axes below `rank` that are not in `axes`, in order.
Extents otherAxes(int64_t rank, llvm::ArrayRef<int64_t> axes);

/// Calls `visit` with every index of a tensor, in row-major order.
template <typename Visitor>
void forEachIndex(llvm::ArrayRef<int64_t> extents, const Visitor &visit) {
  Extents index(extents.size(), 0);
  for (int64_t left = product(extents); left > 0; --left) {
    visit(llvm::ArrayRef(index));
    for (size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < extents[axis])
        break;
      index[axis] = 0;
    }
  }
}

/// An expression of coordinates, prepared for evaluation at each element of a large tensor.
class IndexFunction {
public:
  IndexFunction(const Expr &expr, llvm::ArrayRef<int64_t> extents);

  int64_t operator()(llvm::ArrayRef<int64_t> index) const {
    int64_t value = rest.isConstant() ? rest.constantPart() : rest.evaluate(index);
    for (size_t axis = 0; axis < strides.size(); ++axis)
      value += strides[axis] * index[axis];
    for (const auto &[axis, table] : tables)
      value += table[index[axis]];
    return value;
  }

private:
  Extents strides;
  /// The values of the terms that are not linear but have only one coordinate.
  std::vector<std::pair<int64_t, std::vector<int64_t>>> tables;
  Expr rest;
};

} // namespace vkmlc
