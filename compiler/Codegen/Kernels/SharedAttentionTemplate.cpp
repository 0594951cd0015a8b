// The template of attention with many queries on a GPU. A workgroup has a block of queries, and
// takes a block of keys at a time. An invocation has the same rows in both products.

#include "compiler/Codegen/Kernels/Fillings.h"
#include "compiler/Codegen/Kernels/OnlineSoftmax.h"
#include "compiler/Codegen/Kernels/TileSums.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

/// A mask of this or less hides its key from a query whose peak is above the other, whatever their
/// product is.
constexpr float kHiddenScore = -1e30F, kOrdinaryPeak = -1e20F;

class SharedAttentionWriter {
public:
  SharedAttentionWriter(KernelContext &context, const SharedAttention &schedule)
      : context(context), builder(context.builder), schedule(schedule), scores(schedule.scores),
        mix(schedule.mix), nodes(context.formula), outer(lengthsOf(context.piece.outer)),
        keyCount(context.formula.nodes[nodes.mixNode].inner[0]),
        keysRead(nodes.findKeysRead(schedule.queryAxis).value()),
        valueCount(outer[schedule.valueAxis].constantPart()),
        array(
            SharedTile::declareArray(scores.arithmetic, ElementType::F32, schedule.vectorCount())),
        queries(context, array, 0, scores.left()),
        keys(context, array, queries.end(), scores.right()),
        weights(context, array, schedule.heldVectorCount(), mix.left()),
        values(context, array, weights.end(), mix.right()) {}

  void write() {
    launch();
    if (schedule.holdsQueries)
      stageQueries(0);
    for (int64_t row = 0; row < scores.rowsPerInvocation; ++row)
      rows.emplace_back(context).start();
    results = TileSums::declare(context, mix, ElementType::F32);
    const std::optional<int> masked = nodes.findMasked();
    // Neighbours note a block in different words, which halves the wait for the atomics.
    const Value lastSeen = sharedArray(kInt, "lastSeen", 2);
    const Value ownNote = lastSeen[builder.integer(mod(context.localId(), 2))];
    if (masked) {
      builder.onlyIf(builder.integer(context.localId()) < 2, [&] { builder.assign(ownNote, -1); });
      builder.barrier();
    }
    builder.loop(0, ceilDiv(keyCount, scores.columns), 1, [&](const Expr &block) {
      const Expr firstKey = block * scores.columns;
      if (!masked)
        return takeKeys(firstKey);
      const Value number = builder.integer(block);
      builder.onlyIf(seesAny(firstKey, *masked),
                     [&] { builder.evaluate(call("atomicMax", {ownNote, number})); });
      builder.barrier();
      const Value isSeen =
          builder.declare("isSeen", equal(call("max", {lastSeen[0], lastSeen[1]}), number));
      builder.barrier();
      builder.onlyIf(isSeen, [&] { takeKeys(firstKey); });
    });
    store();
  }

private:
  void launch() {
    Shape counts = outer;
    counts[schedule.queryAxis] = ceilDiv(outer[schedule.queryAxis], scores.rows);
    counts[schedule.valueAxis] = llvm::divideCeilSigned(valueCount, mix.columns);
    origin = context.launchTiles(counts, scores.workgroupSize(), isRealGroup);
    origin[schedule.queryAxis] *= scores.rows;
    origin[schedule.valueAxis] *= mix.columns;
  }

  /// Past an edge, queries, keys and values repeat the last ones.
  Index pointAt(const Expr &row, const Column &value = {}) const {
    Index point = origin;
    Expr &query = point[schedule.queryAxis], &column = point[schedule.valueAxis];
    query = context.clampBelow(query + row, outer[schedule.queryAxis]);
    column += value.position();
    const int64_t whole = std::gcd(valueCount, value.length);
    column = minimum(floorDiv(column, whole), valueCount / whole - 1) * whole + value.i % whole;
    return offsetBy(context.piece.outer, point);
  }

