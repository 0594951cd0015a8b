// The skeleton of large products on a GPU. A convolution is one whose loads do the window
// arithmetic, so no patch matrix is ever stored.

#include "compiler/Codegen/Shader.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace vkmlc::codegen {
namespace {

class SharedTileWriter {
public:
  SharedTileWriter(ShaderContext &context, const SharedTiles &tiles)
      : context(context), writer(context.writer), tiles(tiles), heavy(*context.formula.findHeavy()),
        outer(lengthsOf(context.piece.outer)), inner(lengthsOf(context.piece.inner)),
        rowExtents(select(outer, tiles.rowAxes)), rowCount(product(rowExtents)),
        columnCount(outer[tiles.columnAxis]), depthCount(product(inner)) {}

  void write() {
    placeTile();
    // A row of one more vector spreads a column of the tile over the banks.
    context.sharedDeclarations +=
        text("shared vec4 rowTile[{0}][{1}];\nshared vec4 columnTile[{2}][{3}];\n", tiles.rows,
             tiles.depth / 4 + 1, tiles.depth, tiles.columns / 4);
    const Expr ownColumns = writer.name("columns", mod(local, tiles.columns / 4), tiles.columns);
    const Expr firstOwnRow = writer.name("row", floorDiv(local, tiles.columns / 4), tiles.rows);
    Index ownRows;
    llvm::SmallVector<std::string> totals;
    for (int64_t i = 0; i < tiles.rowsPerInvocation; ++i) {
      ownRows.push_back(firstOwnRow + i * (tiles.rows / tiles.rowsPerInvocation));
      totals.push_back(writer.declare("vec4", "total", "vec4(0)"));
    }

    writer.loop(0, ceilDiv(depthCount, tiles.depth), 1, [&](const Expr &stage) {
      stageRows(stage * tiles.depth);
      stageColumns(stage * tiles.depth);
      writer.statement("barrier();");
      multiply(ownRows, ownColumns, totals);
      writer.statement("barrier();");
    });

    const int heavyNode = context.formula.findAll(FormulaNode::Kind::Reduce)[0];
    std::vector<ElementWriter::Result> results;
    for (auto [row, total] : llvm::zip_equal(ownRows, totals)) {
      for (int64_t i = 0; i < 4; ++i) {
        Guard isOwner = isRealGroup;
        isOwner.requireWithin(firstRow + row, rowCount);
        if (mod(columnCount, tiles.columns) != 0)
          isOwner.requireWithin(firstColumn + ownColumns * 4 + i, columnCount);
        results.push_back({indexAt(row, columnAt(ownColumns, i)),
                           {},
                           {{heavyNode, text("{0}.{1}", total, "xyzw"[i])}},
                           isOwner});
      }
    }
    context.elements.store(results);
  }

private:
  void placeTile() {
    Extents tiledAxes = tiles.rowAxes;
    tiledAxes.push_back(tiles.columnAxis);
    const Extents batchAxes = otherAxes(std::ssize(outer), tiledAxes);
    Shape counts = select(outer, batchAxes);
    counts.append({ceilDiv(rowCount, tiles.rows), ceilDiv(columnCount, tiles.columns)});
    const Expr group = context.launch(product(counts), tiles.workgroupSize());
    const Expr groupCount = writer.pushed(product(counts));
    isRealGroup.requireWithin(group, groupCount);
    local = context.localId();

    Index position = context.splitNumber("tile", context.clampBelow(group, groupCount), counts);
    firstColumn = position.pop_back_val() * tiles.columns;
    firstRow = position.pop_back_val() * tiles.rows;
    batch.resize(outer.size());
    for (auto [axis, along] : llvm::zip_equal(batchAxes, position))
      batch[axis] = along;
  }

