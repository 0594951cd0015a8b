// Operators that spread each element over a window: ConvTranspose and Col2Im.

#include "compiler/Import/Operators/ConvAndPool.h"
#include "compiler/Import/Operators/Families.h"
#include "dialects/NN/Evaluate.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

/// Each axis whose phases differ in length doubles the number of convolutions.
constexpr int64_t kMaxRaggedAxes = 3;

/// Along one axis, tap k of element i lands at `i * stride + k * dilation - padBefore`. So only
/// every `period`th tap reaches any one place. Those taps are a phase, and each phase is a plain
/// convolution of the elements, with no zeros put between them.
struct Spread {
  Expr size, padBefore, length;
  /// What the stride and the dilation have in common, and each of them without it.
  int64_t common, period, spacing;

  Spread(Expr size, int64_t stride, int64_t dilation, Expr padBefore, Expr length)
      : size(std::move(size)), padBefore(std::move(padBefore)), length(std::move(length)),
        common(std::gcd(stride, dilation)), period(stride / common), spacing(dilation / common) {
    if (std::max(stride, dilation) > (1 << 15))
      refuse("its strides and dilations must be at most 32768");
  }

  Expr phaseCount() const { return minimum(size, period); }
  Expr tapsPerPhase() const { return ceilDiv(size, period); }
  /// The phases that have so many taps come first. The others have one fewer.
  Expr fullPhaseCount() const { return size - (tapsPerPhase() - 1) * period; }
  /// Whether there are places that no tap reaches.
  bool hasGaps() const { return common > 1 || phaseCount() != period; }
  Expr reduced(const Expr &place) const { return floorDiv(place + padBefore, common); }

  /// The first tap that reaches `place`, unless `gapAt` moves it beyond the window.
  Expr phaseAt(const Expr &place) const {
    int64_t inverse = 1;
    while ((inverse * spacing - 1) % period != 0)
      ++inverse;
    return mod(mod(reduced(place), period) * inverse, period);
  }
  Expr gapAt(const Expr &place) const { return minimum(mod(place + padBefore, common), 1) * size; }
  /// The element that the first tap brings. That of each later one is `spacing` before.
  Expr elementAt(const Expr &place) const {
    return floorDiv(reduced(place), period) - floorDiv(phaseAt(place) * spacing, period);
  }
  Expr firstElement() const {
    return floorDiv(reduced(0), period) - (period - 1) * spacing / period;
  }
  Expr lastElement() const { return floorDiv(reduced(length - 1), period); }
  /// The padding with which a convolution of `taps` gives all those elements.
  Expr leadingPad(const Expr &taps) const { return (taps - 1) * spacing - firstElement(); }
  Expr trailingPad(const Expr &elementCount) const { return lastElement() + 1 - elementCount; }
};

std::vector<Spread> readSpreads(Node &node, ArrayRef<Expr> input, ArrayRef<Expr> window) {
  const size_t rank = window.size();
  const Extents strides = listOrDefault(node, "strides", rank, 1);
  const Extents dilations = listOrDefault(node, "dilations", rank, 1);
  const Extents pads = listOrDefault(node, "pads", 2 * rank, 0);
  const Extents extra = listOrDefault(node, "output_padding", rank, 0);
  // Some exporters put the batch and the channels first.
  const size_t statedRank = node.integers("output_shape").size() == rank + 2 ? rank + 2 : rank;
  const Extents stated = listOrDefault(node, "output_shape", statedRank, 0);
  const bool isStated = !node.integers("output_shape").empty();
  const StringRef autoPad =
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});

  std::vector<Spread> spreads;
  for (size_t axis = 0; axis < rank; ++axis) {
    Expr before = 0, length = (input[axis] - 1) * strides[axis] +
                              (window[axis] - 1) * dilations[axis] + 1 + extra[axis];
    if (isStated || autoPad.starts_with("SAME")) {
      const Expr wanted = isStated ? stated[statedRank - rank + axis] : input[axis] * strides[axis];
      const Expr total = maximum(length - wanted, 0);
      before = autoPad == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
      length = wanted;
    } else if (autoPad == "NOTSET") {
      before = pads[axis];
      length = length - pads[axis] - pads[axis + rank];
    }
    for (const Expr &size : {input[axis], window[axis], length})
      node.requireNonNegative(size - 1, "its input, its window and its result must not be empty");
    spreads.emplace_back(window[axis], strides[axis], dilations[axis], before, length);
  }
  return spreads;
}

