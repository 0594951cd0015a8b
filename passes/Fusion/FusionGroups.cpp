#include "passes/Fusion/FusionGroups.h"

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/HostTensor.h"
#include "dialects/Plan/Plan.h"

#include <map>

using namespace mlir;

namespace vkmlc {
namespace {

/// Whether every reader of `value`, looking through views, is in the group.
bool isReadOnlyBy(Value value, const FusionGroup &group) {
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return nn::isView(user) ? isReadOnlyBy(user->getResult(0), group) : group.ops.contains(user);
  });
}

/// The most views on any path from a load to a result.
int viewDepthOf(const FusionGroup &group) {
  DenseMap<Operation *, int> depths;
  int deepest = 0;
  for (Operation *op : group.ops) {
    int depth = 0;
    for (const Value operand : op->getOperands()) {
      int viewCount = 0;
      Operation *producer = operand.getDefiningOp();
      for (; nn::isView(producer); producer = producer->getOperand(0).getDefiningOp())
        ++viewCount;
      depth = std::max(depth, viewCount + depths.lookup(producer));
    }
    deepest = std::max(deepest, depths[op] = depth);
  }
  return deepest;
}

/// As the square in a norm: as an epilogue it would be stored beside its input, only to be summed.
bool belongsToReduction(Operation *op) {
  return op->hasOneUse() && isa<nn::ReduceOp>(*op->user_begin()) &&
         llvm::any_of(op->getOperand(0).getUsers(), [&](Operation *user) { return user != op; });
}

/// The copy that puts a scatter's updates in order. The scatter reads each of those once, but one
/// more for each element of its result, so it takes no arithmetic into its loads.
bool ordersUpdates(Operation *op) {
  auto copy = dyn_cast<nn::ElementwiseOp>(op);
  return copy && copy.getFunction() == Function::Copy && op->hasOneUse() &&
         isa<nn::ScatterOp>(*op->user_begin()) && op->use_begin()->getOperandNumber() == 1;
}

class GroupFinder {
public:
  GroupFinder(Block &block, ArrayRef<FusionGroup> attentions, int maxBuffers,
              int64_t depthwisePixels)
      : maxBuffers(maxBuffers), depthwisePixels(depthwisePixels) {
    for (Operation &op : block)
      positions.try_emplace(&op, positions.size());
    for (const FusionGroup &attention : attentions)
      for (Operation *op : attention.ops)
        attentionOf[op] = &attention;
    for (Operation &op : block)
      if (nn::computes(&op) && !groupOf.contains(&op) && !nn::isDecodedInLoads(&op))
        startGroup(&op);
    for (FusionGroup &group : llvm::reverse(groups))
      inlineIntoReader(group);
    llvm::erase_if(groups, [](const FusionGroup &group) { return group.ops.empty(); });
  }

