// A tile product whose invocations each keep their own sums, in vectors of four columns.

#include "compiler/Codegen/Kernels/TileSums.h"

namespace vkmlc::codegen {
namespace {

using enum Arithmetic;

/// An iteration is unrolled to about so many instructions for each step in a word. Beside those its
/// addresses and its test cost little.
constexpr int64_t kProductsPerIteration = 256;

class RegisterSums : public TileSums {
public:
  RegisterSums(KernelContext &context, const TileProduct &product, ElementType sumType)
      : TileSums(context, product), type(isFloat(sumType) ? kVec4 : kIvec4),
        vectorsPerRun(product.runLength() / 4) {
    for (const int64_t row : llvm::seq(product.rowsPerInvocation))
      for (const int64_t vector : llvm::seq(product.columnsPerInvocation / 4))
        accumulators.push_back({row, rowOf(row), columnOf(vector / vectorsPerRun),
                                int(vector % vectorsPerRun), builder.declare("acc", zeroOf(type))});
  }

  void addProduct(const SharedTile &left, const SharedTile &right) override {
    const int64_t turnCount = product.depth / product.stepsPerTurn() / product.split;
    const int64_t unroll = largestDivisor(
        turnCount, kProductsPerIteration * product.stepsPerWord() * product.stepsPerWord() /
                       product.stepsPerTurn() / product.accumulatorCount());
    builder.loop(0, turnCount / unroll, 1, [&](const Expr &iteration) {
      for (const int64_t i : llvm::seq(unroll)) {
        const Expr turn = (iteration * unroll + i) * product.split + share;
        if (product.arithmetic == PackedFp16)
          addPartialSums(left, right, turn);
        else if (product.arithmetic == ScaledInt8Dots)
          addScaledBlock(left, right, turn);
        else
          addWords(left, right, turn);
      }
    });
  }

  void scaleRows(llvm::ArrayRef<Value> factors) override {
    for (const Accumulator &own : accumulators)
      builder.assign(own.value, own.value * factors[own.ownRow]);
  }

  void forEachRun(const SharedTile &scratch, llvm::function_ref<void(const Run &)> take) override {
    if (product.split > 1)
      combineShares(scratch);
    Values sums;
    for (const Accumulator &own : accumulators) {
      llvm::append_values(sums, own.value[0], own.value[1], own.value[2], own.value[3]);
      if (own.part + 1 == vectorsPerRun)
        take({own.ownRow, own.row, own.run, std::exchange(sums, {})});
    }
  }

private:
  struct Accumulator {
    int64_t ownRow;
    Expr row, run;
    /// Which of the run's vectors it is.
    int part;
    Value value;
  };

  void addWords(const SharedTile &left, const SharedTile &right, const Expr &vector) {
    const Type staged = product.arithmetic == Plain ? type : kIvec4;
    for (const int64_t word : llvm::seq(4))
      for (const Accumulator &own : accumulators) {
        const Value a = left.load(staged, own.row, vector)[word];
        const Value b = right.load(staged, vector * 4 + word, own.run);
        builder.assign(own.value, product.arithmetic == Plain ? own.value + a * b
                                  : product.arithmetic == Int8Dots
                                      ? own.value + call("int8Dots", {a, b})
                                      : call("addFp16Dots", {own.value, a, b}));
      }
  }

  void addPartialSums(const SharedTile &left, const SharedTile &right, const Expr &turn) {
    constexpr Type kFour(kFp16, 4);
    auto pairOf = [&](const Value &word) {
      return builder.let(call("unpackFloat2x16", as(kUint, word)));
    };
    Values partials(accumulators.size());
    for (const int64_t i : llvm::seq(TileProduct::kPartialSteps)) {
      const Expr step = turn * TileProduct::kPartialSteps + i;
      for (auto [own, partial] : llvm::zip_equal(accumulators, partials)) {
        const Value a = pairOf(left.load(kIvec4, own.row, floorDiv(step, 8))[i % 8 / 2])[i % 2];
        const Value words = right.load(kIvec4, step, own.run);
        const Value b = builder.let(
            construct(kFour, {pairOf(words[2 * own.part]), pairOf(words[2 * own.part + 1])}));
        partial = builder.let(i == 0 ? a * b : call("fma", {as(kFour, a), b, partial}));
      }
    }
    for (auto [own, partial] : llvm::zip_equal(accumulators, partials))
      builder.assign(own.value, own.value + as(kVec4, partial));
  }

  void addScaledBlock(const SharedTile &left, const SharedTile &right, const Expr &block) {
    constexpr int64_t kWords = TileProduct::kBlockSteps / 4;
    const Expr firstVector = block * (kWords / 4 + 1), firstWord = block * (kWords + 1);
    for (const Accumulator &own : accumulators) {
      Value sums;
      for (const int64_t word : llvm::seq(kWords)) {
        const Value dots =
            call("int8Dots", {left.load(kIvec4, own.row, firstVector + word / 4)[word % 4],
                              right.load(kIvec4, firstWord + word, own.run)});
        sums = builder.let(word == 0 ? dots : sums + dots);
      }
      const Value scales = left.load(kVec4, own.row, firstVector + kWords / 4)[0] *
                           right.load(kVec4, firstWord + kWords, own.run);
      builder.assign(own.value, own.value + as(kVec4, sums) * scales);
    }
  }

  void combineShares(const SharedTile &shares) {
    const Expr place = gridRow * product.gridWidth() + gridColumn;
    for (const Accumulator &own : accumulators) {
      shares.store(share, place, own.value);
      builder.barrier();
      builder.onlyIf(isFirstSharer(), [&] {
        for (int64_t other = 1; other < product.split; ++other)
          builder.assign(own.value, own.value + shares.load(type, other, place));
      });
      builder.barrier();
    }
  }

  Type type;
  int64_t vectorsPerRun;
  llvm::SmallVector<Accumulator, 0> accumulators;
};

} // namespace

std::unique_ptr<TileSums> declareInRegisters(KernelContext &context, const TileProduct &product,
                                             ElementType sumType) {
  return std::make_unique<RegisterSums>(context, product, sumType);
}

} // namespace vkmlc::codegen