/// From [batch, channel, window, elements] to the image, where each pixel sums its phase's taps.
Value sumOverlaps(Node &node, Value columns, ArrayRef<Spread> spreads) {
  Shape shape(ArrayRef(shapeOf(columns)).take_front(2));
  for (const Spread &spread : spreads)
    shape.push_back(spread.length);
  Index map = coordinates(2), elements;
  Extents tapAxes;
  for (const Spread &spread : spreads) {
    tapAxes.push_back(std::ssize(shape));
    shape.push_back(spread.tapsPerPhase());
    const Expr place = Expr::coordinate(std::ssize(map)), tap = Expr::coordinate(tapAxes.back());
    map.push_back(spread.phaseAt(place) + tap * spread.period + spread.gapAt(place));
    elements.push_back(spread.elementAt(place) - tap * spread.spacing);
  }
  map.append(elements);
  return node.reduce(Function::Add, node.view(columns, shape, map, node.scalar(columns, 0)),
                     tapAxes);
}

/// Stores the product of each element with each tap, and so multiplies no padding.
Value spreadByColumns(Node &node, Value x, Value filter, ArrayRef<Spread> spreads, int64_t groups) {
  const ArrayRef<Expr> input = shapeOf(x), weights = shapeOf(filter);
  const Expr depth = floorDiv(weights[0], groups);
  const Value products =
      node.contract({"ngcp", "gcm", "ngmp"},
                    node.reshape(x, {input[0], groups, depth, product(input.drop_front(2))}),
                    node.reshape(filter, {groups, depth, product(weights.drop_front())}));
  Shape split = {input[0], weights[1] * groups};
  llvm::append_range(split, weights.drop_front(2));
  llvm::append_range(split, input.drop_front(2));
  return sumOverlaps(node, node.reshape(products, split), spreads);
}

/// Neighbouring phases of one axis that have the same number of taps.
struct PhaseRun {
  Expr first, count, taps;
};

/// The output channels are [group, phases, channel], for the phases of one run on each axis.
Value convolvePhases(Node &node, Value x, Value filter, ArrayRef<Spread> spreads,
                     ArrayRef<PhaseRun> runs, int64_t groups) {
  const int64_t rank = std::ssize(spreads);
  const Expr inputs = floorDiv(shapeOf(filter)[0], groups), outputs = shapeOf(filter)[1];
  Shape shape = {groups}, merged = {outputs * groups, inputs}, pads, trailingPads;
  Index map = {Expr::coordinate(0) * inputs + Expr::coordinate(rank + 2),
               Expr::coordinate(rank + 1)};
  Extents dilations;
  for (auto [axis, spread, run] : llvm::enumerate(spreads, runs)) {
    const Expr phase = run.first + Expr::coordinate(std::ssize(shape));
    const Expr tap = Expr::coordinate(std::ssize(shape) + rank + 2);
    map.push_back(phase + (run.taps - 1 - tap) * spread.period);
    shape.push_back(run.count);
    merged[0] *= run.count;
    merged.push_back(run.taps);
    pads.push_back(spread.leadingPad(run.taps));
    trailingPads.push_back(spread.trailingPad(shapeOf(x)[axis + 2]));
    dilations.push_back(spread.spacing);
  }
  shape.push_back(outputs);
  shape.append(merged.begin() + 1, merged.end());
  pads.append(trailingPads);
  const Value phases = node.conv(x, node.reshape(node.view(filter, shape, map), merged),
                                 Extents(rank, 1), dilations, pads, groups);
  if (auto conv = phases.getDefiningOp<nn::ConvOp>())
    conv->setAttr(nn::kDirectAttr, UnitAttr::get(conv.getContext()));
  return phases;
}