  std::vector<FusionGroup> groups;

private:
  /// Whether the groups so far compute all that `value` needs.
  bool isReady(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || groupOf.contains(op) || ready.contains(op))
      return true;
    return (!nn::computes(op) || nn::isDecodedInLoads(op)) &&
           llvm::all_of(op->getOperands(), [&](Value operand) { return isReady(operand); }) &&
           ready.insert(op).second;
  }

  void startGroup(Operation *anchor) {
    FusionGroup group;
    if (const FusionGroup *attention = attentionOf.lookup(anchor)) {
      if (anchor != attention->ops.back())
        return;
      group = *attention;
    } else if (isa<nn::ReduceOp, nn::SoftmaxOp>(anchor)) {
      group = findRowGroup(anchor, [&](Value value) { return isReady(value); }, maxBuffers);
      if (llvm::any_of(group.ops, [&](Operation *op) { return attentionOf.contains(op); }))
        group = {};
    }
    if (group.ops.empty() || attentionOf.contains(anchor))
      addWithEpilogue(group, anchor);
    for (Operation *op : group.ops)
      groupOf[op] = groups.size();
    groups.push_back(std::move(group));
  }

  /// The group takes the elementwise readers of its values, of its shape, that wait for nothing
  /// else. An op that reads two groups thus joins the later one.
  void addWithEpilogue(FusionGroup &group, Operation *anchor) {
    std::map<size_t, Operation *> candidates = {{positions[anchor], anchor}};
    while (!candidates.empty() && group.ops.size() < FusionGroup::kMaxOps) {
      Operation *op = candidates.extract(candidates.begin()).mapped();
      auto isAtHand = [&](Value input) {
        return group.ops.contains(input.getDefiningOp()) || isReady(input);
      };
      if (op != anchor && !llvm::all_of(op->getOperands(), isAtHand))
        continue;
      group.ops.insert(op);
      for (Operation *user : op->getUsers())
        if (isa<nn::ElementwiseOp>(user) && !nn::worksInResult(anchor) &&
            !isa<nn::AppendOp>(anchor) && !attentionOf.contains(user) &&
            !belongsToReduction(user) &&
            nn::shapeOf(user->getResult(0)) == nn::shapeOf(anchor->getResult(0)))
          candidates.try_emplace(positions[user], user);
    }
    // Trimmed only now: halfway through an activation, more values are open than at its end.
    while (group.ops.back() != anchor && !group.fitsBindings(maxBuffers))
      group.ops.pop_back();
  }

  /// The ops that read `value` once for each element, directly or through one chain of views.
  SmallVector<Operation *> findCheapReaders(Value value) {
    if (Operation *op = value.getDefiningOp(); ordersUpdates(op))
      return groups[groupOf[op]].ops.size() == 1 ? llvm::to_vector(op->getUsers())
                                                 : SmallVector<Operation *>();
    const Expr elementCount = product(nn::shapeOf(value));
    while (value.hasOneUse() && nn::isView(*value.user_begin()))
      value = value.user_begin()->getResult(0);
    if ((product(nn::shapeOf(value)) - elementCount).range().high > 0)
      return {};
    auto readsOnce = [&](OpOperand &use) {
      Operation *user = use.getOwner();
      if (const FusionGroup *attention = attentionOf.lookup(user))
        return &use == attention->queries;
      if (isa<nn::AppendOp>(user))
        return use.getOperandNumber() == 1;
      return isa<nn::ReduceOp, nn::SoftmaxOp>(user) ||
             (isa<nn::ElementwiseOp>(user) && !ordersUpdates(user) &&
              nn::shapeOf(user->getResult(0)) == nn::shapeOf(value));
    };
    if (!llvm::all_of(value.getUses(), readsOnce))
      return {};
    return llvm::to_vector(value.getUsers());
  }

  /// A pointwise convolution whose output channels fit one tile loads each element once. It can
  /// then compute a small depthwise one as it loads, which spares storing the wide tensor between.
  SmallVector<Operation *> findPointwiseReader(ArrayRef<Operation *> heavyOps, Value value) const {
    constexpr int64_t kMaxTaps = 9, kLeastChannels = 16, kMostChannels = 64;
    auto depthwise = dyn_cast<nn::ConvOp>(heavyOps[0]);
    auto pointwise = value.hasOneUse() ? dyn_cast<nn::ConvOp>(*value.user_begin()) : nullptr;
    if (depthwisePixels == 0 || heavyOps.size() > 1 || !depthwise || !pointwise ||
        pointwise.getInput() != value || nn::elementTypeOf(depthwise) != ElementType::F32 ||
        nn::elementTypeOf(pointwise) != ElementType::F32)
      return {};
    const Shape &wide = nn::shapeOf(value), &narrow = nn::shapeOf(pointwise);
    const Shape &window = nn::shapeOf(depthwise.getFilter());
    const ArrayRef<Expr> pixels = ArrayRef(wide).drop_front(2);
    const bool fits = depthwise.getGroups() > 1 && window[1] == 1 && isStatic(window) &&
                      product(ArrayRef(window).drop_front()).range().within(1, kMaxTaps) &&
                      product(nn::shapeOf(pointwise.getFilter())) == narrow[1] * wide[1] &&
                      pointwise.getGroups() == 1 && pixels == ArrayRef(narrow).drop_front(2) &&
                      narrow[1].range().within(kLeastChannels, kMostChannels) &&
                      SampleSizes{}(product(pixels)) >= depthwisePixels;
    return fits ? SmallVector<Operation *>{pointwise} : SmallVector<Operation *>();
  }

  /// Elementwise work with one reader is done in that reader's loads, where none is repeated.
  void inlineIntoReader(FusionGroup &producer) {
    const SmallVector<Value> outputs = producer.findOutputs();
    if (outputs.size() != 1 || llvm::any_of(producer.ops, picksFromLargeTable))
      return;
    const auto heavyOps = llvm::filter_to_vector(producer.ops, nn::isHeavy);
    const SmallVector<Operation *> readers =
        heavyOps.empty() ? findCheapReaders(outputs[0]) : findPointwiseReader(heavyOps, outputs[0]);
    auto groupIndex = [&](Operation *op) { return groupOf.lookup(op); };
    if (readers.empty() || !llvm::all_equal(llvm::map_range(readers, groupIndex)))
      return;
    const size_t index = groupIndex(readers[0]);
    FusionGroup merged = producer;
    merged.ops.insert_range(groups[index].ops);
    merged.queries = groups[index].queries;
    if (&groups[index] == &producer || merged.ops.size() > FusionGroup::kMaxOps ||
        !merged.fitsBindings(maxBuffers) ||
        viewDepthOf(merged) > std::max(nn::kMaxViewDepth, viewDepthOf(groups[index])))
      return;
    for (Operation *op : producer.ops)
      groupOf[op] = index;
    groups[index] = std::move(merged);
    producer.ops.clear();
  }

  int maxBuffers;
  int64_t depthwisePixels;
  DenseMap<Operation *, size_t> positions, groupOf;
  DenseMap<Operation *, const FusionGroup *> attentionOf;
  DenseSet<Operation *> ready;
};

} // namespace

bool picksFromLargeTable(Operation *op) {
  auto gather = op->getOperand(0).getDefiningOp<nn::GatherOp>();
  return gather && plan::needsOwnBinding(nn::typeOf(gather.getSource()));
}

llvm::SmallSetVector<Value, 4> FusionGroup::findInputs() const {
  llvm::SmallSetVector<Value, 4> inputs;
  llvm::SmallSetVector<Operation *, 8> readers = ops;
  for (size_t next = 0; next < readers.size(); ++next) {
    for (const Value operand : readers[next]->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      if (nn::isView(producer) || nn::isDecodedInLoads(producer))
        readers.insert(producer);
      else if (!ops.contains(producer) && !nn::needsNoMemory(operand))
        inputs.insert(operand);
    }
  }
  return inputs;
}

SmallVector<Value> FusionGroup::findOutputs() const {
  SmallVector<Value> outputs;
  for (Operation *op : ops)
    if (!isReadOnlyBy(op->getResult(0), *this))
      outputs.push_back(op->getResult(0));
  return outputs;
}

std::vector<FusionGroup> findFusionGroups(Block &block, ArrayRef<FusionGroup> attentions,
                                          int maxBuffers, int64_t depthwisePixels) {
  return GroupFinder(block, attentions, maxBuffers, depthwisePixels).groups;
}

} // namespace vkmlc
