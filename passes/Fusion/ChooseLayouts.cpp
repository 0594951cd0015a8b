#include "dialects/NN/Access.h"
#include "dialects/NN/Decoding.h"
#include "dialects/NN/HostTensor.h"
#include "dialects/Plan/Plan.h"
#include "passes/Fusion/WidenedWeights.h"
#include "passes/Passes.h"

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_CHOOSELAYOUTS
#include "passes/Passes.h.inc"

namespace {

// A layout is only an attribute: shapes keep ONNX's order, and no transpose is ever inserted, since
// a kernel can read and write any layout.

/// So many channels fill one CPU vector, or two vec4.
constexpr int64_t kVectorChannels = 8;

void setLayout(Operation *op, const Expr &offset) {
  op->setAttr(nn::kLayoutAttr, nn::ExprsAttr::get(op->getContext(), {offset}));
}

/// The operand's axis that is the result's `axis`, if there is one.
std::optional<int64_t> findAxis(const Index &map, int64_t axis) {
  const Expr *found = llvm::find(map, Expr::coordinate(axis));
  return found == map.end() ? std::nullopt : std::optional(found - map.begin());
}

/// The result axis that comes from a product's weights: the output channel.
std::optional<int64_t> weightAxisOf(Operation *op, const nn::Reduction &reduction, int side) {
  if (isa<nn::ConvOp>(op))
    return side == 1 ? std::optional<int64_t>(1) : std::nullopt;
  const Shape &shape = nn::shapeOf(op->getResult(0));
  for (const int64_t axis : llvm::reverse(llvm::seq<int64_t>(std::ssize(shape))))
    if (shape[axis] != 1 && findAxis(reduction.operandMaps[side], axis) &&
        !findAxis(reduction.operandMaps[1 - side], axis))
      return axis;
  return std::nullopt;
}

/// The layout [slower axes, with blocks of channels in their place][channel in the block].
Expr blockedLayout(Operation *holder, const Extents &order, int64_t blocked, int64_t blockSize,
                   bool wantsWholeWords) {
  const nn::TensorType type = nn::typeOf(holder->getResult(0));
  const Shape &shape = type.getShape();
  // Only a constant has room to pad its last block.
  const bool hasBlocks = isa<nn::ConstantOp>(holder) || mod(shape[blocked], blockSize) == 0;
  const Expr block = hasBlocks ? minimum(shape[blocked], blockSize) : shape[blocked];
  const Expr channel = Expr::coordinate(blocked);
  Index index = coordinates(std::ssize(shape));
  Shape blocks = shape;
  index[blocked] = floorDiv(channel, block);
  blocks[blocked] = ceilDiv(shape[blocked], block);

  const int64_t perWord = std::max<int64_t>(32 / info(type.getElementType()).bitCount, 1),
                last = order.back();
  const int64_t run = wantsWholeWords && perWord > 4 &&
                              type.getElementType() != ElementType::Bool && block != 1 &&
                              last != blocked && mod(shape[last], perWord) == 0
                          ? perWord
                          : 1;
  const Expr inRun = mod(index[last], run);
  index[last] = floorDiv(index[last], run);
  blocks[last] = floorDiv(blocks[last], run);
  const Expr inBlock = blocks[blocked] == 1 ? channel : mod(channel, block);
  return (linearize(select(index, order), select(blocks, order)) * block + inBlock) * run + inRun;
}

/// Scales and zero points that serve a few steps each are read by the same tiles as their codes.
void packScales(Value decoded, int64_t channelAxis, int64_t blockSize) {
  Operation *op = decoded.getDefiningOp();
  if (isa<nn::ElementwiseOp>(op))
    for (const Value input : op->getOperands())
      packScales(input, channelAxis, blockSize);
  const nn::Viewed viewed = nn::traceViews(decoded);
  nn::ConstantOp scales = nn::findStoredWeights(viewed.source);
  const std::optional<int64_t> axis = findAxis(viewed.map, channelAxis);
  if (nn::isPlainView(op) && scales && axis && viewed.map.size() == 2 &&
      !nn::isSplatConstant(scales->getResult(0)) && !scales->hasAttr(nn::kLayoutAttr))
    setLayout(scales, blockedLayout(scales, {*axis, 1 - *axis}, *axis, blockSize, false));
}

/// Lays constant weights out in the order in which a tile of output channels reads them:
/// [batch][block of channels][reduction][channel in the block].
void packWeights(Operation *op, const nn::Reduction &reduction, int side, int64_t blockSize,
                 bool wantsWholeWords) {
  const Value weights = op->getOperand(side);
  Operation *holder =
      findWidenedWeights(weights) ? weights.getDefiningOp() : nn::findStoredWeights(weights);
  const std::optional<int64_t> channelAxis = weightAxisOf(op, reduction, side);
  if (!holder || !channelAxis || holder->hasAttr(nn::kLayoutAttr))
    return;
  const Index &map = reduction.operandMaps[side];
  const int64_t blocked = *findAxis(map, *channelAxis);

  Extents order = otherAxes(nn::rankOf(weights), {});
  auto rankInOrder = [&](int64_t axis) {
    const int64_t position = map[axis].asAtom()->position;
    return std::tuple(position >= nn::rankOf(op->getResult(0)), axis == blocked, position);
  };
  llvm::sort(order, [&](int64_t a, int64_t b) { return rankInOrder(a) < rankInOrder(b); });
  setLayout(holder, blockedLayout(holder, order, blocked, blockSize, wantsWholeWords));
  if (isa<nn::ConstantOp>(holder) && blockSize > 1)
    packScales(weights, blocked, blockSize);
}

/// Neighbouring invocations take neighbouring sums.
void packRecurrentWeights(nn::RecurOp op) {
  const Value weights = op.getWeights();
  Operation *holder = weights.getDefiningOp<nn::ConcatOp>() ? weights.getDefiningOp()
                                                            : nn::findStoredWeights(weights);
  if (holder && !holder->hasAttr(nn::kLayoutAttr))
    setLayout(holder, linearize(select(coordinates(3), {0, 2, 1}),
                                select(nn::shapeOf(weights), {0, 2, 1})));
}

/// A region may lie anywhere in any image, so only a cut between channels narrows what is read.
bool mustLieByChannel(Operation *op) {
  const Value result = op->getResult(0);
  return !nn::isView(op) && result.hasOneUse() && isa<nn::AlignOp>(*result.user_begin()) &&
         nn::rankOf(result) == 4 &&
         plan::denseBytes(nn::typeOf(result)).range().high > plan::kMaxBindingBytes;
}

/// Whether the weights let their matmul quantise its other operand.
bool allowsInt8(Value weights) {
  auto scaled = weights.getDefiningOp<nn::ElementwiseOp>();
  return scaled && scaled->hasAttr(nn::kOperandTypeAttr);
}

/// Finds for each activation the axis along which its elements should be adjacent.
class InnerAxes {
public:
  /// Convolutions want channels innermost; other ops keep the order in which their input lies.
  std::optional<int64_t> choose(Operation *op) {
    const Value result = op->getResult(0);
    std::optional<int64_t> axis;
    if (isa<nn::ConvOp>(op))
      axis = nn::shapeOf(result)[1] == 1 ? std::nullopt : std::optional<int64_t>(1);
    else if (isa<nn::ContractOp>(op))
      axis =
          weightAxisOf(op, *nn::reductionOf(op), nn::findStoredWeights(op->getOperand(0)) ? 0 : 1);
    else if (!nn::isView(op) && llvm::any_of(result.getUses(), isWideConvInput))
      axis = 1;
    else
      for (OpOperand &operand : op->getOpOperands())
        if (!axis)
          axis = follow(operand);
    if (axis)
      axes[result] = *axis;
    return axis;
  }

private:
  static bool isWideConvInput(OpOperand &use) {
    return isa<nn::ConvOp, nn::AlignOp>(use.getOwner()) && use.getOperandNumber() == 0 &&
           nn::shapeOf(use.get())[1].range().low >= kVectorChannels;
  }

