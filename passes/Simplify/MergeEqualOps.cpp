// Common subexpressions. Every op gets a number that it shares with its equals, but only results
// that lie in memory anyway are merged: a second reader would make fusion store any other, such as
// the scores of attention. The equal ops before a merged one then lose their readers, and go too.

#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/Fp16Nodes.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <map>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_MERGEEQUALOPS
#include "passes/Passes.h.inc"

namespace {

/// No kernel has more.
constexpr size_t kMaxNormOps = 48;

Expr countOf(Value value) { return product(nn::shapeOf(value)); }

/// Whether a kernel does the op on its way, an element for each of its own.
bool isPointwise(Operation *op) { return isa<nn::ElementwiseOp>(op) || nn::isPlainView(op); }

/// Equal weights become one attribute, which a pack holds once. Their ops stay apart, so that each
/// reader can have its own layout and precision.
void shareEqualWeights(func::FuncOp function) {
  std::map<std::pair<const void *, StringRef>, ElementsAttr> firsts;
  for (auto constant : function.getOps<nn::ConstantOp>()) {
    if (auto blob = dyn_cast<DenseResourceElementsAttr>(constant.getValue())) {
      const StringRef bytes(blob.getData().data(), blob.getData().size());
      constant.setValueAttr(
          firsts.try_emplace({blob.getType().getAsOpaquePointer(), bytes}, blob).first->second);
    }
  }
}

/// The ops from the scores of each attention to its weights.
DenseSet<Operation *> findAttentionOps(Block &block) {
  DenseSet<Operation *> found;
  DenseSet<Value> mixed;
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    const Value result = op.getResult(0);
    if (isa<nn::ContractOp>(op) || (nn::isRearrangement(&op) && mixed.contains(result)))
      mixed.insert_range(op.getOperands());
    auto passesOn = [&](Operation *user) {
      return found.contains(user) && !isa<nn::ContractOp>(user) &&
             countOf(user->getResult(0)) == countOf(result);
    };
    if ((isa<nn::SoftmaxOp>(op) && mixed.contains(result)) ||
        ((isPointwise(&op) || isa<nn::ContractOp>(op)) && llvm::any_of(op.getUsers(), passesOn)))
      found.insert(&op);
  }
  return found;
}

/// The reductions whose results return to their own rows, as a norm's, and the ops on that way.
DenseSet<Operation *> findRowStatistics(Block &block) {
  DenseMap<Value, Value> reduced;
  for (Operation &op : block.without_terminator()) {
    const Value result = op.getResult(0);
    for (const Value operand : op.getOperands()) {
      if (isa<nn::ReduceOp>(op))
        reduced[result] = operand;
      else if (const Value rows = reduced.lookup(operand);
               rows && isPointwise(&op) && countOf(operand) == countOf(result))
        reduced[result] = rows;
    }
  }
  DenseSet<Operation *> found;
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    const Value rows = reduced.lookup(op.getResult(0));
    if (rows && llvm::any_of(op.getUsers(), [&](Operation *user) {
          return isPointwise(user) &&
                 (found.contains(user) || countOf(user->getResult(0)) == countOf(rows));
        }))
      found.insert(&op);
  }
  return found;
}

/// Whether two statistics lead to one result within a kernel's reach, and so are of one norm.
bool areOfOneNorm(Operation *first, Operation *second) {
  auto follow = [](Operation *start) {
    llvm::SetVector<Operation *> reached;
    reached.insert(start);
    for (size_t next = 0; next < std::min(reached.size(), kMaxNormOps); ++next)
      for (Operation *user : reached[next]->getUsers())
        if (isPointwise(user) || isa<nn::ReduceOp>(user))
          reached.insert(user);
    return reached;
  };
  const llvm::SetVector<Operation *> others = follow(second);
  return llvm::any_of(follow(first), [&](Operation *op) { return others.contains(op); });
}

class Merger {
public:
  explicit Merger(Block &block)
      : block(block), attentionOps(findAttentionOps(block)), statistics(findRowStatistics(block)) {}