/// Joins the convolutions for each choice of runs on the axes that follow those of `chosen`.
/// Filling up the short phases with zeros would need only one, but spread an infinity further.
void convolveAllPhases(Node &node, Value x, Value filter, ArrayRef<Spread> spreads, int64_t groups,
                       SmallVector<PhaseRun> chosen, SmallVectorImpl<Value> &parts) {
  if (chosen.size() == spreads.size()) {
    parts.push_back(convolvePhases(node, x, filter, spreads, chosen, groups));
    return;
  }
  const Spread &spread = spreads[chosen.size()];
  const Expr full = spread.fullPhaseCount();
  chosen.push_back({0, full, spread.tapsPerPhase()});
  convolveAllPhases(node, x, filter, spreads, groups, chosen, parts);
  chosen.back() = {full, spread.phaseCount() - full, spread.tapsPerPhase() - 1};
  if (chosen.back().count != 0)
    convolveAllPhases(node, x, filter, spreads, groups, chosen, parts);
}

/// Convolutions compute the phases as channels, and a view interleaves them.
Value spreadByPhases(Node &node, Value x, Value filter, ArrayRef<Spread> spreads, int64_t groups) {
  SmallVector<Value> parts;
  convolveAllPhases(node, x, filter, spreads, groups, {}, parts);
  const Value phases = node.concat(parts, 1);
  if (llvm::all_of(spreads,
                   [](const Spread &spread) { return spread.common * spread.period == 1; }))
    return phases;

  const Expr channel = Expr::coordinate(1), perGroup = shapeOf(filter)[1];
  Shape shape = {shapeOf(x)[0], perGroup * groups};
  Index map = {Expr::coordinate(0), 0};
  // In phases: those of earlier parts, those of the pixel's part, and the pixel's among these.
  Expr before = 0, count = 1, own = 0;
  for (const Spread &spread : spreads) {
    const Expr place = Expr::coordinate(std::ssize(shape));
    const Expr all = spread.phaseCount(), full = spread.fullPhaseCount();
    const Expr phase = minimum(spread.phaseAt(place), all - 1);
    const Expr isShort = clamp(phase + 1 - full, 0, 1), run = full + isShort * (all - full * 2);
    before = before * all + count * isShort * full;
    own = own * run + phase - isShort * full;
    count *= run;
    const Expr isGap = minimum(spread.phaseAt(place) - phase + spread.gapAt(place), 1);
    map.push_back(spread.elementAt(place) - spread.firstElement() +
                  isGap * shapeOf(phases)[shape.size()]);
    shape.push_back(spread.length);
  }
  map[1] = (before * groups + own) * perGroup + channel;
  if (groups > 1)
    map[1] += floorDiv(channel, maximum(perGroup, 1)) * (count - 1) * perGroup;
  const Value fill =
      llvm::any_of(spreads, std::mem_fn(&Spread::hasGaps)) ? node.scalar(x, 0) : Value();
  return node.view(phases, shape, map, fill);
}

/// Null unless a few steps make `value` of constants, as dequantisation and weight norms do.
std::optional<nn::HostTensor> evaluateWeights(Value value, int64_t maxElements, int &stepsLeft) {
  if (std::optional<nn::HostTensor> constant = nn::HostTensor::of(value))
    return constant;
  Operation *op = value.getDefiningOp();
  if (!op || !(nn::isView(op) || isa<nn::ElementwiseOp, nn::ReduceOp, nn::ConcatOp>(op)) ||
      --stepsLeft < 0 || !nn::symbolsIn(op).empty() ||
      nn::typeOf(value).getElementCount() > maxElements)
    return std::nullopt;
  SmallVector<nn::HostTensor> operands;
  for (const Value operand : op->getOperands()) {
    const std::optional<nn::HostTensor> known = evaluateWeights(operand, maxElements, stepsLeft);
    if (!known)
      return std::nullopt;
    operands.push_back(*known);
  }
  return nn::evaluate(op, operands);
}

