#include "compiler/Codegen/Kernels/MatrixBlocks.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

constexpr Type kLeft(kFp16, MatrixUse::Left), kRight(kFp16, MatrixUse::Right),
    kSums(kFloat, MatrixUse::Accumulator);

Value unsignedLiteral(int64_t number) { return integerLiteral(kUint, number); }

} // namespace

Value MatrixBlocks::matrixIn(const SharedArray &array, Type type, const Value &row,
                             const Value &column, bool isTransposed) {
  const Value stride = unsignedLiteral(array.stride());
  const Value perVector = unsignedLiteral(128 / type.scalar->bitCount);
  return matrixAt(type, array.vectors(), row * stride + column / perVector, stride, isTransposed);
}

MatrixBlocks::MatrixBlocks(KernelContext &context) : context(context), builder(context.builder) {
  const MatrixShape &shape = context.target.matrixShapes.front();
  context.program.matrixSides = {shape.rows, shape.columns, shape.depth};
  const Value subgroup = global("gl_SubgroupID"),
              across = unsignedLiteral(kSide) / global("kColumns");
  matrixRow = builder.hoist(subgroup / across * global("kRows"), "matrixRow");
  matrixColumn = builder.hoist(subgroup % across * global("kColumns"), "matrixColumn");
  const Index own = context.splitNumber("own", context.localId(), {kSide, kSide / kRun});
  ownRow = own[0];
  ownRun = own[1];
}

SharedArray MatrixBlocks::declareFp16(const char *name, int64_t height, int64_t width) const {
  return {context, kIvec4, name, height, width / 8};
}

SharedArray MatrixBlocks::declareSums(const char *name) const {
  return {context, kVec4, name, kSide, kSide / 4};
}

Values MatrixBlocks::declareAccumulators(int64_t count) const {
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t) { return builder.declare("acc", zeroOf(kSums)); });
}

void MatrixBlocks::multiply(llvm::ArrayRef<Value> accumulators, int64_t width,
                            const SharedArray &left, const SharedArray &right, int64_t depth,
                            bool isRightTransposed) const {
  const Value step = builder.declare("step", 0U);
  builder.countUp(
      step, unsignedLiteral(depth), global("kDepth"), Statement::LoopForm::Unrolled, [&] {
        Values rights;
        for (int64_t j = 0; j < width; ++j) {
          const Value column = matrixColumn + unsignedLiteral(j * kSide);
          builder.assign(rights.emplace_back(builder.declare("right", kRight)),
                         isRightTransposed ? matrixIn(right, kRight, column, step, true)
                                           : matrixIn(right, kRight, step, column));
        }
        const Value fragment = builder.declare("left", kLeft);
        for (int64_t i = 0; i < std::ssize(accumulators) / width; ++i) {
          builder.assign(fragment,
                         matrixIn(left, kLeft, matrixRow + unsignedLiteral(i * kSide), step));
          for (auto [accumulator, column] :
               llvm::zip_equal(accumulators.slice(i * width, width), rights))
            builder.assign(accumulator, multiplyMatrices(fragment, column, accumulator));
        }
      });
}

void MatrixBlocks::scale(llvm::ArrayRef<Value> accumulators, const SharedArray &factors) const {
  const Value matrix = declareAccumulators(1)[0];
  builder.assign(matrix, matrixIn(factors, kSums, matrixRow, matrixColumn));
  for (const Value &accumulator : accumulators)
    builder.assign(accumulator, accumulator * matrix);
}

Values MatrixBlocks::share(const Value &accumulator, const SharedArray &array) const {
  builder.assign(matrixIn(array, kSums, matrixRow, matrixColumn), accumulator);
  builder.barrier();
  Values run;
  for (int64_t vector = 0; vector < kRun / 4; ++vector) {
    const Value sums = builder.declare("sums", array.at(ownRow, ownRun * (kRun / 4) + vector));
    for (int i = 0; i < 4; ++i)
      run.push_back(sums[i]);
  }
  return run;
}

} // namespace vkmlc::codegen
