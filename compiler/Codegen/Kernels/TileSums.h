#pragma once

#include "compiler/Codegen/Kernels/SharedTile.h"

namespace vkmlc::codegen {

/// The accumulators of a tile product, which start as zeros.
class TileSums {
public:
  /// Sums side by side in one row, which the invocation has.
  struct Run {
    /// Which of the invocation's rows it is in.
    int64_t ownRow;
    /// The column is counted in runs.
    Expr row, column;
    Values sums;
  };

  static std::unique_ptr<TileSums> declare(KernelContext &context, const TileProduct &product,
                                           ElementType sumType);
  virtual ~TileSums() = default;

  virtual void addProduct(const SharedTile &left, const SharedTile &right) = 0;
  /// Multiplies each of the invocation's rows by a factor that all who have that row agree on. A
  /// barrier must follow, and the next product comes after it.
  virtual void scaleRows(llvm::ArrayRef<Value> factors) = 0;
  /// Ends the sums. Where invocations share the depth, only the first of them has the totals.
  virtual void forEachRun(const SharedTile &scratch,
                          llvm::function_ref<void(const Run &)> take) = 0;

  Expr rowOf(int64_t ownRow) const { return gridRow + ownRow * product.gridHeight(); }
  Expr columnOf(const Expr &ownRun) const { return gridColumn + ownRun * product.gridWidth(); }
  Guard isFirstSharer() const;

  /// The invocation's place in the grid.
  Expr share, gridRow, gridColumn;

protected:
  TileSums(KernelContext &context, const TileProduct &product);

  int64_t countOwnRuns() const { return product.columnsPerInvocation / product.runLength(); }

  KernelContext &context;
  KernelBuilder &builder;
  TileProduct product;
};

/// The two kinds of `declare`.
std::unique_ptr<TileSums> declareInRegisters(KernelContext &context, const TileProduct &product,
                                             ElementType sumType);
std::unique_ptr<TileSums> declareInMatrices(KernelContext &context, const TileProduct &product);

inline std::unique_ptr<TileSums>
TileSums::declare(KernelContext &context, const TileProduct &product, ElementType sumType) {
  return usesMatrices(product.arithmetic) ? declareInMatrices(context, product)
                                          : declareInRegisters(context, product, sumType);
}

inline TileSums::TileSums(KernelContext &context, const TileProduct &product)
    : context(context), builder(context.builder), product(product) {
  const Index own = context.splitNumber("own", context.localId(),
                                        {product.split, product.gridHeight(), product.gridWidth()});
  share = own[0];
  gridRow = own[1];
  gridColumn = own[2];
}

inline Guard TileSums::isFirstSharer() const {
  Guard guard;
  guard.requireNonNegative(share * -1);
  return guard;
}

} // namespace vkmlc::codegen
