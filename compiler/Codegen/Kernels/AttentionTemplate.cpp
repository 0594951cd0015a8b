// The template of attention in registers. A task walks the keys once.

#include "compiler/Codegen/Kernels/InvocationTile.h"
#include "compiler/Codegen/Kernels/LaneMemory.h"
#include "compiler/Codegen/Kernels/OnlineSoftmax.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {
namespace {

using Point = InvocationTile::Point;
using Step = InvocationTile::Step;
using Names = llvm::SmallVector<std::string>;

/// A longer query would not stay in a GPU's registers, and is loaded again for each key.
constexpr int64_t kMaxHeldDepth = 128;

/// The points of a task differ only along the values, so they have one row of weights.
class AttentionWriter {
public:
  AttentionWriter(ShaderContext &context, const RegisterTiles &schedule)
      : context(context), writer(context.writer), formula(context.formula), schedule(schedule),
        task(context, schedule), softmax(context), depth(softmax.depth) {}

  void write() {
    const bool lanesHaveOwnRows =
        context.lane && dependsOn(softmax.softmaxIndex(task.points[0].index, 0), *context.lane);
    rowSite = lanesHaveOwnRows ? task.points[0].site : Site{};
    lanesShareDepth = context.lane && !lanesHaveOwnRows && depth % kLaneCount == 0;
    holdQuery();
    softmax.start();
    for (size_t point = 0; point < task.points.size(); ++point)
      totals.push_back(writer.declare("float", "total", "0.0"));
    task.forEachIteration([&](llvm::ArrayRef<Step> steps) { takeKeys(steps); });
    if (schedule.split > 1)
      combineShares();
    store();
  }

private:
  Index scoresIndex(const Expr &key) const {
    return softmax.scoresIndex(task.points[0].index, key);
  }

  Index depthSteps() const {
    Index steps;
    for (int64_t step = 0; step < depth; step += lanesShareDepth ? kLaneCount : 1)
      steps.push_back(step + (lanesShareDepth ? *context.lane : 0));
    return steps;
  }

  /// The loop then finds these values already computed.
  void holdQuery() {
    const Expr anyKey =
        Expr::variable("key", {0, formula.nodes[softmax.mixNode].inner[0].range().high - 1});
    const Index index = scoresIndex(anyKey);
    for (const Read &read : formula.nodes[softmax.scoresNode].reads)
      if (!dependsOn(compose(read.map, append(index, 0)), anyKey) &&
          (context.lane || depth <= kMaxHeldDepth))
        for (const Expr &step : depthSteps())
          context.elements.operand(read, append(index, step), rowSite);
  }

  /// The keys take turns, so that no sum waits for its last addition.
  Names multiplyQueryAndKeys(llvm::ArrayRef<Step> keys) {
    const auto indices =
        llvm::map_to_vector(keys, [&](const Step &key) { return scoresIndex(key.index[0]); });
    const llvm::ArrayRef<Read> reads = formula.nodes[softmax.scoresNode].reads;
    Names dots(keys.size());
    for (const Expr &step : depthSteps()) {
      for (auto [dot, index] : llvm::zip_equal(dots, indices)) {
        const std::string left = context.elements.operand(reads[0], append(index, step), rowSite);
        const std::string product =
            left + " * " + context.elements.operand(reads[1], append(index, step), rowSite);
        if (dot.empty())
          dot = writer.declare("float", "dot", product);
        else
          writer.statement(text("{0} += {1};", dot, product));
      }
    }
    for (int64_t distance = kLaneCount / 2; lanesShareDepth && distance > 0; distance /= 2)
      for (const std::string &dot : dots)
        writer.statement(text("{0} += subgroupShuffleXor({0}, {1});", dot, distance));
    return dots;
  }

  void takeKeys(llvm::ArrayRef<Step> keys) {
    Names weights = multiplyQueryAndKeys(keys);
    const std::string newPeak = writer.declare("float", "peak", softmax.peak);
    for (auto [weight, key] : llvm::zip_equal(weights, keys)) {
      weight = softmax.score(task.points[0].index, key.index[0], rowSite, weight);
      writer.statement(text("{0} = max({0}, {1});", newPeak, weight));
    }
    const std::string factor = softmax.raisePeak(newPeak);
    for (std::string &weight : weights)
      weight = softmax.weigh(weight);
    const Read &values = formula.nodes[softmax.mixNode].reads[1 - softmax.weightsRead];
    for (auto [point, total] : llvm::zip_equal(task.points, totals)) {
      std::string update = text("{0} * {1}", total, factor);
      for (auto [weight, key] : llvm::zip_equal(weights, keys))
        update +=
            text(" + {0} * {1}", weight,
                 context.elements.operand(values, append(point.index, key.index[0]), point.site));
      writer.statement(text("{0} = {1};", total, update));
    }
  }

  void combineShares() {
    const std::string commonPeak = writer.declare("float", "peak", softmax.peak);
    task.combineShares(Function::Max, ElementType::F32, commonPeak);
    const std::string factor = softmax.raisePeak(commonPeak);
    for (const std::string &total : totals)
      writer.statement(text("{0} *= {1};", total, factor));
    Names sums = totals;
    sums.push_back(softmax.sum);
    task.combineShares(Function::Add, ElementType::F32, sums);
  }

  void store() {
    for (auto [point, total] : llvm::zip_equal(task.points, totals)) {
      point.totals[softmax.mixNode] = softmax.finish(total);
      point.isOwner = point.isOwner & task.isFirstSharer();
    }
    context.elements.store(task.points);
  }

  ShaderContext &context;
  CodeWriter &writer;
  const Formula &formula;
  const RegisterTiles &schedule;
  InvocationTile task;
  OnlineSoftmax softmax;
  int64_t depth;

  Site rowSite;
  /// Whether the lanes, having one query between them, divide its products with a key.
  bool lanesShareDepth = false;
  Names totals;
};

} // namespace

void writeAttention(ShaderContext &context, const RegisterTiles &schedule) {
  AttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
