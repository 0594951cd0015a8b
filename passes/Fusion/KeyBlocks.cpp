// Attention with few queries has too few results to fill a device, and the heads of a group would
// each read their keys. So one kernel attends to each block of keys by itself, for a whole group at
// once, and a second weighs the blocks.

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Builder.h"
#include "passes/Fusion/FusionGroups.h"

#include <limits>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

constexpr int64_t kBlockKeys = 64;
/// The rows of all heads together. More fill a device by themselves.
constexpr int64_t kMaxRows = 128;
/// A group's queries and results must fit the registers and the shared memory of any target.
constexpr int64_t kMaxGroupRows = 8, kMaxGroupChannels = 1024, kMaxChannels = 256;
/// The coordinates of a block: a group, the block, a row in the group, a key, and a channel.
constexpr int64_t kGroup = 0, kBlock = 1, kRow = 2, kKey = 3, kChannel = 4;

bool dependsOn(const Index &index, int64_t axis) {
  return llvm::any_of(index,
                      [&](const Expr &one) { return one.dependsOn(Expr::coordinate(axis)); });
}

bool suitsVectors(const Expr &size) {
  return size.isConstant() && mod(size, 8) == 0 && size.range().within(8, kMaxChannels);
}

class KeySplitter {
public:
  explicit KeySplitter(const FusionGroup &whole)
      : whole(whole), scores(whole.queries->getOwner()), mix(whole.ops.back()),
        softmax(cast<nn::SoftmaxOp>(*llvm::find_if(whole.ops, llvm::IsaPred<nn::SoftmaxOp>))),
        dot(*nn::reductionOf(scores)), sum(*nn::reductionOf(mix)),
        shape(nn::shapeOf(mix->getResult(0))), keyCount(sum.extents[0]),
        queriesSide(whole.queries->getOperandNumber()),
        weightsSide(nn::rearrangedBase(mix->getOperand(0)) == softmax.getResult() ? 0 : 1),
        ops(mix), builder(ops, mix->getLoc()) {}

  bool isWorthIt() {
    if (!isStatic(shape) || keyCount.range().high <= kBlockKeys ||
        dependsOnAny(keyCount, nn::countsOf(mix)))
      return false;
    const Index weights = nn::composeOver(nn::traceViews(mix->getOperand(weightsSide)).map,
                                          sum.operandMaps[weightsSide], withLast(shape, keyCount));
    for (auto [axis, size] : llvm::enumerate(shape))
      if (dependsOn(weights, int64_t(axis)))
        rowAxes.push_back(int64_t(axis));
      else if (size != 1)
        valueAxis = int64_t(axis);
    const int64_t rowCount = product(select(shape, rowAxes)).constantPart();
    if (valueAxis < 0 || rowCount < 1 || rowCount > kMaxRows || !suitsVectors(shape[valueAxis]) ||
        !suitsVectors(dot.extents[0]))
      return false;
    const int64_t width = maximum(shape[valueAxis], dot.extents[0]).constantPart();
    for (int64_t count = std::min(kMaxGroupRows, kMaxGroupChannels / width); count > 0; --count) {
      space = {rowCount / count, ceilDiv(keyCount, kBlockKeys), count, kBlockKeys, width};
      if (rowCount % count == 0 && !dependsOn(keys().map, kRow) && !dependsOn(values().map, kRow))
        return !dependsOn(queries().map, kBlock) && !dependsOn(queries().map, kKey);
    }
    return false;
  }

  std::array<FusionGroup, 2> split() {
    FusionGroup blocks, total;
    for (Operation *op : whole.ops)
      if (!followsScores(op->getResult(0)))
        blocks.ops.insert(op);
    Value parts;
    collect(blocks, [&] { parts = attendToBlocks(); });
    blocks.queries = &products->getOpOperand(0);
    Value result;
    collect(total, [&] { result = weighBlocks(parts); });
    for (const StringRef choice : {nn::kLayoutAttr, nn::kFp16Attr})
      if (const Attribute chosen = mix->getAttr(choice))
        result.getDefiningOp()->setAttr(choice, chosen);
    mix->getResult(0).replaceAllUsesWith(result);
    return {blocks, total};
  }

private:
  static Index withLast(Index index, const Expr &last) {
    index.push_back(last);
    return index;
  }

