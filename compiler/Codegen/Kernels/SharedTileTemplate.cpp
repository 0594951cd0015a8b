// The template of large products on a GPU, with each invocation's results in its registers.

#include "compiler/Codegen/Kernels/Staging.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

class SharedTileWriter {
public:
  SharedTileWriter(ShaderContext &context, const SharedTiles &tiles)
      : context(context), writer(context.writer), tiles(tiles),
        product(context, tiles, tiles.workgroupSize()),
        staged(tiles.packsInt8 ? ElementType::I8 : context.formula.findHeavy()->type),
        type(isFloat(staged) ? "vec4" : "ivec4"), perWord(tiles.packsInt8 ? 4 : 1),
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
        totals.push_back({own[1] + i * height, own[2] + j * width,
                          writer.declare(type, "total", text("{0}(0)", type))});

    auto rowFactor = [&](const Expr &row, const Expr &vector, int64_t i) {
      return product.rowFactor(row, vector * 4 * perWord + i);
    };
    auto columnFactor = [&](const Expr &word, const Expr &vector, int64_t i) {
      return product.columnFactor({vector, 4, i / perWord}, word * perWord + i % perWord);
    };
    product.forEachStage({{rowTile, vectorsOf(context, staged, rowFactor)},
                          {columnTile, vectorsOf(context, staged, columnFactor)}},
                         [&] { multiply(); });

    Guard isFirstSharer;
    isFirstSharer.requireNonNegative(share * -1);
    if (tiles.split > 1)
      combineShares(isFirstSharer);
    // One vector at a time, so that what an epilogue loads takes few registers.
    for (const Total &total : totals) {
      context.elements.store(llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t i) {
        ElementWriter::Result result = product.resultAt(total.row, {total.vector, 4, i},
                                                        text("{0}.{1}", total.name, "xyzw"[i]));
        result.isOwner = result.isOwner & isFirstSharer;
        return result;
      }));
    }
  }

private:
  struct Total {
    Expr row, vector;
    std::string name;
  };

  void multiply() {
    writer.loop(0, wordCount / 4 / tiles.split, 1, [&](const Expr &turn) {
      const Expr vector = turn * tiles.split + share;
      for (const Total &total : totals) {
        const std::string lefts = writer.define(type, rowTile.at(total.row, vector));
        for (int64_t i = 0; i < 4; ++i) {
          const std::string left = text("{0}.{1}", lefts, "xyzw"[i]);
          const std::string right =
              writer.define(type, columnTile.at(vector * 4 + i, total.vector));
          writer.statement(
              text(tiles.packsInt8 ? "{0} += byteDots({1}, {2});" : "{0} += {1} * {2};", total.name,
                   left, right));
        }
      }
    });
  }

  void combineShares(const Guard &isFirstSharer) {
    const int64_t ownerCount = tiles.workgroupSize() / tiles.split;
    const SharedArray shares(context, type, "shares", tiles.split, ownerCount,
                             /*spreadsColumns=*/false);
    for (const Total &total : totals) {
      shares.put(total.name);
      writer.statement("barrier();");
      writer.onlyIf(isFirstSharer, [&] {
        for (int64_t other = 1; other < tiles.split; ++other)
          writer.statement(text("{0} += {1};", total.name, shares.at(other, context.localId())));
      });
      writer.statement("barrier();");
    }
  }

  ShaderContext &context;
  CodeWriter &writer;
  const SharedTiles &tiles;
  MatmulWriter product;
  ElementType staged;
  llvm::StringRef type;
  /// The steps in a word, and the words in a stage.
  int64_t perWord, wordCount;
  SharedArray rowTile, columnTile;

  Expr share;
  llvm::SmallVector<Total> totals;
};

} // namespace

void writeTemplate(ShaderContext &context, const SharedTiles &schedule) {
  SharedTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
