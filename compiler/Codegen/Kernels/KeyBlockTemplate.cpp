// Attention of a group's few queries to one block of keys, in one workgroup. Each key and each
// value is loaded once for all the queries, and no product is computed twice.

#include "compiler/Codegen/Kernels/OnlineSoftmax.h"
#include "compiler/Codegen/Kernels/Shuffles.h"
#include "compiler/Codegen/Kernels/Templates.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <limits>
#include <numeric>

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;
constexpr float kNever = -std::numeric_limits<float>::infinity();

/// The domain's axes are the group, the block, the row in the group and the channel.
class KeyBlock {
public:
  KeyBlock(KernelContext &context, int64_t workgroupSize)
      : context(context), builder(context.builder), formula(context.formula), nodes(context),
        rowCount(formula.domain()[2].constantPart()), width(formula.domain()[3].constantPart()),
        keyCount(formula.innerExtents()[0].constantPart()), depth(nodes.depth) {
    const llvm::ArrayRef<Span> spans = llvm::ArrayRef(context.piece.outer).take_front(2);
    block = offsetBy(spans, context.launchTiles(lengthsOf(spans), workgroupSize, isRealGroup));
    const Expr live = formula.nodes[nodes.softmaxNode].position.at(pointAt(0, 0));
    liveCount = builder.name("live", clamp(live, 0, keyCount), keyCount + 1);
  }

protected:
  Index pointAt(const Expr &row, const Expr &channel) const {
    return {block[0], block[1], row, channel};
  }

  Value factor(int side, const Expr &row, const Expr &key, const Expr &step) {
    return context.elements.operand(formula.nodes[nodes.scoresNode].reads[side],
                                    append(nodes.scoresIndex(pointAt(row, 0), key), step), {});
  }
  Value queryAt(const Expr &row, const Expr &step) { return factor(0, row, 0, step); }
  Value keyAt(const Expr &key, const Expr &step) { return factor(1, 0, key, step); }
  Value valueAt(const Expr &key, const Expr &channel) {
    return context.elements.operand(formula.nodes[nodes.mixNode].reads[1],
                                    append(pointAt(0, channel), key), {});
  }
  Value scoreOf(const Expr &row, const Expr &key, const Value &dot) {
    return nodes.score(pointAt(row, 0), key, {}, dot);
  }

  ElementWriter::Result resultAt(const Expr &row, const Expr &channel, const Value &weighted,
                                 const Value &peak, const Value &sum) {
    const Value isDefined = builder.let(sum > 0.0F), top = builder.let(1.0F / sum);
    // A NaN among the scores reaches the sum, whatever `max` made of it.
    return {
        pointAt(row, channel),
        {},
        {{nodes.mixNode, builder.let(choose(isDefined, weighted * top, 0.0F))},
         {formula.findAll(Kind::Peak)[0], builder.let(choose(call("hasNanBits", sum), sum, peak))},
         {formula.findAll(Kind::TopWeight)[0], builder.let(choose(isDefined, top, 0.0F))}},
        isRealGroup};
  }

  KernelContext &context;
  KernelBuilder &builder;
  const Formula &formula;
  OnlineSoftmax nodes;
  int64_t rowCount, width, keyCount, depth;
  Index block;
  Expr liveCount;
  Guard isRealGroup;
};

/// An invocation has a key for the scores, and then four channels of some keys for the values.
class GpuKeyBlock : KeyBlock {
public:
  GpuKeyBlock(KernelContext &context, int64_t workgroupSize)
      : KeyBlock(context, workgroupSize), size(workgroupSize), local(context.localId()),
        vectorCount(width / 4), shareCount(int64_t(llvm::bit_floor(uint64_t(size / vectorCount)))),
        vectors(sharedArray(kVec4, "vectors",
                            {rowCount * std::max(depth / 4, shareCount * vectorCount)})),
        scores(sharedArray(kFloat, "scores", {rowCount * keyCount})),
        parts(sharedArray(kFloat, "parts", {2 * rowCount * kPartCount})) {}