  void collect(FusionGroup &group, llvm::function_ref<void()> build) {
    Operation *before = mix->getPrevNode();
    build();
    for (Operation *op = before->getNextNode(); op != mix; op = op->getNextNode())
      if (nn::computes(op))
        group.ops.insert(op);
  }

  bool followsScores(Value value) {
    Operation *op = value.getDefiningOp();
    if (op == scores || !(nn::isView(op) || whole.ops.contains(op)))
      return op == scores;
    if (const auto found = followers.find(op); found != followers.end())
      return found->second;
    const bool follows =
        llvm::any_of(op->getOperands(), [&](Value operand) { return followsScores(operand); });
    return followers[op] = follows;
  }

  /// Past the end, a block repeats the last key.
  Index mixPoint() const {
    const Index d = coordinates(5);
    Index point(shape.size(), 0);
    for (auto [axis, position] : llvm::zip_equal(
             rowAxes, delinearize(d[kGroup] * space[kRow] + d[kRow], select(shape, rowAxes))))
      point[axis] = position;
    point[valueAxis] = d[kChannel];
    return withLast(point, minimum(d[kBlock] * kBlockKeys + d[kKey], keyCount - 1));
  }

  nn::Viewed read(Value value, const Index &index) const {
    const nn::Viewed viewed = nn::traceViews(value);
    return {viewed.source, nn::composeOver(viewed.map, index, space)};
  }
  nn::Viewed readBy(Operation *op, const nn::Reduction &reduction, unsigned side,
                    const Index &point) const {
    return read(op->getOperand(side), compose(reduction.operandMaps[side], point));
  }
  nn::Viewed readInput(OpOperand &use, const Index &index) const {
    return read(use.get(), compose(nn::operandMap(use), index));
  }

  Index scoresPoint() {
    nn::Viewed at = readBy(mix, sum, weightsSide, mixPoint());
    while (at.source.getDefiningOp() != scores)
      at = readInput(*llvm::find_if(at.source.getDefiningOp()->getOpOperands(),
                                    [&](OpOperand &use) { return followsScores(use.get()); }),
                     at.map);
    return withLast(at.map, Expr::coordinate(kChannel));
  }
  nn::Viewed queries() { return readBy(scores, dot, queriesSide, scoresPoint()); }
  nn::Viewed keys() { return readBy(scores, dot, 1 - queriesSide, scoresPoint()); }
  nn::Viewed values() const { return readBy(mix, sum, 1 - weightsSide, mixPoint()); }

  /// The tensor whose axes are those of the block's coordinates.
  Value viewOver(const nn::Viewed &viewed, const Extents &axes, const Shape &sizes) {
    Index point(space.size(), 0);
    for (auto [position, axis] : llvm::enumerate(axes))
      point[axis] = Expr::coordinate(position);
    return builder.view(viewed.source, sizes, compose(viewed.map, point));
  }
  Value viewChannels(const nn::Viewed &viewed, const Extents &axes, const Expr &count) {
    Extents all = axes;
    all.push_back(kChannel);
    return viewOver(viewed, all, withLast(select(space, axes), count));
  }

  /// Does again, for the blocks, what leads from the products to the softmax.
  Value rebuild(const nn::Viewed &at) {
    Operation *op = at.source.getDefiningOp();
    if (!followsScores(at.source)) {
      Shape sizes(ArrayRef(space).drop_back());
      for (auto [axis, size] : llvm::enumerate(sizes))
        size = dependsOn(at.map, int64_t(axis)) ? size : 1;
      return viewOver(at, {kGroup, kBlock, kRow, kKey}, sizes);
    }
    if (op == scores)
      return products->getResult(0);
    if (const Value known = rebuilt.lookup(op))
      return known;
    const SmallVector<Value> inputs = llvm::map_to_vector(
        op->getOpOperands(), [&](OpOperand &use) { return rebuild(readInput(use, at.map)); });
    auto elementwise = dyn_cast<nn::ElementwiseOp>(op);
    return rebuilt[op] =
               elementwise ? builder.at(op->getLoc()).redo(elementwise, inputs) : inputs[0];
  }

