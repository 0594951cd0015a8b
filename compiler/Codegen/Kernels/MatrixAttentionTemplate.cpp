// The template of attention on a GPU's matrix units. A workgroup has a block of queries, and takes
// a block of keys at a time. Between the two matmuls, each invocation has a run of one row.

#include "compiler/Codegen/Kernels/Functions.h"
#include "compiler/Codegen/Kernels/MatrixBlocks.h"
#include "compiler/Codegen/Kernels/OnlineSoftmax.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

constexpr int64_t kSide = MatrixBlocks::kSide, kRun = MatrixBlocks::kRun;

class MatrixAttentionWriter {
public:
  MatrixAttentionWriter(KernelContext &context, const MatrixAttention &schedule)
      : context(context), builder(context.builder), schedule(schedule), softmax(context),
        mix(context.formula.nodes[softmax.mixNode]), outer(lengthsOf(context.piece.outer)),
        origin(placeBlock()), keyCount(mix.inner[0]),
        keysRead(softmax.findKeysRead(schedule.queryAxis).value()),
        valueCount(outer[schedule.valueAxis].constantPart()),
        depth(int64_t(llvm::alignTo(softmax.depth, kSide))),
        width(int64_t(llvm::alignTo(valueCount, kSide))), blocks(context),
        queries(blocks.declareFp16("queries", kSide, depth)),
        keysOrValues(blocks.declareFp16("keysOrValues", kSide, std::max(depth, width))),
        weights(blocks.declareFp16("weights", kSide, kSide)), sums(blocks.declareSums("sums")) {}

  void write() {
    queries.fill(asFp16([&](const Expr &row, const Expr &step) {
      return scoresOperand(/*ofKeys=*/false, pointAt(row), 0, step);
    }));
    softmax.start();
    const auto accumulators = blocks.declareAccumulators(width / kSide);
    builder.loop(0, ceilDiv(keyCount, kSide), 1,
                 [&](const Expr &block) { takeKeys(block * kSide, accumulators); });

    const Value all = gatherRuns(softmax.sum);
    builder.assign(softmax.sum, all[0] + all[1] + all[2] + all[3]);
    for (auto [number, accumulator] : llvm::enumerate(accumulators)) {
      const auto run = blocks.share(accumulator, sums);
      builder.barrier();
      context.elements.store(llvm::map_to_vector<kRun>(llvm::seq(kRun), [&](int64_t i) {
        return resultAt(blocks.ownRun * kRun + int64_t(number) * kSide + i, run[i]);
      }));
    }
  }

private:
  Index placeBlock() {
    Shape counts = outer;
    counts[schedule.queryAxis] = ceilDiv(outer[schedule.queryAxis], kSide);
    counts[schedule.valueAxis] = 1;
    Index position = context.launchTiles(counts, MatrixShape::kInvocations, isRealGroup);
    position[schedule.queryAxis] *= kSide;
    return position;
  }

  /// Past an edge, queries and keys repeat the last ones.
  Index pointAt(const Expr &row, const Expr &value = 0) const {
    Index point = origin;
    Expr &query = point[schedule.queryAxis];
    query = context.clampBelow(query + row, outer[schedule.queryAxis]);
    point[schedule.valueAxis] = value;
    return offsetBy(context.piece.outer, point);
  }

  VectorAt asFp16(std::function<Value(const Expr &, const Expr &)> element) const {
    return vectorsOf(
        context, ElementType::F16,
        [element = std::move(element)](const Expr &row, const Expr &vector, int64_t i) {
          return element(row, vector * 8 + i);
        });
  }

  Value scoresOperand(bool ofKeys, const Index &point, const Expr &key, const Expr &step) {
    const llvm::ArrayRef<Read> reads = context.formula.nodes[softmax.scoresNode].reads;
    Site site;
    site.guard.requireWithin(step, softmax.depth);
    return context.elements.operand(reads[ofKeys ? keysRead : 1 - keysRead],
                                    append(softmax.scoresIndex(point, key), step), site);
  }

