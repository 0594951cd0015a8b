// Attention is found by how its ops read each other, so any spelling of it will do, and anything
// that differs in an axis, or whose scores have another reader, is left to ordinary kernels.

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Builder.h"
#include "passes/Fusion/FusionGroups.h"
#include "passes/Rewrite.h"

#include <set>

using namespace mlir;

namespace vkmlc {
namespace {

/// Each view can double an index. Masks have too many harmless ones for a bound on their number.
constexpr int64_t kMaxIndexAtoms = 64;

bool isHeadSize(const Expr &size) { return size.isConstant() && size != 0; }

bool dependsOn(const Index &index, const Expr &coordinate) {
  return llvm::any_of(index, [&](const Expr &position) { return position.dependsOn(coordinate); });
}

/// The contraction that sums the softmax's rows, each with its own keys in their order.
nn::ContractOp findMix(nn::SoftmaxOp softmax) {
  Value weights = softmax;
  while (weights.hasOneUse() && nn::isRearrangement(*weights.user_begin()))
    weights = weights.user_begin()->getResult(0);
  auto mix = weights.hasOneUse() ? dyn_cast<nn::ContractOp>(*weights.user_begin()) : nullptr;
  const nn::Viewed viewed = nn::traceViews(weights);
  if (!mix || softmax.getAxes().size() != 1 || viewed.source != softmax.getResult())
    return {};
  const nn::Reduction sum = *nn::reductionOf(mix);
  const int64_t keyAxis = softmax.getAxes()[0];
  if (sum.extents != Shape{softmax.getType().getShape()[keyAxis]})
    return {};

  Shape space = mix.getType().getShape();
  const Expr key = Expr::coordinate(std::ssize(space));
  space.push_back(sum.extents[0]);
  Index row =
      nn::composeOver(viewed.map, sum.operandMaps[weights.use_begin()->getOperandNumber()], space);
  if (std::exchange(row[keyAxis], 0) != key || dependsOn(row, key))
    return {};
  Shape valueSizes;
  for (auto [axis, size] : llvm::enumerate(mix.getType().getShape()))
    if (size != 1 && !dependsOn(row, Expr::coordinate(axis)))
      valueSizes.push_back(size);
  return valueSizes.size() <= 1 && isHeadSize(product(valueSizes)) ? mix : nullptr;
}

class AttentionFinder {
public:
  AttentionFinder(nn::SoftmaxOp softmax, nn::ContractOp mix)
      : softmax(softmax), mix(mix), shape(softmax.getType().getShape()),
        key(Expr::coordinate(softmax.getAxes()[0])) {}

  std::optional<FusionGroup> form(int maxBuffers) {
    if (!findScores())
      return std::nullopt;
    const size_t scoreOpCount = members.size();
    for (Operation *op : SmallVector<Operation *>(members.begin(), members.end()))
      if (!isa<nn::ContractOp>(op))
        copyMaskInto(op);
    if (makeFit(maxBuffers))
      return toGroup();
    // The copies are then ordinary ops, and the mask is stored after all.
    while (members.size() > scoreOpCount)
      members.pop_back();
    return makeFit(maxBuffers) ? std::optional(toGroup()) : std::nullopt;
  }

private:
  Index indexOf(OpOperand &use) {
    return nn::composeOver(nn::operandMap(use), indices[use.getOwner()], shape);
  }

  /// Walks back from the softmax through ops that nothing else reads, and that it reads at one
  /// index, to a contraction of queries with keys.
  bool findScores() {
    auto isLater = [](Operation *a, Operation *b) { return a != b && b->isBeforeInBlock(a); };
    std::set<Operation *, decltype(isLater)> candidates;
    SmallVector<Operation *> passed;
    auto pass = [&](Operation *op) {
      passed.push_back(op);
      for (const Value operand : op->getOperands())
        if (Operation *producer = operand.getDefiningOp();
            producer && product(nn::shapeOf(operand)) == product(shape))
          candidates.insert(producer);
    };
    indices[softmax] = coordinates(std::ssize(shape));
    pass(softmax);
    while (!candidates.empty() && passed.size() < FusionGroup::kMaxOps / 2) {
      Operation *op = candidates.extract(candidates.begin()).value();
      if (!llvm::all_of(op->getUsers(),
                        [&](Operation *user) { return llvm::is_contained(passed, user); }))
        continue;
      const auto reads =
          llvm::map_to_vector(op->getUses(), [&](OpOperand &use) { return indexOf(use); });
      if (!llvm::all_equal(reads) || countAtoms(reads[0]) > kMaxIndexAtoms)
        continue;
      indices[op] = reads[0];
      if (isa<nn::ElementwiseOp>(op) || nn::isRearrangement(op)) {
        pass(op);
      } else if (isa<nn::ContractOp>(op) && findQueries(op)) {
        members.insert(op);
        for (Operation *later : llvm::reverse(passed))
          if (llvm::any_of(later->getOperands(),
                           [&](Value v) { return members.contains(v.getDefiningOp()); }))
            members.insert(later);
        return true;
      }
    }
    return false;
  }