  /// For each row of each block: its result, and then twice its greatest score, and twice its
  /// greatest weight. That keeps whole vectors.
  Value attendToBlocks() {
    const Value query = viewChannels(queries(), {kGroup, kRow}, dot.extents[0]);
    const Value key = viewChannels(keys(), {kGroup, kBlock, kKey}, dot.extents[0]);
    products =
        builder.at(scores->getLoc()).contract({"hgc", "hpkc", "hpgk"}, query, key).getDefiningOp();
    const Value scored = rebuild(readBy(mix, sum, weightsSide, mixPoint()));

    const Expr liveKeys = keyCount - Expr::coordinate(kBlock) * kBlockKeys;
    const Value surplus = builder.iota(Expr::coordinate(kKey) - liveKeys,
                                       {1, space[kBlock], 1, kBlockKeys}, ElementType::I32);
    const Value masked = builder.elementwise(
        Select, {builder.apply(Less, surplus, 0), scored, builder.scalar(scored, -HUGE_VAL)});
    const Value weights = builder.at(softmax.getLoc()).softmax(masked, {kKey}, /*orZeros=*/true);
    weights.getDefiningOp()->setAttr(nn::kLiveKeysAttr,
                                     nn::ExprsAttr::get(ops.getContext(), {liveKeys}));
    const Value result =
        builder.contract({"hpgk", "hpkc", "hpgc"}, weights,
                         viewChannels(values(), {kGroup, kBlock, kKey}, shape[valueAxis]));

    auto greatestOf = [&](Value row, double least) {
      const Value twice =
          builder.view(builder.reduce(Max, row, {kKey}),
                       {space[kGroup], space[kBlock], space[kRow], 2}, coordinates(3));
      const Value stored = builder.apply(Max, twice, least);
      stored.getDefiningOp()->setAttr(nn::kStoredAtAttr,
                                      nn::ExprsAttr::get(ops.getContext(), coordinates(4)));
      return stored;
    };
    // A finite peak keeps its difference from another from being NaN.
    const Value peak = greatestOf(masked, std::numeric_limits<float>::lowest());
    return builder.concat({result, peak, greatestOf(weights, 0)}, 3);
  }

  Value weighBlocks(Value parts) {
    const auto rank = std::ssize(shape);
    const Index d = coordinates(rank + 1);
    const Expr row = linearize(select(d, rowAxes), select(shape, rowAxes));
    auto column = [&](const Expr &position) {
      return builder.view(parts, withLast(shape, space[kBlock]),
                          {floorDiv(row, space[kRow]), d[rank], mod(row, space[kRow]), position});
    };
    const Value peak = column(shape[valueAxis]), top = column(shape[valueAxis] + 2);
    const Value zero = builder.scalar(top, 0);
    const Value highest = builder.reshape(builder.reduce(Max, peak, {rank}), withLast(shape, 1));
    // A block's greatest weight is one over its sum.
    const Value share = builder.elementwise(
        Select,
        {builder.apply(Less, zero, top),
         builder.apply(Div, builder.apply(Exp, builder.apply(Sub, peak, highest)), top), zero});
    const Value shares = builder.reduce(Add, share, {rank});
    const Value mean = builder.apply(
        Div, builder.reduce(Add, builder.apply(Mul, share, column(d[valueAxis])), {rank}), shares);
    if (!softmax.getOrZeros() && keyCount.range().low > 0)
      return mean;
    const Value evidence =
        softmax.getOrZeros() ? shares : builder.iota(keyCount, shape, ElementType::F32);
    return builder.elementwise(Select, {builder.apply(Less, zero, evidence), mean, zero});
  }

  const FusionGroup &whole;
  Operation *scores, *mix, *products = nullptr;
  nn::SoftmaxOp softmax;
  nn::Reduction dot, sum;
  Shape shape, space;
  Expr keyCount;
  unsigned queriesSide, weightsSide;
  Extents rowAxes;
  int64_t valueAxis = -1;
  OpBuilder ops;
  nn::Builder builder;
  DenseMap<Operation *, bool> followers;
  DenseMap<Operation *, Value> rebuilt;
};

} // namespace

std::vector<FusionGroup> splitKeys(ArrayRef<FusionGroup> attentions) {
  std::vector<FusionGroup> groups;
  for (const FusionGroup &attention : attentions) {
    if (KeySplitter splitter(attention); splitter.isWorthIt())
      llvm::append_range(groups, splitter.split());
    else
      groups.push_back(attention);
  }
  return groups;
}

} // namespace vkmlc