  Expr clampedKey(const Expr &key) const {
    return mod(keyCount, scores.columns) == 0 ? key : context.clampBelow(key, keyCount);
  }

  Guard isRealKey(const Expr &key) const {
    Guard guard;
    if (mod(keyCount, scores.columns) != 0)
      guard.requireWithin(key, keyCount);
    return guard;
  }

  Value scoresOperand(int read, const Index &point, const Expr &key, const Expr &step) {
    Site site;
    const int64_t whole = std::gcd(nodes.depth, scores.depth);
    site.guard.requireWithin(floorDiv(step, whole), nodes.depth / whole);
    return context.elements.operand(context.formula.nodes[nodes.scoresNode].reads[read],
                                    append(nodes.scoresIndex(point, key), step), site);
  }

  void stageQueries(const Expr &firstStep) {
    queries.fill(leftFilling(
        context, scores, /*liesAlongDepth=*/true, [&](const Expr &row, const Expr &step) {
          return scoresOperand(1 - keysRead, pointAt(row), 0, firstStep + step);
        }));
  }

  /// Whether any of the invocation's keys in a block may get a weight.
  Value seesAny(const Expr &firstKey, int masked) {
    const Read &read = context.formula.nodes[nodes.softmaxNode].reads[0];
    Value isHidden = boolLiteral(true);
    for (auto [ownRow, softmax] : llvm::enumerate(rows)) {
      const Index point = pointAt(results->rowOf(int64_t(ownRow)));
      // Where all of a row's keys are hidden by finite masks, they share its weight.
      const Value limit =
          builder.let(choose(softmax.peak > kOrdinaryPeak, kHiddenScore, -HUGE_VALF));
      for (const int64_t own : llvm::seq(scores.columnsPerInvocation)) {
        const int64_t length = scores.runLength();
        const Expr key = firstKey + results->columnOf(own / length) * length + own % length;
        const Value mask = context.elements.operand(
            read, nodes.softmaxIndex(point, clampedKey(key)), {}, {{masked, 0.0F}});
        isHidden = builder.let(isHidden && builder.let(mask <= limit));
      }
    }
    return !isHidden;
  }

  std::vector<TileSums::Run> scoreKeys(const Expr &firstKey) {
    const std::unique_ptr<TileSums> dots = TileSums::declare(context, scores, ElementType::F32);
    builder.loop(0, llvm::divideCeilSigned(nodes.depth, scores.depth), 1, [&](const Expr &stage) {
      const Expr firstStep = stage * scores.depth;
      if (!schedule.holdsQueries)
        stageQueries(firstStep);
      keys.fill(rightFilling(
          context, scores, /*liesAlongDepth=*/true, [&](const Column &key, const Expr &step) {
            return scoresOperand(keysRead, pointAt(0), clampedKey(firstKey + key.position()),
                                 firstStep + step);
          }));
      builder.barrier();
      dots->addProduct(queries, keys);
      builder.barrier();
    });
    std::vector<TileSums::Run> runs;
    dots->forEachRun(scratchOf(scores), [&](TileSums::Run run) {
      for (auto [i, score] : llvm::enumerate(run.sums)) {
        const Expr key = firstKey + run.column * scores.runLength() + int64_t(i);
        score = rows[run.ownRow].score(pointAt(run.row), clampedKey(key), {}, score);
        score = builder.let(choose(builder.condition(isRealKey(key)), score, -HUGE_VALF));
      }
      runs.push_back(std::move(run));
    });
    return runs;
  }

  SharedTile scratchOf(const TileProduct &product) const {
    return {context, array, schedule.heldVectorCount(), product.scratch()};
  }