  bool findQueries(Operation *scores) {
    const nn::Reduction dot = *nn::reductionOf(scores);
    if (dot.extents.size() != 1 || !isHeadSize(dot.extents[0]) ||
        nn::elementTypeOf(scores->getResult(0)) != ElementType::F32)
      return false;
    Index point = indices[scores];
    point.emplace_back(0);
    for (const int side : {0, 1}) {
      if (!dependsOn(compose(dot.operandMaps[side], point), key)) {
        queries = &scores->getOpOperand(side);
        keyIndex = compose(dot.operandMaps[1 - side], point);
        return true;
      }
    }
    return false;
  }

  bool variesWithQueryAndKey(const Index &index) const {
    return dependsOn(index, key) &&
           llvm::any_of(coordinates(std::ssize(shape)), [&](const Expr &axis) {
             return dependsOn(index, axis) && !dependsOn(keyIndex, axis);
           });
  }

  void copyMaskInto(Operation *reader) {
    for (OpOperand &use : reader->getOpOperands()) {
      Operation *producer = use.get().getDefiningOp();
      const bool isTable = isa<nn::GatherOp>(reader) && use.getOperandNumber() == 0;
      if (isTable || members.contains(producer) || members.size() >= FusionGroup::kMaxOps ||
          !(nn::isView(producer) || isa_and_present<nn::ElementwiseOp>(producer)))
        continue;
      const Index index = indexOf(use);
      if (!variesWithQueryAndKey(index) || countAtoms(index) > kMaxIndexAtoms ||
          picksFromLargeTable(producer))
        continue;
      Operation *copy = OpBuilder(reader).clone(*producer);
      use.set(copy->getResult(0));
      indices[copy] = index;
      members.insert(copy);
      copyMaskInto(copy);
    }
  }

  FusionGroup toGroup() {
    SmallVector<Operation *> ops =
        llvm::filter_to_vector(members, [](auto *op) { return !nn::isView(op); });
    ops.push_back(mix);
    llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    return {{ops.begin(), ops.end()}, queries};
  }

  /// Each input of the model takes a binding, unless it is copied to the arena first.
  bool makeFit(int maxBuffers) {
    const FusionGroup group = toGroup();
    SmallVector<Value> inputs =
        llvm::filter_to_vector(group.findInputs(), llvm::IsaPred<BlockArgument>);
    if (group.ops.size() >= FusionGroup::kMaxOps ||
        group.countBindings(true) - std::ssize(inputs) > maxBuffers)
      return false;
    auto sizeOf = [](Value input) { return SampleSizes{}(product(nn::shapeOf(input))); };
    llvm::stable_sort(inputs, [&](Value a, Value b) { return sizeOf(a) < sizeOf(b); });
    for (Value input : inputs) {
      if (group.fitsBindings(maxBuffers))
        break;
      auto ops = OpBuilder::atBlockBegin(input.getParentBlock());
      const Value copy = nn::Builder(ops, input.getLoc()).apply(Function::Copy, input);
      input.replaceUsesWithIf(copy, [&](OpOperand &use) {
        return use.getOwner() != copy.getDefiningOp() && !isa<nn::ConcatOp>(use.getOwner());
      });
    }
    return group.fitsBindings(maxBuffers);
  }

  nn::SoftmaxOp softmax;
  nn::ContractOp mix;
  Shape shape;
  Expr key;

  OpOperand *queries = nullptr;
  Index keyIndex;
  /// The ops up to the softmax that the kernel does, views among them.
  llvm::SetVector<Operation *> members;
  /// Where each op is read, from the softmax's coordinates.
  DenseMap<Operation *, Index> indices;
};

} // namespace

std::vector<FusionGroup> formAttentionGroups(Block &block, int maxBuffers) {
  std::vector<FusionGroup> groups;
  DenseSet<Operation *> taken;
  for (auto softmax : llvm::to_vector(block.getOps<nn::SoftmaxOp>())) {
    const nn::ContractOp mix = findMix(softmax);
    std::optional<FusionGroup> group =
        mix ? AttentionFinder(softmax, mix).form(maxBuffers) : std::nullopt;
    if (!group || llvm::any_of(group->ops, [&](Operation *op) { return taken.contains(op); }))
      continue;
    taken.insert_range(group->ops);
    groups.push_back(std::move(*group));
  }
  return groups;
}

} // namespace vkmlc
