// Operators that spread each element over a window: ConvTranspose and Col2Im.

#include "compiler/Operators/Families.h"
#include "compiler/Operators/Windows.h"

using namespace mlir;

namespace vkmlc {
namespace {

using nn::shapeOf;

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

/// Turns [input channel, output channel, window] into a convolution's filter whose output channels
/// are [group, phases, channel], with each phase's taps reversed.
Value splitIntoPhases(Node &node, Value filter, ArrayRef<Spread> spreads, int64_t groups) {
  const int64_t rank = std::ssize(spreads);
  const Expr inputs = floorDiv(shapeOf(filter)[0], groups), outputs = shapeOf(filter)[1];
  Shape shape = {groups}, merged = {outputs * groups, inputs};
  Index map = {Expr::coordinate(0) * inputs + Expr::coordinate(rank + 2),
               Expr::coordinate(rank + 1)};
  bool isRagged = false;
  for (const Spread &spread : spreads) {
    const Expr phase = Expr::coordinate(std::ssize(shape));
    const Expr tap = Expr::coordinate(std::ssize(shape) + rank + 2);
    map.push_back(phase + (spread.tapsPerPhase() - 1 - tap) * spread.period);
    isRagged |= spread.phaseCount() * spread.tapsPerPhase() != spread.size;
    shape.push_back(spread.phaseCount());
    merged[0] *= spread.phaseCount();
    merged.push_back(spread.tapsPerPhase());
  }
  shape.push_back(outputs);
  shape.append(merged.begin() + 1, merged.end());
  return node.reshape(node.view(filter, shape, map, isRagged ? node.scalar(filter, 0) : Value()),
                      merged);
}

/// One convolution computes all phases, and a view interleaves them.
Results importConvTranspose(Node &node) {
  const Value x = node.input(0), filter = readFilter(node);
  const ArrayRef<Expr> input = shapeOf(x), weights = shapeOf(filter);
  const int64_t groups = node.integer("group");
  if (input.size() < 3 || weights.size() != input.size() || groups < 1 || groups > kMaxExtent ||
      !mayBeEqual(weights[0], input[1]) || mod(weights[0], groups) != 0 || weights[1] == 0)
    refuse("filter {0} in {1} groups does not fit input {2}", toString(weights), groups,
           toString(input));
  const std::vector<Spread> spreads = readSpreads(node, input.drop_front(2), weights.drop_front(2));

  const Expr channel = Expr::coordinate(1), perGroup = maximum(weights[1], 1);
  Shape shape = {input[0], weights[1] * groups}, split = {input[0], groups}, pads, trailingPads;
  Index map = {Expr::coordinate(0), groups == 1 ? 0 : floorDiv(channel, perGroup)}, elements;
  Extents dilations;
  for (const Spread &spread : spreads) {
    const Expr place = Expr::coordinate(std::ssize(shape));
    pads.push_back((spread.tapsPerPhase() - 1) * spread.spacing - spread.firstElement());
    trailingPads.push_back(spread.lastElement() + 1 - input[shape.size()]);
    dilations.push_back(spread.spacing);
    shape.push_back(spread.length);
    split.push_back(spread.phaseCount());
    map.push_back(spread.phaseAt(place) + spread.gapAt(place));
    elements.push_back(spread.elementAt(place) - spread.firstElement());
  }
  pads.append(trailingPads);
  const Value phases = node.conv(x, splitIntoPhases(node, filter, spreads, groups),
                                 Extents(spreads.size(), 1), dilations, pads, groups);
  if (llvm::all_of(spreads,
                   [](const Spread &spread) { return spread.common * spread.period == 1; }))
    return addChannelBias(node, phases, 2);
  split.push_back(weights[1]);
  split.append(shapeOf(phases).begin() + 2, shapeOf(phases).end());
  map.push_back(groups == 1 ? channel : mod(channel, perGroup));
  map.append(elements);
  const Value fill =
      llvm::any_of(spreads, std::mem_fn(&Spread::hasGaps)) ? node.scalar(x, 0) : Value();
  return addChannelBias(node, node.view(node.reshape(phases, split), shape, map, fill), 2);
}

/// Each pixel sums the taps of its phase.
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

  Shape shape = {shapeOf(x)[0], floorDiv(shapeOf(x)[1], product(block))}, split = shape;
  shape.append(image);
  split.append(toShape(block));
  Index map = coordinates(2), elements;
  Extents tapAxes;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Spread spread(block[axis], strides[axis], dilations[axis], pads[axis], image[axis]);
    const Expr slack =
        image[axis] + pads[axis] + pads[axis + rank] - (block[axis] - 1) * dilations[axis] - 1;
    node.requireNonNegative(slack, "its block must fit the padded image");
    split.push_back(floorDiv(slack, strides[axis]) + 1);
    tapAxes.push_back(std::ssize(shape));
    shape.push_back(spread.tapsPerPhase());
    const Expr place = Expr::coordinate(std::ssize(map)), tap = Expr::coordinate(tapAxes.back());
    map.push_back(spread.phaseAt(place) + tap * spread.period + spread.gapAt(place));
    elements.push_back(spread.elementAt(place) - tap * spread.spacing);
  }
  map.append(elements);
  const Value columns = node.requireShape(
      "input", x, {split[0], split[1] * product(block), product(ArrayRef(split).take_back(rank))});
  return node.reduce(Function::Add,
                     node.view(node.reshape(columns, split), shape, map, node.scalar(x, 0)),
                     tapAxes);
}

constexpr Importer kImporters[] = {
    {"Col2Im", importCol2Im,
     "Known image shape and block shape. Strides and dilations of at most 32768"},
    {"ConvTranspose", importConvTranspose, "Strides and dilations of at most 32768"}};

} // namespace

ArrayRef<Importer> transposedWindowImporters() { return kImporters; }

} // namespace vkmlc