bool isKnownToBeFinite(Value filter) {
  if (!nn::typeOf(filter).isStatic())
    return false;
  int stepsLeft = 32;
  const std::optional<nn::HostTensor> weights =
      evaluateWeights(filter, nn::typeOf(filter).getElementCount(), stepsLeft);
  return weights &&
         llvm::all_of(llvm::seq(weights->isSplat() ? 1 : weights->getElementCount()),
                      [&](int64_t offset) { return std::isfinite(weights->get(offset).real); });
}

Results importConvTranspose(Node &node) {
  const Value x = node.input(0), filter = readFilter(node);
  const ArrayRef<Expr> input = shapeOf(x), weights = shapeOf(filter);
  const int64_t groups = node.integer("group");
  if (input.size() < 3 || weights.size() != input.size() || groups < 1 || groups > kMaxExtent ||
      !mayBeEqual(weights[0], input[1]) || mod(weights[0], groups) != 0 || weights[1] == 0)
    refuse("filter {0} in {1} groups does not fit input {2}", toString(weights), groups,
           toString(input));
  node.requireEqual(weights[0], input[1]);
  const std::vector<Spread> spreads = readSpreads(node, input.drop_front(2), weights.drop_front(2));

  bool hasPadding = false;
  int64_t raggedAxes = 0;
  for (auto [spread, elementCount] : llvm::zip_equal(spreads, input.drop_front(2))) {
    const Expr pad =
        maximum(spread.leadingPad(spread.tapsPerPhase()), spread.trailingPad(elementCount));
    hasPadding |= pad.range().high > 0;
    raggedAxes += spread.fullPhaseCount() != spread.phaseCount();
  }
  // An infinite weight times padding would be NaN where its tap does not reach.
  const bool takesPhases = isStatic(weights.drop_front(2)) && raggedAxes <= kMaxRaggedAxes &&
                           (!hasPadding || isKnownToBeFinite(filter));
  return addChannelBias(
      node, (takesPhases ? spreadByPhases : spreadByColumns)(node, x, filter, spreads, groups), 2);
}

Results importCol2Im(Node &node) {
  const Value x = node.input(0);
  const Shape image = node.knownSizes("image_shape", 1);
  const Extents block = node.knownIntegers("block_shape", 2);
  const size_t rank = block.size();
  if (nn::rankOf(x) != 3 || rank == 0 || image.size() != rank || *llvm::min_element(block) < 1 ||
      !nn::hasValidSizes(toShape(block)) || !nn::hasValidSizes(image))
    refuse("it needs an input of rank 3, and an image and a block of one rank");
  const Extents strides = listOrDefault(node, "strides", rank, 1);
  const Extents dilations = listOrDefault(node, "dilations", rank, 1);
  const Extents pads = listOrDefault(node, "pads", 2 * rank, 0);

  Shape split = {shapeOf(x)[0], floorDiv(shapeOf(x)[1], product(block))};
  split.append(toShape(block));
  std::vector<Spread> spreads;
  for (size_t axis = 0; axis < rank; ++axis) {
    spreads.emplace_back(block[axis], strides[axis], dilations[axis], pads[axis], image[axis]);
    const Expr slack =
        image[axis] + pads[axis] + pads[axis + rank] - (block[axis] - 1) * dilations[axis] - 1;
    node.requireNonNegative(slack, "its block must fit the padded image");
    split.push_back(floorDiv(slack, strides[axis]) + 1);
  }
  const Value columns = node.requireShape(
      "input", x, {split[0], split[1] * product(block), product(ArrayRef(split).take_back(rank))});
  return sumOverlaps(node, node.reshape(columns, split), spreads);
}

constexpr Importer kImporters[] = {
    {"Col2Im", importCol2Im,
     "Known image shape and block shape. Strides and dilations of at most 32768"},
    {"ConvTranspose", importConvTranspose, "Strides and dilations of at most 32768"}};

} // namespace

ArrayRef<Importer> convTransposeImporters() { return kImporters; }

} // namespace vkmlc