  /// What the four invocations of the row have, as a vec4.
  Value gatherRuns(const Value &own) {
    const Value row = sharedArray(kFloat, "ofRuns", {kSide, 4})[builder.integer(blocks.ownRow)];
    builder.assign(row[builder.integer(blocks.ownRun)], own);
    builder.barrier();
    return builder.declare("ofRow", construct(kVec4, {row[0], row[1], row[2], row[3]}));
  }

  Values scoreKeys(const Expr &firstKey) {
    keysOrValues.fill(asFp16([&](const Expr &row, const Expr &step) {
      return scoresOperand(/*ofKeys=*/true, pointAt(0),
                           context.clampBelow(firstKey + row, keyCount), step);
    }));
    builder.barrier();
    const auto dots = blocks.declareAccumulators(1);
    blocks.multiply(dots, 1, queries, keysOrValues, depth, /*isRightTransposed=*/true);
    auto scores = blocks.share(dots[0], sums);
    const bool isRagged = mod(keyCount, kSide) != 0;
    for (auto [i, score] : llvm::enumerate(scores)) {
      const Expr key = firstKey + blocks.ownRun * kRun + int64_t(i);
      score = softmax.score(pointAt(blocks.ownRow),
                            isRagged ? context.clampBelow(key, keyCount) : key, {}, score);
      Guard isRealKey;
      isRealKey.requireWithin(key, keyCount);
      if (isRagged)
        score = builder.let(ifElse(builder.condition(isRealKey), score, -HUGE_VALF));
    }
    return scores;
  }

  void takeKeys(const Expr &firstKey, llvm::ArrayRef<Value> accumulators) {
    const auto scores = scoreKeys(firstKey);
    keysOrValues.fill(asFp16([&](const Expr &row, const Expr &value) {
      Site site;
      if (mod(keyCount, kSide) != 0)
        site.guard.requireWithin(firstKey + row, keyCount);
      site.guard.requireWithin(value, valueCount);
      return context.elements.operand(mix.reads[1 - softmax.weightsRead],
                                      append(pointAt(0, value), firstKey + row), site);
    }));
    auto larger = [](const Value &a, const Value &b) { return call("max", {a, b}); };
    const Value peak = builder.declare("peak", softmax.peak);
    for (const Value &score : scores)
      builder.assign(peak, larger(peak, score));
    const Value peaks = gatherRuns(peak);
    builder.assign(peak, larger(larger(peaks[0], peaks[1]), larger(peaks[2], peaks[3])));

    const Value factor = softmax.raisePeak(peak);
    for (int64_t vector = 0; vector < kRun / 4; ++vector)
      builder.assign(sums.at(blocks.ownRow, blocks.ownRun * (kRun / 4) + vector),
                     as(kVec4, factor));
    weights.fill(vectorsOf(context, ElementType::F16, [&](const Expr &, const Expr &, int64_t i) {
      return softmax.weigh(scores[i]);
    }));
    builder.barrier();
    blocks.scale(accumulators, sums);
    blocks.multiply(accumulators, std::ssize(accumulators), weights, keysOrValues, kSide);
    builder.barrier();
  }

  ElementWriter::Result resultAt(const Expr &value, const Value &accumulator) {
    Guard isOwner = isRealGroup;
    isOwner.requireWithin(origin[schedule.queryAxis] + blocks.ownRow, outer[schedule.queryAxis]);
    isOwner.requireWithin(value, valueCount);
    const int64_t whole = std::gcd(valueCount, kRun);
    const Expr clamped =
        minimum(floorDiv(value, whole), valueCount / whole - 1) * whole + mod(value, whole);
    return {pointAt(blocks.ownRow, clamped),
            {},
            {{softmax.mixNode, softmax.finish(accumulator)}},
            isOwner};
  }

  KernelContext &context;
  KernelBuilder &builder;
  const MatrixAttention &schedule;
  OnlineSoftmax softmax;
  const FormulaNode &mix;
  Shape outer;
  Guard isRealGroup;
  /// The first element of the workgroup's block.
  Index origin;
  Expr keyCount;
  int keysRead;
  /// The last two are a query's length and `valueCount`, in whole blocks.
  int64_t valueCount, depth, width;
  MatrixBlocks blocks;
  SharedArray queries, keysOrValues, weights, sums;
};

} // namespace

void writeTemplate(KernelContext &context, const MatrixAttention &schedule) {
  MatrixAttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
