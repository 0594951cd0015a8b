// The template of large matmuls on a GPU. A convolution is one whose loads do the window
// arithmetic, so no patch matrix is ever stored.

#include "compiler/Codegen/Kernels/Fillings.h"
#include "compiler/Codegen/Kernels/TileSums.h"
#include "compiler/Codegen/Schedule/ScaledWeights.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

class SharedTileWriter {
public:
  SharedTileWriter(KernelContext &context, const SharedTiles &tiles)
      : context(context), builder(context.builder), heavy(*context.formula.findHeavy()),
        tiles(tiles), tile(tiles.product), outer(lengthsOf(context.piece.outer)),
        inner(lengthsOf(context.piece.inner)), rowExtents(select(outer, tiles.rowAxes)),
        rowCount(product(rowExtents)), columnCount(outer[tiles.columnAxis]),
        depthCount(product(inner)), batch(outer.size()),
        array(SharedTile::declareArray(tile.arithmetic, heavy.type, tiles.vectorCount())),
        left(context, array, 0, tile.left()), right(context, array, left.end(), tile.right()) {}

  void write() {
    launch();
    const std::unique_ptr<TileSums> sums = TileSums::declare(context, tile, heavy.type);
    forEachStage([&] { sums->addProduct(left, right); });
    const SharedTile scratch(context, array, 0, tile.scratch());
    // One run at a time, so that what an epilogue loads takes few registers.
    auto store = [&](const TileSums::Run &run) {
      context.elements.store(llvm::map_to_vector<8>(llvm::seq(tile.runLength()), [&](int64_t i) {
        return resultAt(run.row, {run.column, tile.runLength(), i}, run.sums[i],
                        sums->isFirstSharer());
      }));
    };
    if (tile.arithmetic != Arithmetic::PackedFp16)
      return sums->forEachRun(scratch, store);
    std::vector<TileSums::Run> runs;
    sums->forEachRun(scratch, [&](const TileSums::Run &run) { runs.push_back(run); });
    mendOverflows(*sums, runs);
    llvm::for_each(runs, store);
  }

private:
  void launch() {
    Extents tiledAxes = tiles.rowAxes;
    tiledAxes.push_back(tiles.columnAxis);
    const Extents batchAxes = otherAxes(std::ssize(outer), tiledAxes);
    Shape counts = select(outer, batchAxes);
    counts.append({ceilDiv(rowCount, tile.rows), ceilDiv(columnCount, tile.columns)});
    Index position = context.launchTiles(counts, tile.workgroupSize(), isRealGroup);
    firstColumn = position.pop_back_val() * tile.columns;
    firstRow = position.pop_back_val() * tile.rows;
    for (auto [axis, along] : llvm::zip_equal(batchAxes, position))
      batch[axis] = along;
  }

  /// Past an edge, rows and columns repeat the last ones, so that loads need no test.
  Expr clamped(const Column &column) const {
    Expr position = firstColumn + column.position();
    if (mod(columnCount, tile.columns) == 0)
      return position;
    // What stays side by side can be loaded together.
    const int64_t whole = std::gcd(columnCount.divisor(), column.length);
    return context.clampBelow(floorDiv(position, whole), floorDiv(columnCount, whole)) * whole +
           column.i % whole;
  }

  Index indexAt(const Expr &row, const Expr &column) const {
    Index index = batch;
    const Index rowIndex = delinearize(context.clampBelow(firstRow + row, rowCount), rowExtents);
    for (auto [axis, along] : llvm::zip_equal(tiles.rowAxes, rowIndex))
      index[axis] = along;
    index[tiles.columnAxis] = column;
    return offsetBy(context.piece.outer, index);
  }

  /// At a step of the stage being loaded. It is zero past the end.
  Value operandAt(const Read &read, Index index, const Expr &step) {
    Site site;
    if (mod(depthCount, tile.depth) != 0) {
      // Steps that end together share a test, and so a load.
      const int64_t whole = std::gcd(depthCount.divisor(), tile.depth);
      site.guard.requireWithin(floorDiv(firstStep + step, whole), floorDiv(depthCount, whole));
    }
    index.append(offsetBy(context.piece.inner, delinearize(firstStep + step, inner)));
    return context.elements.operand(read, index, site);
  }

  LeftAt leftOperand() {
    return [this](const Expr &row, const Expr &step) {
      return operandAt(heavy.reads[1 - tiles.columnRead], indexAt(row, firstColumn), step);
    };
  }

  RightAt rightOperand(const Read &read) {
    return [this, read](const Column &column, const Expr &step) {
      return operandAt(read, indexAt(0, clamped(column)), step);
    };
  }

