// The parts are stored, and a second kernel adds them in order. With no atomics, every run gives
// the same bits.

#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_SPLITSUMS
#include "passes/Passes.h.inc"

namespace {

/// What one workgroup does well: so many results, over at least so many steps. A shorter part
/// saves less than its traffic and the second kernel cost.
struct Grain {
  int64_t resultCount, depth;
};

constexpr Grain kMatmul{1024, 256}, kMatvec{4, 4096}, kPlainSum{1, 8192};
constexpr int64_t kMatmulSide = 16;
/// Parts of the fastest axis keep whole vectors, and whole blocks of quantised weights.
constexpr int64_t kAlignment = 32;

bool dependsOn(const Index &map, int64_t axis) {
  return llvm::any_of(map, [&](const Expr &one) { return one.dependsOn(Expr::coordinate(axis)); });
}

Grain grainOf(const nn::Reduction &reduction, const Extents &result) {
  if (reduction.operandMaps.size() == 1)
    return kPlainSum;
  for (const Index &map : reduction.operandMaps) {
    int64_t reuse = 1;
    for (auto [axis, extent] : llvm::enumerate(result))
      reuse *= dependsOn(map, int64_t(axis)) ? 1 : extent;
    if (reuse < kMatmulSide)
      return kMatvec;
  }
  return kMatmul;
}

/// One of the summed axes, in so many equal parts.
struct Split {
  int64_t axis = 0, partCount = 1;
};

/// The fewest parts that give `wanted`, or else the most.
Split findSplit(const Extents &summed, int64_t wanted, int64_t most) {
  Split best;
  for (int64_t count = 2; count <= std::min(most, 2 * wanted) && best.partCount < wanted; ++count)
    for (auto [axis, extent] : llvm::enumerate(summed))
      if (extent % (axis + 1 == summed.size() ? count * std::gcd(extent, kAlignment) : count) == 0)
        best = {int64_t(axis), count};
  return best;
}

/// The same sum with a first axis more, along which lie its parts.
Value sumParts(nn::Builder &builder, Operation *op, const nn::Reduction &reduction, Split split) {
  const Shape &result = nn::shapeOf(op->getResult(0));
  const int64_t rank = std::ssize(result), summedAxis = rank + split.axis;
  Shape space = llvm::to_vector<4>(llvm::concat<const Expr>(result, reduction.extents));
  space[summedAxis] = floorDiv(space[summedAxis], split.partCount);
  auto labelOf = [](int64_t axis) { return static_cast<char>('b' + axis); };

  nn::ContractOp::Labels labels = {"a", "a", "a"};
  SmallVector<Value> operands;
  for (auto [side, operand, map] : llvm::enumerate(op->getOperands(), reduction.operandMaps)) {
    Shape shape = {split.partCount};
    Index point(space.size(), 0);
    for (const int64_t axis : llvm::seq(std::ssize(space))) {
      if (axis < rank && !dependsOn(map, axis) &&
          (side == 1 || dependsOn(reduction.operandMaps.back(), axis)))
        continue;
      point[axis] = Expr::coordinate(std::ssize(shape));
      shape.push_back(space[axis]);
      labels[side] += labelOf(axis);
    }
    point[summedAxis] += Expr::coordinate(0) * space[summedAxis];
    auto conv = dyn_cast<nn::ConvOp>(op);
    const bool isPadded =
        conv && side == 0 && llvm::any_of(conv.getPads(), [](const Expr &pad) { return pad != 0; });
    operands.push_back(builder.view(operand, shape, compose(map, point),
                                    isPadded ? builder.scalar(operand, 0) : Value()));
  }
  if (operands.size() == 1)
    return builder.reduce(reduction.combiner, operands[0],
                          llvm::to_vector(llvm::seq(rank + 1, std::ssize(space) + 1)));
  llvm::append_range(labels[2], llvm::map_range(llvm::seq(rank), labelOf));
  return builder.contract(labels, operands[0], operands[1]);
}

bool maySplit(Operation *op, const nn::Reduction &reduction) {
  constexpr int64_t kMaxAxes = 24;
  const Value result = op->getResult(0);
  auto conv = dyn_cast<nn::ConvOp>(op);
  // Attention's kernel shares out its own keys.
  auto isWeights = [](Value operand) {
    return bool(nn::rearrangedBase(operand).getDefiningOp<nn::SoftmaxOp>());
  };
  return llvm::is_contained({ElementType::F32, ElementType::I32}, nn::elementTypeOf(result)) &&
         nn::typeOf(result).isStatic() && !nn::typeOf(result).isEmpty() &&
         isStatic(reduction.extents) && (!conv || conv.getGroups() == 1) &&
         nn::rankOf(result) + std::ssize(reduction.extents) <= kMaxAxes &&
         llvm::none_of(op->getOperands(), isWeights);
}

struct SplitSumsPass : impl::SplitSumsBase<SplitSumsPass> {
  using SplitSumsBase::SplitSumsBase;

  Value rewrite(nn::Builder &builder, Operation *op) {
    const std::optional<nn::Reduction> reduction = nn::reductionOf(op);
    if (!reduction || !maySplit(op, *reduction))
      return {};
    const Shape &shape = nn::shapeOf(op->getResult(0));
    const Extents result = toExtents(shape), summed = toExtents(reduction->extents);
    const Grain grain = grainOf(*reduction, result);
    const int64_t enough = computeUnits * grain.resultCount;
    if (product(result) >= enough || product(summed) > kMaxExtent)
      return {};
    // Twice enough lets tiles be larger than the least.
    const Split split = findSplit(summed, llvm::divideCeilSigned(2 * enough, product(result)),
                                  product(summed) / grain.depth);
    if (split.partCount == 1)
      return {};

    const Value parts = sumParts(builder, op, *reduction, split);
    const Value total = builder.reduce(reduction->combiner, parts, {0});
    for (const NamedAttribute choice : op->getDiscardableAttrs())
      if (choice.getName() == nn::kOperandTypeAttr)
        parts.getDefiningOp()->setAttr(choice.getName(), choice.getValue());
      else if (choice.getName() != nn::kDirectAttr)
        total.getDefiningOp()->setAttr(choice.getName(), choice.getValue());
    if (const auto layout = op->getAttrOfType<nn::ExprsAttr>(nn::kLayoutAttr)) {
      const Expr offset = Expr::coordinate(0) * product(result) +
                          layout.getValue()[0].at(coordinates(std::ssize(shape), 1));
      parts.getDefiningOp()->setAttr(nn::kLayoutAttr, nn::ExprsAttr::get(&getContext(), {offset}));
    }
    return total;
  }

  void runOnOperation() override {
    // A model in tiles has no memory to spare for the parts.
    if (getOperation()->hasAttr(nn::kRepeatsAttr))
      return;
    rewriteInOrder(getOperation(),
                   [&](nn::Builder &builder, Operation *op) { return rewrite(builder, op); });
  }
};

} // namespace
} // namespace vkmlc