  /// Combines each row's variable over the invocations that have the row, with one barrier.
  void combineRows(llvm::ArrayRef<Value> variables,
                   llvm::function_ref<Value(const Value &, const Value &)> combine) {
    const Value shares = sharedArray(kFloat, "ofRows", scores.rows * scores.gridWidth());
    auto at = [&](size_t ownRow, const Expr &column) {
      return shares[builder.integer(results->rowOf(int64_t(ownRow)) * scores.gridWidth() + column)];
    };
    for (auto [ownRow, variable] : llvm::enumerate(variables))
      builder.assign(at(ownRow, results->gridColumn), variable);
    builder.barrier();
    for (auto [ownRow, variable] : llvm::enumerate(variables)) {
      Value all = at(ownRow, 0);
      for (int64_t column = 1; column < scores.gridWidth(); ++column)
        all = combine(all, at(ownRow, column));
      builder.assign(variable, all);
    }
  }

  void takeKeys(const Expr &firstKey) {
    const std::vector<TileSums::Run> runs = scoreKeys(firstKey);
    const Read &read = context.formula.nodes[nodes.mixNode].reads[1 - nodes.weightsRead];
    const Filling filling = rightFilling(
        context, mix, /*liesAlongDepth=*/false, [&](const Column &value, const Expr &key) {
          return context.elements.operand(read, append(pointAt(0, value), firstKey + key),
                                          {isRealKey(firstKey + key)});
        });
    const Values fetched = values.fetch(filling);

    auto larger = [](const Value &a, const Value &b) { return call("max", {a, b}); };
    const Values peaks = llvm::map_to_vector<4>(
        rows, [&](const OnlineSoftmax &row) { return builder.declare("peak", row.peak); });
    for (const TileSums::Run &run : runs)
      for (const Value &score : run.sums)
        builder.assign(peaks[run.ownRow], larger(peaks[run.ownRow], score));
    combineRows(peaks, larger);

    Values factors;
    for (auto [row, peak] : llvm::zip_equal(rows, peaks))
      factors.push_back(row.raisePeak(peak));
    results->scaleRows(factors);
    for (const TileSums::Run &run : runs)
      weights.store(run.row, run.column,
                    packWords(context, llvm::map_to_vector<8>(run.sums, [&](const Value &score) {
                                return rows[run.ownRow].weigh(score);
                              })));
    values.put(filling, fetched);
    builder.barrier();
    results->addProduct(weights, values);
    builder.barrier();
  }

  void store() {
    combineRows(llvm::map_to_vector<4>(rows, std::mem_fn(&OnlineSoftmax::sum)), std::plus());
    results->forEachRun(scratchOf(mix), [&](const TileSums::Run &run) {
      context.elements.store(llvm::map_to_vector<8>(llvm::seq(mix.runLength()), [&](int64_t i) {
        const Column value{run.column, mix.runLength(), i};
        const int64_t whole = std::gcd(valueCount, value.length);
        Guard isOwner = isRealGroup;
        isOwner.requireWithin(origin[schedule.queryAxis] + run.row, outer[schedule.queryAxis]);
        isOwner.requireWithin(floorDiv(origin[schedule.valueAxis] + value.position(), whole),
                              valueCount / whole);
        return ElementWriter::Result{pointAt(run.row, value),
                                     {},
                                     {{nodes.mixNode, rows[run.ownRow].finish(run.sums[i])}},
                                     isOwner};
      }));
    });
  }

  KernelContext &context;
  KernelBuilder &builder;
  const SharedAttention &schedule;
  const TileProduct &scores, &mix;
  AttentionNodes nodes;
  Shape outer;
  Expr keyCount;
  int keysRead;
  int64_t valueCount;
  Value array;
  SharedTile queries, keys, weights, values;

  Guard isRealGroup;
  /// The first element of the workgroup's block.
  Index origin;
  /// The invocation's own.
  std::vector<OnlineSoftmax> rows;
  std::unique_ptr<TileSums> results;
};

} // namespace

void writeTemplate(KernelContext &context, const SharedAttention &schedule) {
  SharedAttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