  std::array<Filling, 2> describeFillings() {
    const Read &read = heavy.reads[tiles.columnRead];
    if (tile.arithmetic != Arithmetic::ScaledInt8Dots)
      return {leftFilling(context, tile, tiles.leftLiesAlongDepth, leftOperand()),
              rightFilling(context, tile, tiles.rightLiesAlongDepth, rightOperand(read))};
    const auto [codes, zeroPoints, scales] = findScaledWeights(context.formula, read).value();
    const int64_t bitCount = info(context.formula.nodes[codes.node].type).bitCount;
    return {quantisingFilling(context, bitCount, leftOperand()),
            scaledFilling(context, bitCount, rightOperand(codes), rightOperand(zeroPoints),
                          rightOperand(scales))};
  }

  /// Calls `multiply` in a loop, with each stage of the operands in their tiles.
  void forEachStage(llvm::function_ref<void()> multiply) {
    const std::array<Filling, 2> fillings = describeFillings();
    const Expr stageCount = ceilDiv(depthCount, tile.depth);
    auto fetch = [&](const Expr &stage) {
      firstStep = stage * tile.depth;
      return std::array{left.fetch(fillings[0]), right.fetch(fillings[1])};
    };
    const bool prefetches = tiles.prefetches && stageCount.range().low > 1;
    std::array<Values, 2> held;
    if (prefetches) {
      held = fetch(0);
      for (Value &vector : llvm::concat<Value>(held[0], held[1]))
        vector = builder.declare("ahead", vector);
    }
    builder.loop(0, stageCount, 1, [&](const Expr &stage) {
      if (!prefetches)
        held = fetch(stage);
      left.put(fillings[0], held[0]);
      right.put(fillings[1], held[1]);
      builder.barrier();
      if (prefetches) {
        // The last stage is loaded twice, since a driver waits for loads at the end of a branch.
        const auto next =
            fetch(builder.name("next", minimum(stage + 1, stageCount - 1), stageCount));
        multiply();
        for (auto [variables, vectors] : llvm::zip_equal(held, next))
          for (auto [variable, vector] : llvm::zip_equal(variables, vectors))
            builder.assign(variable, vector);
      } else {
        multiply();
      }
      builder.barrier();
    });
  }

  /// A partial sum in fp16 can overflow where the whole does not. So an invocation that has a sum
  /// which is not finite does its own again, in fp32 and from memory.
  void mendOverflows(const TileSums &own, llvm::ArrayRef<TileSums::Run> runs) {
    Values sums;
    for (const TileSums::Run &run : runs)
      sums.append(run.sums);
    Value least = call("finiteSize", sums[0]);
    for (const Value &sum : llvm::drop_begin(sums))
      least = builder.let(call("min", {least, call("finiteSize", sum)}));
    const Value isNeeded = least < 0x1000000U && builder.condition(own.isFirstSharer());
    builder.onlyIf(isNeeded, [&] {
      builder.loop(0, std::ssize(sums), 1, [&](const Expr &number) {
        const int64_t width = tile.columnsPerInvocation, length = tile.runLength();
        const Expr row = own.gridRow + floorDiv(number, width) * tile.gridHeight();
        const Column column{own.columnOf(floorDiv(mod(number, width), length)) * length +
                            mod(number, length)};
        const Value total = builder.declare("total", 0.0F);
        firstStep = 0;
        builder.loop(0, depthCount, 1, [&](const Expr &step) {
          builder.assign(total,
                         total + leftOperand()(row, step) *
                                     rightOperand(heavy.reads[tiles.columnRead])(column, step));
          // This keeps a tensor full of NaN from taking long.
          if (!step.isConstant())
            builder.breakIf(call("hasNanBits", total));
        });
        for (auto [each, sum] : llvm::enumerate(sums))
          builder.assign(sum, choose(equal(builder.integer(number), int(each)), total, sum));
      });
    });
  }

  ElementWriter::Result resultAt(const Expr &row, const Column &column, Value sum,
                                 const Guard &hasTotal) const {
    Guard isOwner = isRealGroup & hasTotal;
    if (mod(rowCount, tile.rows) != 0)
      isOwner.requireWithin(firstRow + row, rowCount);
    if (const int64_t whole = std::gcd(columnCount.divisor(), column.length);
        mod(columnCount, tile.columns) != 0)
      isOwner.requireWithin(floorDiv(firstColumn + column.position(), whole),
                            floorDiv(columnCount, whole));
    return {indexAt(row, clamped(column)),
            {},
            {{context.formula.numberOf(heavy), std::move(sum)}},
            isOwner};
  }

  KernelContext &context;
  KernelBuilder &builder;
  const FormulaNode &heavy;
  const SharedTiles &tiles;
  const TileProduct &tile;
  Shape outer, inner, rowExtents;
  Expr rowCount, columnCount, depthCount;

  Expr firstRow, firstColumn, firstStep;
  /// An index of the domain with only the batch axes filled in.
  Index batch;
  Guard isRealGroup;
  Value array;
  SharedTile left, right;
};

} // namespace

void writeTemplate(KernelContext &context, const SharedTiles &schedule) {
  SharedTileWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