  /// Past an edge, rows and columns repeat the last ones, so that loads need no test.
  Expr columnAt(const Expr &vector, int64_t component) const {
    const Expr start = floorDiv(firstColumn, 4) + vector;
    if (mod(columnCount, tiles.columns) == 0)
      return start * 4 + component;
    if (mod(columnCount, 4) == 0)
      return context.clampBelow(start, floorDiv(columnCount, 4)) * 4 + component;
    return context.clampBelow(start * 4 + component, columnCount);
  }

  Index indexAt(const Expr &rowInTile, const Expr &column) const {
    Index index = batch;
    const Index row = delinearize(context.clampBelow(firstRow + rowInTile, rowCount), rowExtents);
    for (auto [axis, along] : llvm::zip_equal(tiles.rowAxes, row))
      index[axis] = along;
    index[tiles.columnAxis] = column;
    return offsetBy(context.piece.outer, index);
  }

  std::string operandAt(int read, Index index, const Expr &depth) {
    Site site;
    if (mod(depthCount, tiles.depth) != 0)
      site.guard.requireWithin(depth, depthCount);
    index.append(offsetBy(context.piece.inner, delinearize(depth, inner)));
    return context.elements.operand(heavy.reads[read], index, site);
  }

  /// Fills a shared array of `height` by `width` vectors, with the workgroup's invocations in turn.
  void fill(const char *array, int64_t height, int64_t width,
            llvm::function_ref<std::string(const Expr &, const Expr &, int64_t)> component) {
    for (int64_t first = 0; first < height * width; first += tiles.workgroupSize()) {
      const Expr y = floorDiv(local + first, width), x = mod(local + first, width);
      Guard hasWork;
      hasWork.requireWithin(local + first, height * width);
      writer.onlyIf(hasWork, [&] {
        const auto components = llvm::map_to_vector(llvm::seq<int64_t>(4),
                                                    [&](int64_t i) { return component(y, x, i); });
        const std::string line = writer.integer(y);
        writer.statement(text("{0}[{1}][{2}] = vec4({3});", array, line, writer.integer(x),
                              llvm::join(components, ", ")));
      });
    }
  }

  void stageRows(const Expr &firstDepth) {
    fill("rowTile", tiles.rows, tiles.depth / 4,
         [&](const Expr &row, const Expr &vector, int64_t i) {
           return operandAt(1 - tiles.columnRead, indexAt(row, firstColumn),
                            firstDepth + vector * 4 + i);
         });
  }

  void stageColumns(const Expr &firstDepth) {
    fill("columnTile", tiles.depth, tiles.columns / 4,
         [&](const Expr &depth, const Expr &vector, int64_t i) {
           return operandAt(tiles.columnRead, indexAt(0, columnAt(vector, i)), firstDepth + depth);
         });
  }

  void multiply(const Index &rows, const Expr &columns, llvm::ArrayRef<std::string> totals) {
    writer.loop(0, tiles.depth / 4, 1, [&](const Expr &vector) {
      const auto right = llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t i) {
        const std::string depth = writer.integer(vector * 4 + i);
        return writer.define("vec4", text("columnTile[{0}][{1}]", depth, writer.integer(columns)));
      });
      for (auto [row, total] : llvm::zip_equal(rows, totals)) {
        const std::string line = writer.integer(row);
        const std::string left =
            writer.define("vec4", text("rowTile[{0}][{1}]", line, writer.integer(vector)));
        for (auto [i, factor] : llvm::enumerate(right))
          writer.statement(text("{0} += {1}.{2} * {3};", total, left, "xyzw"[i], factor));
      }
    });
  }

  ShaderContext &context;
  CodeWriter &writer;
  const SharedTiles &tiles;
  const FormulaNode &heavy;
  Shape outer, inner, rowExtents;
  Expr rowCount, columnCount, depthCount;

  Expr local, firstRow, firstColumn;
  /// An index of the domain with only the batch axes filled in.
  Index batch;
  Guard isRealGroup;
};

} // namespace

void writeSkeleton(ShaderContext &context, const SharedTiles &schedule) {
  SharedTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
