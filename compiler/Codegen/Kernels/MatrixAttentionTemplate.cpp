// The template of attention on a GPU's matrix units. A workgroup has a block of queries, and takes
// a block of keys at a time. Between the two products, each invocation has a run of one row.

#include "compiler/Codegen/Glsl/ScalarCode.h"
#include "compiler/Codegen/Kernels/MatrixBlocks.h"
#include "compiler/Codegen/Kernels/OnlineSoftmax.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

namespace vkmlc::codegen {
namespace {

constexpr int64_t kSide = MatrixBlocks::kSide, kRun = MatrixBlocks::kRun;

class MatrixAttentionWriter {
public:
  MatrixAttentionWriter(ShaderContext &context, const MatrixAttention &schedule)
      : context(context), writer(context.writer), schedule(schedule), softmax(context),
        mix(context.formula.nodes[softmax.mixNode]), outer(lengthsOf(context.piece.outer)),
        origin(placeBlock()), keyCount(mix.inner[0]),
        keysRead(softmax.findKeysRead(schedule.queryAxis).value()),
        valueCount(outer[schedule.valueAxis].constantPart()),
        depth(int64_t(llvm::alignTo(softmax.depth, kSide))),
        width(int64_t(llvm::alignTo(valueCount, kSide))), blocks(context),
        queries(blocks.declareHalves("queries", kSide, depth)),
        keysOrValues(blocks.declareHalves("keysOrValues", kSide, std::max(depth, width))),
        weights(blocks.declareHalves("weights", kSide, kSide)), sums(blocks.declareSums("sums")) {}

  void write() {
    context.declareShared(text("float ofRuns[{0}][4]", kSide));
    queries.fill(halves([&](const Expr &row, const Expr &step) {
      return scoresFactor(/*ofKeys=*/false, pointAt(row), 0, step);
    }));
    softmax.start();
    const auto totals = blocks.declareTotals(width / kSide);
    writer.loop(0, ceilDiv(keyCount, kSide), 1,
                [&](const Expr &block) { takeKeys(block * kSide, totals); });

    const std::string all = gatherRuns(softmax.sum);
    writer.statement(text("{0} = {1}.x + {1}.y + {1}.z + {1}.w;", softmax.sum, all));
    for (auto [number, total] : llvm::enumerate(totals)) {
      const auto run = blocks.share(total, sums);
      writer.statement("barrier();");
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

  VectorAt halves(std::function<std::string(const Expr &, const Expr &)> element) const {
    return vectorsOf(
        context, ElementType::F16,
        [element = std::move(element)](const Expr &row, const Expr &vector, int64_t i) {
          return element(row, vector * 8 + i);
        });
  }

  std::string scoresFactor(bool ofKeys, const Index &point, const Expr &key, const Expr &step) {
    const llvm::ArrayRef<Read> reads = context.formula.nodes[softmax.scoresNode].reads;
    Site site;
    site.guard.requireWithin(step, softmax.depth);
    return context.elements.operand(reads[ofKeys ? keysRead : 1 - keysRead],
                                    append(softmax.scoresIndex(point, key), step), site);
  }

  /// What the four invocations of the row have, as a vec4.
  std::string gatherRuns(const std::string &own) {
    const std::string row = writer.integer(blocks.ownRow);
    writer.statement(text("ofRuns[{0}][{1}] = {2};", row, writer.integer(blocks.ownRun), own));
    writer.statement("barrier();");
    return writer.declare(
        "vec4", "ofRow",
        text("vec4(ofRuns[{0}][0], ofRuns[{0}][1], ofRuns[{0}][2], ofRuns[{0}][3])", row));
  }

  llvm::SmallVector<std::string> scoreKeys(const Expr &firstKey) {
    keysOrValues.fill(halves([&](const Expr &row, const Expr &step) {
      return scoresFactor(/*ofKeys=*/true, pointAt(0), context.clampBelow(firstKey + row, keyCount),
                          step);
    }));
    writer.statement("barrier();");
    const auto dots = blocks.declareTotals(1);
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
        score = writer.define("float", text("{0} ? {1} : {2}", writer.condition(isRealKey), score,
                                            literal(ElementType::F32, {.real = -HUGE_VAL})));
    }
    return scores;
  }

  void takeKeys(const Expr &firstKey, llvm::ArrayRef<std::string> totals) {
    const auto scores = scoreKeys(firstKey);
    keysOrValues.fill(halves([&](const Expr &row, const Expr &value) {
      Site site;
      if (mod(keyCount, kSide) != 0)
        site.guard.requireWithin(firstKey + row, keyCount);
      site.guard.requireWithin(value, valueCount);
      return context.elements.operand(mix.reads[1 - softmax.weightsRead],
                                      append(pointAt(0, value), firstKey + row), site);
    }));
    const std::string peak = writer.declare("float", "peak", softmax.peak);
    for (const std::string &score : scores)
      writer.statement(text("{0} = max({0}, {1});", peak, score));
    const std::string peaks = gatherRuns(peak);
    writer.statement(text("{0} = max(max({1}.x, {1}.y), max({1}.z, {1}.w));", peak, peaks));

    const std::string factor = softmax.raisePeak(peak);
    for (int64_t vector = 0; vector < kRun / 4; ++vector)
      writer.statement(text("{0} = vec4({1});",
                            sums.at(blocks.ownRow, blocks.ownRun * (kRun / 4) + vector), factor));
    weights.fill(vectorsOf(context, ElementType::F16, [&](const Expr &, const Expr &, int64_t i) {
      return softmax.weigh(scores[i]);
    }));
    writer.statement("barrier();");
    blocks.scale(totals, sums);
    blocks.multiply(totals, std::ssize(totals), weights, keysOrValues, kSide);
    writer.statement("barrier();");
  }

  ElementWriter::Result resultAt(const Expr &value, const std::string &total) {
    Guard isOwner = isRealGroup;
    isOwner.requireWithin(origin[schedule.queryAxis] + blocks.ownRow, outer[schedule.queryAxis]);
    isOwner.requireWithin(value, valueCount);
    const int64_t whole = std::gcd(valueCount, kRun);
    const Expr clamped =
        minimum(floorDiv(value, whole), valueCount / whole - 1) * whole + mod(value, whole);
    return {
        pointAt(blocks.ownRow, clamped), {}, {{softmax.mixNode, softmax.finish(total)}}, isOwner};
  }

  ShaderContext &context;
  CodeWriter &writer;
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

void writeTemplate(ShaderContext &context, const MatrixAttention &schedule) {
  MatrixAttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
