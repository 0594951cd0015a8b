// The template of attention in registers. A tile walks the keys once.

#include "compiler/Codegen/Kernels/InvocationTile.h"
#include "compiler/Codegen/Kernels/OnlineSoftmax.h"
#include "compiler/Codegen/Kernels/Shuffles.h"
#include "compiler/Codegen/Schedule/Cost.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Point = InvocationTile::Point;
using Step = InvocationTile::Step;

/// A CPU holds no longer a query, and a GPU none beyond a quarter of its registers. A loop takes it
/// in parts, and loads it again for each key.
constexpr int64_t kMaxHeldDepth = 256;

/// The points of a tile differ only along the values, so they have one row of weights.
class AttentionWriter {
public:
  AttentionWriter(KernelContext &context, const RegisterTiles &schedule)
      : context(context), builder(context.builder), formula(context.formula), schedule(schedule),
        tile(context, schedule), softmax(context), depth(softmax.depth) {}

  void write() {
    const bool lanesHaveOwnRows =
        context.lane && dependsOn(softmax.softmaxIndex(tile.points[0].index, 0), *context.lane);
    rowSite = lanesHaveOwnRows ? tile.points[0].site : Site{};
    lanesShareDepth = context.lane && !lanesHaveOwnRows && depth % kLaneCount == 0;
    holdQuery();
    softmax.start();
    for (size_t point = 0; point < tile.points.size(); ++point)
      accumulators.push_back(builder.declare("acc", 0.0F));
    tile.forEachIteration([&](llvm::ArrayRef<Step> steps) { takeKeys(steps); });
    if (schedule.split > 1)
      combineShares();
    store();
  }

private:
  Index scoresIndex(const Expr &key) const {
    return softmax.scoresIndex(tile.points[0].index, key);
  }

  bool holdsQuery() const {
    return depth <= (context.lane ? kMaxHeldDepth : maxUnrolledAccumulators(context.target));
  }

  Index depthSteps(const Expr &first, int64_t count) const {
    Index steps;
    for (int64_t step = 0; step < count; step += lanesShareDepth ? kLaneCount : 1)
      steps.push_back(first + step + (lanesShareDepth ? *context.lane : 0));
    return steps;
  }

  /// The loop then finds these values already computed.
  void holdQuery() {
    const Expr anyKey =
        Expr::variable("key", {0, formula.nodes[softmax.mixNode].inner[0].range().high - 1});
    const Index index = scoresIndex(anyKey);
    for (const Read &read : formula.nodes[softmax.scoresNode].reads)
      if (!dependsOn(compose(read.map, append(index, 0)), anyKey) && holdsQuery())
        for (const Expr &step : depthSteps(0, depth))
          context.elements.operand(read, append(index, step), rowSite);
  }

  /// The keys take turns, so that no sum waits for its last addition.
  Values multiplyQueryAndKeys(llvm::ArrayRef<Step> keys) {
    const auto indices =
        llvm::map_to_vector(keys, [&](const Step &key) { return scoresIndex(key.index[0]); });
    const llvm::ArrayRef<Read> reads = formula.nodes[softmax.scoresNode].reads;
    Values dots(keys.size());
    auto add = [&](const Index &steps) {
      for (const Expr &step : steps) {
        for (auto [dot, index] : llvm::zip_equal(dots, indices)) {
          const Value left = context.elements.operand(reads[0], append(index, step), rowSite);
          const Value product =
              left * context.elements.operand(reads[1], append(index, step), rowSite);
          if (dot.isNull())
            dot = builder.declare("dot", product);
          else
            builder.assign(dot, dot + product);
        }
      }
    };
    // The first part stands before the loop. lavapipe crashes on a buffer that an inner loop was
    // the first to use, where some lanes have no key. A GPU holds that part of the query for all
    // keys, so it should be short.
    int64_t partDepth = context.lane ? 16 : maxUnrolledAccumulators(context.target) / 2;
    if (!context.lane && partDepth > 4 && (depth - 1) % (partDepth - 4) < (depth - 1) % partDepth)
      partDepth -= 4;
    const int64_t partCount = holdsQuery() ? 0 : (depth - 1) / partDepth;
    const int64_t firstDepth = depth - partCount * partDepth;
    add(depthSteps(0, firstDepth));
    builder.loop(0, partCount, 1, [&](const Expr &part) {
      add(depthSteps(part * partDepth + firstDepth, partDepth));
    });
    for (unsigned distance = kLaneCount / 2; lanesShareDepth && distance > 0; distance /= 2)
      for (const Value &dot : dots)
        builder.assign(dot, dot + fromPartner(builder, dot, distance));
    return dots;
  }

  void takeKeys(llvm::ArrayRef<Step> keys) {
    Values weights = multiplyQueryAndKeys(keys);
    const Value newPeak = builder.declare("peak", softmax.peak);
    for (auto [weight, key] : llvm::zip_equal(weights, keys)) {
      weight = softmax.score(tile.points[0].index, key.index[0], rowSite, weight);
      builder.assign(newPeak, call("max", {newPeak, weight}));
    }
    const Value factor = softmax.raisePeak(newPeak);
    for (Value &weight : weights)
      weight = softmax.weigh(weight);
    const Read &values = formula.nodes[softmax.mixNode].reads[1 - softmax.weightsRead];
    for (auto [point, accumulator] : llvm::zip_equal(tile.points, accumulators)) {
      Value update = accumulator * factor;
      for (auto [weight, key] : llvm::zip_equal(weights, keys))
        update = update + weight * context.elements.operand(
                                       values, append(point.index, key.index[0]), point.site);
      builder.assign(accumulator, update);
    }
  }

  void combineShares() {
    const Value commonPeak = builder.declare("peak", softmax.peak);
    tile.combineShares(Function::Max, ElementType::F32, commonPeak);
    const Value factor = softmax.raisePeak(commonPeak);
    for (const Value &accumulator : accumulators)
      builder.assign(accumulator, accumulator * factor);
    Values sums = accumulators;
    sums.push_back(softmax.sum);
    tile.combineShares(Function::Add, ElementType::F32, sums);
  }

  void store() {
    for (auto [point, accumulator] : llvm::zip_equal(tile.points, accumulators)) {
      point.accumulators[softmax.mixNode] = softmax.finish(accumulator);
      point.isOwner = point.isOwner & tile.isFirstSharer();
    }
    context.elements.store(tile.points);
  }

  KernelContext &context;
  KernelBuilder &builder;
  const Formula &formula;
  const RegisterTiles &schedule;
  InvocationTile tile;
  OnlineSoftmax softmax;
  int64_t depth;

  Site rowSite;
  /// Whether the lanes, having one query between them, divide its dot product with a key.
  bool lanesShareDepth = false;
  Values accumulators;
};

} // namespace

void writeAttention(KernelContext &context, const RegisterTiles &schedule) {
  AttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