  void write() {
    spread(rowCount * depth / 4, [&](const Expr &number) {
      const Expr row = floorDiv(number, depth / 4), first = mod(number, depth / 4) * 4;
      builder.assign(at(vectors, number),
                     construct(kVec4, {queryAt(row, first), queryAt(row, first + 1),
                                       queryAt(row, first + 2), queryAt(row, first + 3)}));
    });
    builder.barrier();
    const Values own = scoreKey();
    for (auto [row, score] : llvm::enumerate(own))
      builder.assign(at(scores, local + row * keyCount), score);
    builder.barrier();
    combineParts(false);
    builder.barrier();
    for (auto [row, score] : llvm::enumerate(own))
      builder.assign(at(scores, local + row * keyCount),
                     call("expOrZero", score - total(false, row)));
    builder.barrier();
    combineParts(true);
    mixValues();
    builder.barrier();
    store();
  }

private:
  /// A row's peak and sum are each combined from so many parts.
  static constexpr int64_t kPartCount = 8;
  /// The steps of a dot product, and the values, that an invocation loads at once.
  static constexpr int64_t kSteps = 16, kValues = 4;

  Value at(const Value &array, const Expr &index) { return array[builder.integer(index)]; }
  void spread(int64_t count, llvm::function_ref<void(const Expr &)> body) {
    builder.loop(local, count, size, body);
  }

  Values scoreKey() {
    Values own;
    for (int64_t row = 0; row < rowCount; ++row)
      own.push_back(builder.declare("score", kNever));
    Guard isLive;
    isLive.requireWithin(local, liveCount);
    builder.onlyIf(isLive, [&] {
      Values dots;
      for (int64_t row = 0; row < rowCount; ++row)
        dots.push_back(builder.declare("dot", 0.0F));
      const int64_t steps = std::gcd(depth, kSteps);
      builder.loop(0, depth / steps, 1, [&](const Expr &part) {
        for (const int64_t step : llvm::seq(steps))
          for (auto [row, dot] : llvm::enumerate(dots)) {
            const Value query =
                builder.let(at(vectors, part * (steps / 4) + (int64_t(row) * depth + step) / 4));
            builder.assign(dot, dot + query[step % 4] * keyAt(local, part * steps + step));
          }
      });
      for (auto [row, score, dot] : llvm::enumerate(own, dots))
        builder.assign(score, scoreOf(row, local, dot));
    });
    return own;
  }

  static Value combine(bool sums, const Value &a, const Value &b) {
    return sums ? a + b : call("max", {a, b});
  }
  static Value identity(bool sums) { return sums ? 0.0F : std::numeric_limits<float>::lowest(); }

  void combineParts(bool sums) {
    spread(rowCount * kPartCount, [&](const Expr &part) {
      Value value = identity(sums);
      for (const int64_t key : llvm::seq(keyCount / kPartCount))
        value = combine(sums, value,
                        at(scores, floorDiv(part, kPartCount) * keyCount + mod(part, kPartCount) +
                                       key * kPartCount));
      builder.assign(at(parts, part + (sums ? rowCount * kPartCount : 0)), value);
    });
  }

  Value total(bool sums, const Expr &row) {
    const Expr first = (row + (sums ? rowCount : 0)) * kPartCount;
    Value value = at(parts, first);
    for (const int64_t part : llvm::seq<int64_t>(1, kPartCount))
      value = combine(sums, value, at(parts, first + part));
    return builder.declare(sums ? "sum" : "peak", value);
  }

  /// Keys past the last live one weigh nothing, so the loop needs no test within a turn.
  void mixValues() {
    spread(shareCount * vectorCount, [&](const Expr &number) {
      const Expr share = floorDiv(number, vectorCount), vector = mod(number, vectorCount);
      Values sums;
      for (int64_t i = 0; i < 4 * rowCount; ++i)
        sums.push_back(builder.declare("acc", 0.0F));
      const int64_t values = std::min(kValues, keyCount / shareCount);
      builder.loop(share, ceilDiv(liveCount, values), shareCount, [&](const Expr &turn) {
        for (const int64_t i : llvm::seq(values))
          for (auto [place, sum] : llvm::enumerate(sums)) {
            const Expr key = turn * values + i;
            builder.assign(sum, sum + builder.let(at(scores, key + place / 4 * keyCount)) *
                                          valueAt(key, vector * 4 + place % 4));
          }
      });
      for (const int64_t row : llvm::seq(rowCount))
        builder.assign(at(vectors, (share * rowCount + row) * vectorCount + vector),
                       construct(kVec4, llvm::ArrayRef(sums).slice(4 * row, 4)));
    });
  }

