// What the templates that work from tiles in shared memory have in common.
#pragma once

#include "compiler/Codegen/Kernels/Templates.h"

namespace vkmlc::codegen {

/// Gives the vector of four words at a row and a column of a tile.
using VectorAt = std::function<Value(const Expr &row, const Expr &column)>;
/// Gives element `i` of that vector.
using ElementAt = std::function<Value(const Expr &row, const Expr &column, int64_t i)>;

/// A vector whose elements are of `type`: four of F32 or I32, eight of F16 or sixteen of I8.
VectorAt vectorsOf(KernelContext &context, ElementType type, ElementAt element);

/// A tile in shared memory, as one list of vectors, which the workgroup fills together.
class SharedArray {
public:
  /// With `spreadsColumns`, a row has one more vector, so that a column lies in many banks.
  SharedArray(KernelContext &context, Type type, const std::string &name, int64_t height,
              int64_t width, bool spreadsColumns = true);

  Value at(const Expr &row, const Expr &column) const;
  /// In vectors.
  int64_t stride() const { return rowLength; }

  /// The values of the vectors that this invocation fills. Unless `isDownColumns`, neighbouring
  /// invocations have neighbours in a row.
  Values fetch(const VectorAt &vector, bool isDownColumns = false) const;
  void put(llvm::ArrayRef<Value> values, bool isDownColumns = false) const;
  void fill(const VectorAt &vector) const { put(fetch(vector)); }

  /// The whole list.
  const Value &vectors() const { return array; }

private:
  std::pair<Expr, Expr> placeOf(const Expr &number, bool isDownColumns) const;

  KernelContext &context;
  int64_t height, width, rowLength;
  Value array;
};

/// A workgroup's tile of a matmul. A convolution is one whose loads do the window arithmetic, so
/// no patch matrix is ever stored.
class MatmulWriter {
public:
  /// Launches the workgroups.
  MatmulWriter(KernelContext &context, const MatmulTile &tile, int64_t workgroupSize);

  /// Column `i` of run number `run` of the tile's runs of `length`.
  struct Column {
    Expr run;
    int64_t length, i;
  };

  /// The operands at `depth` within the stage being loaded. They are zero past the end.
  Value rowOperand(const Expr &row, const Expr &depth);
  Value columnOperand(const Column &column, const Expr &depth);

  struct Operand {
    const SharedArray &array;
    VectorAt vector;
    bool isDownColumns = false;
  };

  /// Calls `multiply` in a loop, with each stage of the operands in their arrays.
  void forEachStage(llvm::ArrayRef<Operand> operands, llvm::function_ref<void()> multiply);
  ElementWriter::Result resultAt(const Expr &row, const Column &column, Value accumulator) const;

private:
  Expr clamped(const Column &column) const;
  Index indexAt(const Expr &row, const Expr &column) const;
  Value operandAt(int read, Index index, const Expr &depth);

  KernelContext &context;
  KernelBuilder &builder;
  const MatmulTile &tile;
  Shape outer, inner, rowExtents;
  Expr rowCount, columnCount, depthCount;

  Expr firstRow, firstColumn, firstDepth;
  /// An index of the domain with only the batch axes filled in.
  Index batch;
  Guard isRealGroup;
};

} // namespace vkmlc::codegen
