#include "compiler/Codegen/Kernels/Staging.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

VectorAt vectorsOf(KernelContext &context, ElementType type, ElementAt element) {
  return [&context, type, element = std::move(element)](const Expr &row, const Expr &column) {
    const int64_t perWord = 4 / info(type).byteCount;
    const auto words = llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t word) {
      const auto parts = llvm::map_to_vector(llvm::seq(word * perWord, (word + 1) * perWord),
                                             [&](int64_t i) { return element(row, column, i); });
      return perWord == 1   ? parts[0]
             : perWord == 2 ? context.elements.packFp16(parts[0], parts[1])
                            : call("packInt8", parts);
    });
    return construct(type == ElementType::F32 ? kVec4 : kIvec4, words);
  };
}

SharedArray::SharedArray(KernelContext &context, Type type, const std::string &name, int64_t height,
                         int64_t width, bool spreadsColumns)
    : context(context), height(height), width(width), rowLength(width + (spreadsColumns ? 1 : 0)),
      array(sharedArray(type, name, {height * rowLength})) {}

Value SharedArray::at(const Expr &row, const Expr &column) const {
  return array[context.builder.integer(row * rowLength + column)];
}

std::pair<Expr, Expr> SharedArray::placeOf(const Expr &number, bool isDownColumns) const {
  if (isDownColumns)
    return {mod(number, height), floorDiv(number, height)};
  return {floorDiv(number, width), mod(number, width)};
}

Values SharedArray::fetch(const VectorAt &vector, bool isDownColumns) const {
  Values values;
  for (int64_t first = 0; first < height * width; first += context.program.workgroupSize) {
    // Spare invocations load the last vector again, so that no load waits in a branch.
    const Expr number = minimum(context.localId() + first, height * width - 1);
    const auto [row, column] = placeOf(number, isDownColumns);
    values.push_back(vector(row, column));
  }
  return values;
}

void SharedArray::put(llvm::ArrayRef<Value> values, bool isDownColumns) const {
  for (auto [turn, value] : llvm::enumerate(values)) {
    const Expr number = context.localId() + int64_t(turn) * context.program.workgroupSize;
    Guard hasWork;
    hasWork.requireWithin(number, height * width);
    context.builder.onlyIf(hasWork, [&] {
      const auto [row, column] = placeOf(number, isDownColumns);
      context.builder.assign(at(row, column), value);
    });
  }
}

MatmulWriter::MatmulWriter(KernelContext &context, const MatmulTile &tile, int64_t workgroupSize)
    : context(context), builder(context.builder), tile(tile), outer(lengthsOf(context.piece.outer)),
      inner(lengthsOf(context.piece.inner)), rowExtents(select(outer, tile.rowAxes)),
      rowCount(product(rowExtents)), columnCount(outer[tile.columnAxis]),
      depthCount(product(inner)), batch(outer.size()) {
  Extents tiledAxes = tile.rowAxes;
  tiledAxes.push_back(tile.columnAxis);
  const Extents batchAxes = otherAxes(std::ssize(outer), tiledAxes);
  Shape counts = select(outer, batchAxes);
  counts.append({ceilDiv(rowCount, tile.rows), ceilDiv(columnCount, tile.columns)});
  Index position = context.launchTiles(counts, workgroupSize, isRealGroup);
  firstColumn = position.pop_back_val() * tile.columns;
  firstRow = position.pop_back_val() * tile.rows;
  for (auto [axis, along] : llvm::zip_equal(batchAxes, position))
    batch[axis] = along;
}

/// Past an edge, rows and columns repeat the last ones, so that loads need no test.
Expr MatmulWriter::clamped(const Column &column) const {
  const Expr start = firstColumn + column.run * column.length;
  if (mod(columnCount, tile.columns) == 0)
    return start + column.i;
  // What stays side by side can be loaded together.
  const int64_t whole = std::gcd(columnCount.divisor(), column.length);
  return context.clampBelow(floorDiv(start + column.i, whole), floorDiv(columnCount, whole)) *
             whole +
         column.i % whole;
}

Index MatmulWriter::indexAt(const Expr &row, const Expr &column) const {
  Index index = batch;
  const Index rowIndex = delinearize(context.clampBelow(firstRow + row, rowCount), rowExtents);
  for (auto [axis, along] : llvm::zip_equal(tile.rowAxes, rowIndex))
    index[axis] = along;
  index[tile.columnAxis] = column;
  return offsetBy(context.piece.outer, index);
}

Value MatmulWriter::operandAt(int read, Index index, const Expr &depth) {
  Site site;
  if (mod(depthCount, tile.depth) != 0)
    site.guard.requireWithin(firstDepth + depth, depthCount);
  index.append(offsetBy(context.piece.inner, delinearize(firstDepth + depth, inner)));
  return context.elements.operand(context.formula.findHeavy()->reads[read], index, site);
}

Value MatmulWriter::rowOperand(const Expr &row, const Expr &depth) {
  return operandAt(1 - tile.columnRead, indexAt(row, firstColumn), depth);
}

Value MatmulWriter::columnOperand(const Column &column, const Expr &depth) {
  return operandAt(tile.columnRead, indexAt(0, clamped(column)), depth);
}

void MatmulWriter::forEachStage(llvm::ArrayRef<Operand> operands,
                                llvm::function_ref<void()> multiply) {
  const Expr stageCount = ceilDiv(depthCount, tile.depth);
  auto fetch = [&](const Expr &stage) {
    firstDepth = stage * tile.depth;
    return llvm::map_to_vector<2>(operands, [](const Operand &operand) {
      return operand.array.fetch(operand.vector, operand.isDownColumns);
    });
  };
  const bool prefetches = tile.prefetches && stageCount.range().low > 1;
  llvm::SmallVector<Values, 2> held;
  if (prefetches) {
    held = fetch(0);
    for (Values &values : held)
      for (Value &value : values)
        value = builder.declare("ahead", value);
  }
  builder.loop(0, stageCount, 1, [&](const Expr &stage) {
    if (!prefetches)
      held = fetch(stage);
    for (auto [operand, values] : llvm::zip_equal(operands, held))
      operand.array.put(values, operand.isDownColumns);
    builder.barrier();
    if (prefetches) {
      // The last stage is loaded twice, since a driver waits for loads at the end of a branch.
      const auto next = fetch(builder.name("next", minimum(stage + 1, stageCount - 1), stageCount));
      multiply();
      for (auto [variables, values] : llvm::zip_equal(held, next))
        for (auto [variable, value] : llvm::zip_equal(variables, values))
          builder.assign(variable, value);
    } else {
      multiply();
    }
    builder.barrier();
  });
}

ElementWriter::Result MatmulWriter::resultAt(const Expr &row, const Column &column,
                                             Value accumulator) const {
  Guard isOwner = isRealGroup;
  if (mod(rowCount, tile.rows) != 0)
    isOwner.requireWithin(firstRow + row, rowCount);
  if (mod(columnCount, tile.columns) != 0)
    isOwner.requireWithin(firstColumn + column.run * column.length + column.i, columnCount);
  return {indexAt(row, clamped(column)),
          {},
          {{context.formula.findAll(FormulaNode::Kind::Reduce)[0], std::move(accumulator)}},
          isOwner};
}

} // namespace vkmlc::codegen
