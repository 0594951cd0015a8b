#pragma once

#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {

/// How the invocations share out the vectors of a tile: each takes whole patches.
struct Filling {
  /// Of a patch.
  int64_t height = 1, width = 1;
  /// Unless it is set, neighbouring invocations have neighbours in a row.
  bool isDownColumns = false;
  /// The vectors of the patch at a row and a column of patches, row by row.
  std::function<Values(const Expr &row, const Expr &column)> vectorsAt;
};

/// A tile of 16-byte vectors. A kernel's tiles lie in one shared array, where they take turns.
class SharedTile {
public:
  /// The array, whose elements suit the arithmetic.
  static Value declareArray(Arithmetic arithmetic, ElementType sumType, int64_t vectorCount);

  SharedTile(KernelContext &context, Value array, int64_t firstVector, TileShape shape)
      : context(context), array(std::move(array)), firstVector(firstVector), shape(shape) {}

  /// The vector's bits, as a vec4 or an ivec4.
  Value load(Type type, const Expr &row, const Expr &column) const;
  void store(const Expr &row, const Expr &column, const Value &vector) const;
  /// The matrix whose first element is `step` elements into a row. Both are uints.
  Value matrixAt(Type type, const Value &row, const Value &step, bool isTransposed = false) const;

  /// The vectors that this invocation fills, in the order that `put` takes.
  Values fetch(const Filling &filling) const;
  void put(const Filling &filling, llvm::ArrayRef<Value> vectors) const;
  void fill(const Filling &filling) const { put(filling, fetch(filling)); }

  int64_t end() const { return firstVector + shape.size(); }

private:
  std::pair<Expr, Expr> placeOf(const Filling &filling, const Expr &patch) const;
  int64_t countPatches(const Filling &filling) const {
    return shape.height / filling.height * (shape.width / filling.width);
  }
  /// The elements of the array that hold a vector.
  Values partsAt(const Expr &row, const Expr &column) const;

  KernelContext &context;
  Value array;
  int64_t firstVector;
  TileShape shape;
};

} // namespace vkmlc::codegen