  void store() {
    spread(rowCount * vectorCount, [&](const Expr &number) {
      const Expr row = floorDiv(number, vectorCount);
      Value weighted = at(vectors, number);
      for (const int64_t share : llvm::seq<int64_t>(1, shareCount))
        weighted = weighted + at(vectors, number + share * rowCount * vectorCount);
      weighted = builder.declare("acc", weighted);
      const Value peak = total(false, row), sum = total(true, row);
      context.elements.store(llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t i) {
        return resultAt(row, mod(number, vectorCount) * 4 + i, weighted[i], peak, sum);
      }));
    });
  }

  int64_t size;
  Expr local;
  int64_t vectorCount, shareCount;
  /// The queries, and later each share's weighted values.
  Value vectors;
  /// The scores, and later the weights.
  Value scores, parts;
};

/// The lanes are channels, but for the softmax, where they are the keys of a turn.
class CpuKeyBlock : KeyBlock {
public:
  CpuKeyBlock(KernelContext &context, int64_t workgroupSize)
      : KeyBlock(context, workgroupSize), lane(context.lane.value()), rows(rowCount, nodes),
        sums(rowCount) {}

  void write() {
    for (auto [row, softmax, own] : llvm::enumerate(rows, sums)) {
      for (int64_t step = 0; step < depth; step += kLaneCount)
        queryAt(row, lane + step);
      softmax.start();
      for (int64_t channel = 0; channel < width; channel += kLaneCount)
        own.push_back(builder.declare("acc", 0.0F));
    }
    builder.loop(0, ceilDiv(liveCount, kLaneCount), 1,
                 [&](const Expr &turn) { takeKeys(turn * kLaneCount); });
    std::vector<ElementWriter::Result> results;
    for (auto [row, softmax, own] : llvm::enumerate(rows, sums)) {
      const Value sum =
          overLanes(softmax.sum, [](const Value &a, const Value &b) { return a + b; });
      for (auto [vector, weighted] : llvm::enumerate(own))
        results.push_back(resultAt(row, lane + vector * kLaneCount, weighted, softmax.peak, sum));
    }
    context.elements.store(results);
  }

private:
  Value overLanes(Value value, Value (*combine)(const Value &, const Value &)) {
    for (unsigned distance = 1; distance < kLaneCount; distance *= 2)
      value = builder.declare("all", combine(value, fromPartner(builder, value, distance)));
    return value;
  }

  /// Each lane gets the sum of one of the vectors, in 7 shuffles for all of them.
  Value sumEach(Values vectors) {
    for (const auto [bit, distance] : {std::pair("isOdd", 1U), {"hasBit1", 2U}, {"hasBit2", 4U}}) {
      Values halved;
      for (size_t i = 0; i < vectors.size(); i += 2) {
        const Value other =
            fromPartner(builder, choose(global(bit), vectors[i], vectors[i + 1]), distance);
        halved.push_back(
            builder.declare("dot", choose(global(bit), vectors[i + 1], vectors[i]) + other));
      }
      vectors = halved;
    }
    return vectors[0];
  }

  void takeKeys(const Expr &first) {
    std::vector<Values> dots(rowCount, Values(kLaneCount));
    for (const int64_t key : llvm::seq(kLaneCount))
      for (int64_t step = 0; step < depth; step += kLaneCount)
        for (auto [row, own] : llvm::enumerate(dots)) {
          const Value product = queryAt(row, lane + step) * keyAt(first + key, lane + step);
          own[key] = builder.let(step == 0 ? product : own[key] + product);
        }
    std::vector<Values> weights;
    for (auto [row, softmax, own] : llvm::enumerate(rows, sums)) {
      const Value score = scoreOf(row, first + lane, sumEach(dots[row]));
      const Value factor = softmax.raisePeak(
          overLanes(builder.declare("peak", call("max", {softmax.peak, score})),
                    [](const Value &a, const Value &b) { return call("max", {a, b}); }));
      weights.push_back(fromEachLane(builder, softmax.weigh(score)));
      for (const Value &sum : own)
        builder.assign(sum, sum * factor);
    }
    for (const int64_t key : llvm::seq(kLaneCount))
      for (auto [weight, own] : llvm::zip_equal(weights, sums)) {
        const Value spread = builder.declare("weight", weight[key]);
        for (auto [vector, sum] : llvm::enumerate(own))
          builder.assign(sum, sum + spread * valueAt(first + key, lane + vector * kLaneCount));
      }
  }

  Expr lane;
  std::vector<OnlineSoftmax> rows;
  std::vector<Values> sums;
};

} // namespace

void writeTemplate(KernelContext &context, const BlockOfKeys &schedule) {
  if (context.lane)
    CpuKeyBlock(context, schedule.workgroupSize).write();
  else
    GpuKeyBlock(context, schedule.workgroupSize).write();
}

} // namespace vkmlc::codegen
