// The template of large matmuls on a GPU, with each invocation's results in its registers.

#include "compiler/Codegen/Kernels/Staging.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

class SharedTileWriter {
public:
  SharedTileWriter(KernelContext &context, const SharedTiles &tiles)
      : context(context), builder(context.builder), tiles(tiles),
        matmul(context, tiles, tiles.workgroupSize()),
        staged(tiles.packsInt8 ? ElementType::I8 : context.formula.findHeavy()->type),
        type(isFloat(staged) ? kVec4 : kIvec4), perWord(tiles.packsInt8 ? 4 : 1),
        wordCount(tiles.depth / perWord),
        rowTile(context, type, "rowTile", tiles.rows, wordCount / 4),
        columnTile(context, type, "columnTile", wordCount, tiles.columns / 4,
                   /*spreadsColumns=*/false) {}

  void write() {
    const int64_t height = tiles.rows / tiles.rowsPerInvocation,
                  width = tiles.columns / 4 / tiles.vectorsPerInvocation;
    const Index own = context.splitNumber("own", context.localId(), {tiles.split, height, width});
    share = own[0];
    for (int64_t i = 0; i < tiles.rowsPerInvocation; ++i)
      for (int64_t j = 0; j < tiles.vectorsPerInvocation; ++j)
        accumulators.push_back(
            {own[1] + i * height, own[2] + j * width, builder.declare("acc", zeroOf(type))});

    auto rowOperand = [&](const Expr &row, const Expr &vector, int64_t i) {
      return matmul.rowOperand(row, vector * 4 * perWord + i);
    };
    auto columnOperand = [&](const Expr &word, const Expr &vector, int64_t i) {
      return matmul.columnOperand({vector, 4, i / perWord}, word * perWord + i % perWord);
    };
    matmul.forEachStage({{rowTile, vectorsOf(context, staged, rowOperand)},
                         {columnTile, vectorsOf(context, staged, columnOperand)}},
                        [&] { multiply(); });

    Guard isFirstSharer;
    isFirstSharer.requireNonNegative(share * -1);
    if (tiles.split > 1)
      combineShares(isFirstSharer);
    // One vector at a time, so that what an epilogue loads takes few registers.
    for (const Accumulator &accumulator : accumulators) {
      context.elements.store(llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t i) {
        ElementWriter::Result result =
            matmul.resultAt(accumulator.row, {accumulator.vector, 4, i}, accumulator.value[i]);
        result.isOwner = result.isOwner & isFirstSharer;
        return result;
      }));
    }
  }

private:
  struct Accumulator {
    Expr row, vector;
    Value value;
  };

  void multiply() {
    builder.loop(0, wordCount / 4 / tiles.split, 1, [&](const Expr &turn) {
      const Expr vector = turn * tiles.split + share;
      for (const Accumulator &accumulator : accumulators) {
        const Value lefts = builder.let(rowTile.at(accumulator.row, vector));
        for (int64_t i = 0; i < 4; ++i) {
          const Value left = lefts[i];
          const Value right = builder.let(columnTile.at(vector * 4 + i, accumulator.vector));
          builder.assign(accumulator.value,
                         accumulator.value +
                             (tiles.packsInt8 ? call("int8Dots", {left, right}) : left * right));
        }
      }
    });
  }

  void combineShares(const Guard &isFirstSharer) {
    const int64_t ownerCount = tiles.workgroupSize() / tiles.split;
    const SharedArray shares(context, type, "shares", tiles.split, ownerCount,
                             /*spreadsColumns=*/false);
    for (const Accumulator &accumulator : accumulators) {
      shares.put(accumulator.value);
      builder.barrier();
      builder.onlyIf(isFirstSharer, [&] {
        for (int64_t other = 1; other < tiles.split; ++other)
          builder.assign(accumulator.value,
                         accumulator.value + shares.at(other, context.localId()));
      });
      builder.barrier();
    }
  }

  KernelContext &context;
  KernelBuilder &builder;
  const SharedTiles &tiles;
  MatmulWriter matmul;
  ElementType staged;
  Type type;
  /// The steps in a word, and the words in a stage.
  int64_t perWord, wordCount;
  SharedArray rowTile, columnTile;

  Expr share;
  llvm::SmallVector<Accumulator> accumulators;
};

} // namespace

void writeTemplate(KernelContext &context, const SharedTiles &schedule) {
  SharedTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