  /// The result axis that takes the smallest steps along the operand's inner axis.
  std::optional<int64_t> follow(OpOperand &operand) {
    Operation *op = operand.getOwner();
    const auto known = axes.find(operand.get());
    if (known == axes.end())
      return std::nullopt;
    if (isa<nn::ConcatOp>(op))
      return known->second;
    const std::optional<nn::Reduction> reduction = nn::reductionOf(op);
    const Index map = reduction ? reduction->operandMaps[0] : nn::operandMap(operand);
    const Expr &position = map[known->second];

    std::optional<std::pair<int64_t, int64_t>> best;
    for (auto [axis, size] : llvm::enumerate(nn::shapeOf(op->getResult(0)))) {
      auto movedBy = [&](int64_t distance) {
        return position.substitute([&](const Atom &leaf) -> std::optional<Expr> {
          if (leaf.kind != Atom::Kind::Coordinate)
            return std::nullopt;
          return std::cmp_equal(leaf.position, axis) ? distance : 0;
        });
      };
      const Expr step = movedBy(1) - movedBy(0);
      const std::pair candidate(std::abs(step.constantPart()), static_cast<int64_t>(axis));
      if (size != 1 && step.isConstant() && step != 0 && (!best || candidate < *best))
        best = candidate;
    }
    return best ? std::optional(best->second) : std::nullopt;
  }

