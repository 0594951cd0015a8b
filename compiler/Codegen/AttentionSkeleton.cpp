// The skeleton of attention. A task walks the keys once. It keeps the greatest score so far, and
// rescales its sums whenever that grows, so no score is stored.

#include "compiler/Codegen/LaneMemory.h"
#include "compiler/Codegen/ScalarCode.h"
#include "compiler/Codegen/TaskWriter.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <limits>

namespace vkmlc::codegen {
namespace {

using Kind = FormulaNode::Kind;
using Point = TaskWriter::Point;
using Step = TaskWriter::Step;
using Names = llvm::SmallVector<std::string>;

/// A longer query would not stay in a GPU's registers, and is loaded again for each key.
constexpr int64_t kMaxHeldDepth = 128;

/// The points of a task differ only along the values, so they have one row of weights.
class AttentionWriter {
public:
  AttentionWriter(ShaderContext &context, const RegisterTiles &schedule)
      : context(context), writer(context.writer), formula(context.formula), schedule(schedule),
        task(context, schedule), scoresNode(formula.findAll(Kind::Reduce)[0]),
        mixNode(formula.findAll(Kind::Reduce)[1]), softmaxNode(formula.findAll(Kind::Softmax)[0]),
        weightsRead(findWeightsRead(formula)),
        depth(formula.nodes[scoresNode].inner[0].constantPart()) {}

  void write() {
    const bool lanesHaveOwnRows = context.lane && dependsOn(softmaxIndex(0), *context.lane);
    rowSite = lanesHaveOwnRows ? task.points[0].site : Site{};
    lanesShareDepth = context.lane && !lanesHaveOwnRows && depth % kLaneCount == 0;
    holdQuery();
    // A finite start keeps the difference from a masked score from being NaN.
    peak = writer.declare(
        "float", "peak", literal(ElementType::F32, {.real = std::numeric_limits<float>::lowest()}));
    sum = writer.declare("float", "sum", "0.0");
    for (size_t point = 0; point < task.points.size(); ++point)
      totals.push_back(writer.declare("float", "total", "0.0"));
    task.forEachIteration([&](llvm::ArrayRef<Step> steps) { takeKeys(steps); });
    if (schedule.split > 1)
      combineShares();
    store();
  }

private:
  static bool dependsOn(const Index &index, const Expr &variable) {
    return llvm::any_of(index, [&](const Expr &position) { return position.dependsOn(variable); });
  }

  static Index append(Index index, const Expr &last) {
    index.push_back(last);
    return index;
  }

  Index softmaxIndex(const Expr &key) const {
    const Read &read = formula.nodes[mixNode].reads[weightsRead];
    return formula
        .trace(read.node, compose(read.map, append(task.points[0].index, key)), softmaxNode)
        .value();
  }

  Index scoresIndex(const Expr &key) const {
    return formula.trace(softmaxNode, softmaxIndex(key), scoresNode).value();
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
        Expr::variable("key", {0, formula.nodes[mixNode].inner[0].range().high - 1});
    const Index index = scoresIndex(anyKey);
    for (const Read &read : formula.nodes[scoresNode].reads)
      if (!dependsOn(compose(read.map, append(index, 0)), anyKey) &&
          (context.lane || depth <= kMaxHeldDepth))
        for (const Expr &step : depthSteps())
          context.elements.operand(read, append(index, step), rowSite);
  }

  /// The keys take turns, so that no sum waits for its last addition.
  Names multiplyQueryAndKeys(llvm::ArrayRef<Step> keys) {
    const auto indices =
        llvm::map_to_vector(keys, [&](const Step &key) { return scoresIndex(key.index[0]); });
    const llvm::ArrayRef<Read> reads = formula.nodes[scoresNode].reads;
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
    const std::string newPeak = writer.declare("float", "peak", peak);
    for (auto [weight, key] : llvm::zip_equal(weights, keys)) {
      weight =
          context.elements.operand(formula.nodes[softmaxNode].reads[0], softmaxIndex(key.index[0]),
                                   rowSite, {{scoresNode, weight}});
      writer.statement(text("{0} = max({0}, {1});", newPeak, weight));
    }
    const std::string factor = raisePeak(newPeak);
    for (std::string &weight : weights) {
      weight = writer.declare("float", "weight", text("expOrNan({0} - {1})", weight, peak));
      writer.statement(text("{0} += {1};", sum, weight));
    }
    const Read &values = formula.nodes[mixNode].reads[1 - weightsRead];
    for (auto [point, total] : llvm::zip_equal(task.points, totals)) {
      std::string update = text("{0} * {1}", total, factor);
      for (auto [weight, key] : llvm::zip_equal(weights, keys))
        update +=
            text(" + {0} * {1}", weight,
                 context.elements.operand(values, append(point.index, key.index[0]), point.site));
      writer.statement(text("{0} = {1};", total, update));
    }
  }

  /// Rescales the sum of the weights, and returns the factor that the totals need as well.
  std::string raisePeak(const std::string &newPeak) {
    std::string factor = writer.declare("float", "factor", text("exp({0} - {1})", peak, newPeak));
    writer.statement(text("{0} = {1};", peak, newPeak));
    writer.statement(text("{0} *= {1};", sum, factor));
    return factor;
  }

  void combineShares() {
    const std::string commonPeak = writer.declare("float", "peak", peak);
    task.combineShares(Function::Max, ElementType::F32, commonPeak);
    const std::string factor = raisePeak(commonPeak);
    for (const std::string &total : totals)
      writer.statement(text("{0} *= {1};", total, factor));
    Names sums = totals;
    sums.push_back(sum);
    task.combineShares(Function::Add, ElementType::F32, sums);
  }

  void store() {
    Guard hasKeys;
    hasKeys.requireNonNegative(formula.nodes[mixNode].inner[0] - 1);
    const std::string isDefined = formula.nodes[softmaxNode].orZeros
                                      ? writer.define("bool", sum + " > 0.0")
                                      : writer.condition(hasKeys);
    const std::string inverse = writer.define("float", "1.0 / " + sum);
    for (auto [point, total] : llvm::zip_equal(task.points, totals)) {
      const std::string mean = writer.define("float", text("{0} * {1}", total, inverse));
      point.totals[mixNode] = writer.define("float", text("{0} ? {1} : 0.0", isDefined, mean));
      point.isOwner = point.isOwner & task.isFirstSharer();
    }
    context.elements.store(task.points);
  }

  ShaderContext &context;
  CodeWriter &writer;
  const Formula &formula;
  const RegisterTiles &schedule;
  TaskWriter task;
  int scoresNode, mixNode, softmaxNode, weightsRead;
  int64_t depth;

  Site rowSite;
  /// Whether the lanes, having one query between them, divide its products with a key.
  bool lanesShareDepth = false;
  std::string peak, sum;
  Names totals;
};

} // namespace

void writeAttention(ShaderContext &context, const RegisterTiles &schedule) {
  AttentionWriter(context, schedule).write();
}

} // namespace vkmlc::codegen
