// A tile product on matrix units. The tile is made of blocks, in each of which a subgroup has one
// matrix. Their shape is a specialisation constant, so one kernel serves every device. Which
// invocation holds which element is opaque, so sums reach their owners through shared memory.

#include "compiler/Codegen/Kernels/TileSums.h"

namespace vkmlc::codegen {
namespace {

Value unsignedLiteral(int64_t number) { return integerLiteral(kUint, number); }

class MatrixSums : public TileSums {
public:
  MatrixSums(KernelContext &context, const TileProduct &product)
      : TileSums(context, product), isInt8(product.arithmetic == Arithmetic::Int8Matrices),
        sumsType(isInt8 ? kInt : kFloat, MatrixUse::Accumulator) {
    const MatrixShape &shape =
        (isInt8 ? context.target.int8MatrixShapes : context.target.matrixShapes).front();
    context.program.matrixSides = {shape.rows, shape.columns, shape.depth};
    const Value subgroup = global("gl_SubgroupID"),
                across = unsignedLiteral(MatrixShape::kBlockColumns) / global("kColumns");
    matrixRow = builder.hoist(subgroup / across * global("kRows"), "matrixRow");
    matrixColumn = builder.hoist(subgroup % across * global("kColumns"), "matrixColumn");
    for (int64_t block = 0; block < product.rowsPerInvocation * countOwnRuns(); ++block)
      accumulators.push_back(builder.declare("acc", zeroOf(sumsType)));
  }

  void addProduct(const SharedTile &left, const SharedTile &right) override {
    if (!factors.isNull())
      applyFactors();
    const ScalarType &operands = isInt8 ? kInt8 : kFp16;
    const Type leftType(operands, MatrixUse::Left), rightType(operands, MatrixUse::Right);
    const Value step = builder.declare("step", 0U);
    builder.countUp(
        step, unsignedLiteral(product.depth), global("kDepth"), Statement::LoopForm::Unrolled, [&] {
          Values rights;
          for (const int64_t block : llvm::seq(countOwnRuns())) {
            const Value column = matrixColumn + unsignedLiteral(block * MatrixShape::kBlockColumns);
            builder.assign(rights.emplace_back(builder.declare("right", rightType)),
                           right.matrixAt(rightType, column, step, /*isTransposed=*/true));
          }
          const Value fragment = builder.declare("left", leftType);
          for (const int64_t row : llvm::seq(product.rowsPerInvocation)) {
            builder.assign(fragment, left.matrixAt(leftType, rowOfMatrix(row), step));
            for (auto [accumulator, column] : llvm::zip_equal(accumulatorsOf(row), rights))
              builder.assign(accumulator, multiplyMatrices(fragment, column, accumulator));
          }
        });
  }

  void scaleRows(llvm::ArrayRef<Value> own) override {
    factors = sharedArray(kVec4, "factors", product.rows / 4);
    Guard isFirstOfRow;
    isFirstOfRow.requireNonNegative(gridColumn * -1);
    builder.onlyIf(isFirstOfRow, [&] {
      for (auto [ownRow, factor] : llvm::enumerate(own)) {
        const Expr row = rowOf(int64_t(ownRow));
        builder.assign(factors[builder.integer(floorDiv(row, 4))][builder.integer(mod(row, 4))],
                       factor);
      }
    });
  }

  void forEachRun(const SharedTile &scratch, llvm::function_ref<void(const Run &)> take) override {
    for (const int64_t block : llvm::seq(std::ssize(accumulators))) {
      builder.assign(scratch.matrixAt(sumsType, rowOfMatrix(block % 2), matrixColumn),
                     accumulators[block]);
      builder.barrier();
      const int64_t ownRow = block / countOwnRuns();
      Run run{ownRow, rowOf(ownRow), columnOf(block % countOwnRuns())};
      for (const int64_t vector : llvm::seq(2)) {
        const Value sums = builder.declare(
            "sums", scratch.load({*sumsType.scalar, 4}, rowOf(block % 2), gridColumn * 2 + vector));
        llvm::append_values(run.sums, sums[0], sums[1], sums[2], sums[3]);
      }
      take(run);
    }
  }

private:
  Value rowOfMatrix(int64_t blockRow) const {
    return matrixRow + unsignedLiteral(blockRow * product.gridHeight());
  }

  llvm::ArrayRef<Value> accumulatorsOf(int64_t blockRow) const {
    return llvm::ArrayRef(accumulators).slice(blockRow * countOwnRuns(), countOwnRuns());
  }

  /// With a stride of 0, every column of a matrix has the rows' factors.
  void applyFactors() {
    for (const int64_t row : llvm::seq(product.rowsPerInvocation)) {
      const Value matrix = builder.declare("scales", sumsType);
      builder.assign(
          matrix, matrixAt(sumsType, factors, rowOfMatrix(row) / 4U, 0U, /*isColumnMajor=*/true));
      for (const Value &accumulator : accumulatorsOf(row))
        builder.assign(accumulator, accumulator * matrix);
    }
    factors = {};
  }

  bool isInt8;
  Type sumsType;
  /// Where the subgroup's matrix lies in a block.
  Value matrixRow, matrixColumn;
  /// Block by block, row by row.
  Values accumulators;
  /// The shared array of those that are still to be applied.
  Value factors;
};

} // namespace

std::unique_ptr<TileSums> declareInMatrices(KernelContext &context, const TileProduct &product) {
  return std::make_unique<MatrixSums>(context, product);
}

} // namespace vkmlc::codegen