  void run() {
    for (const BlockArgument argument : block.getArguments())
      numbers[argument] = -1 - int64_t{argument.getArgNumber()};
    for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
      const int64_t number = numbers[op.getResult(0)] = findNumber(&op);
      const bool isStatistic = statistics.contains(&op);
      if (!isStatistic && !isStored(&op))
        continue;
      Operation *&earlier = shared[{number, isStatistic}];
      if (earlier && (!isStatistic || areOfOneNorm(earlier, &op)))
        merge(earlier, &op);
      else
        earlier = &op;
    }
    for (auto &[op, locations] : nodes)
      if (!locations.empty())
        op->setLoc(FusedLoc::get(op->getContext(), locations));
  }

private:
  /// An op of the model's float32 part differs from one whose result may be rounded to fp16.
  int64_t findNumber(Operation *op) {
    const bool computes = op->getNumOperands() > 0 && !nn::isView(op);
    Key key{op->getName().getAsOpaquePointer(), op->getAttrDictionary().getAsOpaquePointer(),
            op->getResult(0).getType().getAsOpaquePointer(), computes && nn::isInFp16(op->getLoc()),
            llvm::map_to_vector<3>(op->getOperands(), [&](Value v) { return numbers.at(v); })};
    return numbersByKey.try_emplace(std::move(key), std::ssize(numbersByKey)).first->second;
  }

  bool isStored(Operation *op) const {
    if (attentionOps.contains(op) || nn::isDecodedInLoads(op))
      return false;
    return nn::isHeavy(op) || isa<nn::ConcatOp>(op) ||
           (isa<nn::ElementwiseOp, nn::GatherOp>(op) && !isDoneInLoads(op->getResult(0)));
  }

  /// Whether each reader could compute the value as it loads it, with no work repeated.
  bool isDoneInLoads(Value value, int depth = 0) const {
    return depth < nn::kMaxViewDepth &&
           llvm::all_of(
               value.getUsers(),
               [&](Operation *user) {
                 const bool isScores = isa<nn::ContractOp>(user) && attentionOps.contains(user);
                 if (isScores || isa<nn::ReduceOp, nn::SoftmaxOp>(user))
                   return true;
                 if (!isPointwise(user) ||
                     (countOf(user->getResult(0)) - countOf(value)).range().high > 0)
                   return false;
                 return !nn::isView(user) || isDoneInLoads(user->getResult(0), depth + 1);
               });
  }

  /// What is erased leaves its nodes' names to its equal, for errors, profiles and --keep-fp32.
  void merge(Operation *earlier, Operation *later) {
    later->replaceAllUsesWith(earlier);
    llvm::MapVector<Operation *, Operation *> unused;
    for (unused[later] = earlier; !unused.empty();) {
      const auto [op, equal] = unused.back();
      unused.pop_back();
      if (!isa<nn::ConstantOp>(op))
        nodesOf(equal).append(std::exchange(nodesOf(op), {}));
      if (Operation *&known = shared[{numbers.at(op->getResult(0)), statistics.contains(op)}];
          known == op)
        known = nullptr;
      const SmallVector<Value> operands(op->getOperands());
      op->erase();
      for (auto [operand, twin] : llvm::zip_equal(operands, equal->getOperands()))
        if (operand.use_empty())
          unused.try_emplace(operand.getDefiningOp(), twin.getDefiningOp());
    }
  }

  SmallVector<Location> &nodesOf(Operation *op) {
    return nodes.try_emplace(op, SmallVector<Location>{op->getLoc()}).first->second;
  }

  /// An op's name, attributes and type, whether it is in fp16, and the numbers of its operands.
  using Key = std::tuple<const void *, const void *, const void *, bool, SmallVector<int64_t, 3>>;

  Block &block;
  const DenseSet<Operation *> attentionOps, statistics;
  std::map<Key, int64_t> numbersByKey;
  DenseMap<Value, int64_t> numbers;
  /// The op that others of its number are merged into, for statistics and for stored results.
  std::map<std::pair<int64_t, bool>, Operation *> shared;
  /// Empty for an op that is erased. Two entries are in use at once, so none may move.
  std::map<Operation *, SmallVector<Location>> nodes;
};

struct MergeEqualOpsPass : impl::MergeEqualOpsBase<MergeEqualOpsPass> {
  void runOnOperation() override {
    eraseUnusedOps(getOperation());
    shareEqualWeights(getOperation());
    Merger(getOperation().front()).run();
  }
};

} // namespace
} // namespace vkmlc