  DenseMap<Value, int64_t> axes;
};

struct ChooseLayoutsPass : impl::ChooseLayoutsBase<ChooseLayoutsPass> {
  using ChooseLayoutsBase::ChooseLayoutsBase;

  /// Dot products and matrix units take an output channel's steps side by side.
  int64_t blockFor(Operation *op, const nn::Reduction &reduction, int side) {
    constexpr int64_t kLeastSide = 16;
    const std::optional<int64_t> channelAxis = weightAxisOf(op, reduction, side);
    if (!channelAxis || reduction.extents.empty())
      return weightBlock;
    const Shape &shape = nn::shapeOf(op->getResult(0));
    const auto marked = op->getAttrOfType<TypeAttr>(nn::kOperandTypeAttr);
    const bool isFp16 = marked && marked.getValue().isF16();
    const bool hasRows =
        product(shape).range().high / kLeastSide >= shape[*channelAxis].range().low;
    const bool takesDots =
        (hasFp16Dots && isFp16 && hasRows) ||
        (hasInt8Dots && ((marked && !isFp16) || allowsInt8(op->getOperand(side))));
    return takesDots && shape[*channelAxis].range().low >= kLeastSide &&
                   mod(reduction.extents.back(), isFp16 ? 8 : 16) == 0
               ? 1
               : weightBlock;
  }

  void runOnOperation() override {
    if (weightBlock < 1) {
      getOperation().emitError("weight-block must be positive");
      return signalPassFailure();
    }
    InnerAxes innerAxes;
    for (auto op : getOperation().getOps<nn::Primitive>()) {
      if (isa<nn::ConvOp, nn::ContractOp>(op))
        for (const int side : {0, 1}) {
          const nn::Reduction reduction = *nn::reductionOf(op);
          packWeights(op, reduction, side, blockFor(op, reduction, side), wantsWholeWords);
        }
      if (auto recur = dyn_cast<nn::RecurOp>(*op))
        packRecurrentWeights(recur);
      const Shape &shape = nn::shapeOf(op->getResult(0));
      if (mustLieByChannel(op)) {
        setLayout(op, linearize(select(coordinates(4), {1, 0, 2, 3}), select(shape, {1, 0, 2, 3})));
        continue;
      }
      const std::optional<int64_t> inner = innerAxes.choose(op);
      if (!inner || nn::isView(op) || *inner == std::ssize(shape) - 1)
        continue;
      Extents order = otherAxes(std::ssize(shape), *inner);
      order.push_back(*inner);
      setLayout(op, linearize(select(coordinates(std::ssize(shape)), order), select(shape, order)));
    }
  }
};

} // namespace
} // namespace vkmlc
