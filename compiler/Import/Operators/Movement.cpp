// Operators that move elements and compute nothing.

#include "compiler/Import/Flow/Branches.h"
#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Positions.h"

#include <numeric>

using namespace mlir;

namespace vkmlc {
namespace {

using nn::rankOf;
using nn::shapeOf;

bool isNegative(const Expr &size) { return size.range().high < 0; }

Results importReshape(Node &node) {
  const Shape &source = shapeOf(node.input(0));
  const bool isReadBack = isData(node, 1);
  Shape shape = isReadBack ? readBackReshape(node) : node.knownSizes("shape", 1);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (!mayBeEqual(size, 0) || node.flag("allowzero") || isReadBack)
      continue;
    if (size != 0) {
      // A size that turns out to be 0 copies the source's, which only agrees if that is 0 too.
      if (const Expr copied = axis < source.size() ? source[axis] : 1; copied != size)
        node.requireNonNegative(copied.range().low > 0 ? size - 1 : maximum(size - 1, copied * -1),
                                "its size " + size.plain() + " must not be 0");
      continue;
    }
    if (axis >= source.size())
      refuse("it copies axis {0}, which shape {1} lacks", axis, toString(source));
    size = source[axis];
  }
  if (Expr *inferred = llvm::find(shape, Expr(-1)); inferred != shape.end()) {
    *inferred = 1;
    if (!nn::hasValidSizes(shape) || product(shape) == 0)
      refuse("its -1 cannot be inferred from the other sizes");
    // Cancelling equal sizes first spares a division of polynomials.
    Shape dividend = source;
    Expr divisor = 1;
    for (const Expr &size : shape) {
      if (Expr *same = llvm::find(dividend, size); same != dividend.end())
        dividend.erase(same);
      else
        divisor *= size;
    }
    node.requireNonNegative(divisor - 1,
                            "its -1 cannot be inferred where " + divisor.plain() + " is 0");
    *inferred = floorDiv(product(dividend), divisor);
  }
  return node.reshape(node.input(0), shape);
}

Results importFlatten(Node &node) {
  const ArrayRef<Expr> shape = shapeOf(node.input(0));
  int64_t axis = node.integer("axis");
  if (axis != std::ssize(shape))
    axis = Node::resolveAxis(axis, std::ssize(shape));
  return node.reshape(node.input(0),
                      {product(shape.take_front(axis)), product(shape.drop_front(axis))});
}

Results importSqueeze(Node &node) {
  const Shape &source = shapeOf(node.input(0));
  const Extents axes = Node::resolveAxes(node.knownIntegers("axes", 1), std::ssize(source));
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(source)) {
    if (axes.empty() ? size != 1 && !(mayBeEqual(size, 1) && assumeIsSqueezed(node, size))
                     : !llvm::is_contained(axes, int64_t(axis)))
      shape.push_back(size);
    else if (!mayBeEqual(size, 1))
      refuse("axis {0} of shape {1} is not of length 1", axis, toString(source));
  }
  return node.reshape(node.input(0), shape);
}

Results importUnsqueeze(Node &node) {
  Shape shape = shapeOf(node.input(0));
  Extents axes = node.knownIntegers("axes", 1);
  axes = Node::resolveAxes(axes, std::ssize(shape) + std::ssize(axes));
  llvm::sort(axes);
  for (const int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return node.reshape(node.input(0), shape);
}

Results importTranspose(Node &node) {
  const int64_t rank = rankOf(node.input(0));
  const Extents reversed = llvm::to_vector<6>(llvm::reverse(llvm::seq(rank)));
  return node.transpose(
      node.input(0), node.has("perm") ? Node::resolveAxes(node.integers("perm"), rank) : reversed);
}

Results importExpand(Node &node) {
  const Shape wanted = sizeOperand(node, "shape", 1);
  const Shape shape = broadcastShapes(wanted, shapeOf(node.input(0)));
  const Value result = node.broadcast(node.input(0), shape);
  // The sizes asked for may broadcast too, under the same rules.
  node.broadcast(node.splat(ElementType::Bool, wanted, {}), shape);
  return result;
}

Results importTile(Node &node) {
  Shape shape = shapeOf(node.input(0));
  const Shape repeats = sizeOperand(node, "repeats", 1);
  if (node.opset() < 6)
    refuse("its form before opset 6 is not supported");
  if (repeats.size() != shape.size() || llvm::any_of(repeats, isNegative))
    refuse("it needs a repeat count of 0 or more for each axis");
  Index map = coordinates(std::ssize(shape));
  for (auto [position, size, count] : llvm::zip_equal(map, shape, repeats)) {
    node.requireNonNegative(count, "its repeat count " + count.plain() + " must not be negative");
    if (count != 1)
      position = mod(position, maximum(size, 1));
    size *= count;
  }
  return node.view(node.input(0), shape, map);
}

/// The axes that an optional list names, or else the first `count`.
Extents listedAxes(Node &node, size_t position, int64_t count) {
  const Extents axes = node.knownIntegers("axes", position);
  return Node::resolveAxes(axes.empty() ? otherAxes(count, {}) : axes, rankOf(node.input(0)));
}

/// A start or an end, counted from the front. It may still lie outside the axis.
Expr resolvePosition(Node &node, const Expr &position, const Expr &length) {
  if (position.isConstant() && std::abs(position.constantPart()) >= kMaxExtent)
    return position.constantPart() > 0 ? length : -1;
  if (position.range().low >= 0 || position.range().high > 0)
    return position + length * clamp(position * -1, 0, 1);
  // In x[-n:], an n of 0 would take everything. Ruling that out keeps the length equal to n.
  node.requireNonNegative(position * -1 - 1,
                          (position * -1).plain() + " counts from the end, and must not be 0");
  return position + length;
}

Results importSlice(Node &node) {
  if (llvm::any_of(llvm::seq<size_t>(1, 5), [&](size_t input) { return isData(node, input); }))
    return readBackSlice(node);
  const Shape starts = node.knownSizes("starts", 1), ends = node.knownSizes("ends", 2);
  const Extents axes = listedAxes(node, 3, std::ssize(starts));
  Extents steps = node.knownIntegers("steps", 4);
  if (steps.empty())
    steps.resize(starts.size(), 1);
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}) ||
      llvm::is_contained(steps, 0))
    refuse("it needs a start, an end and a step other than 0 for each axis");

  Shape shape = shapeOf(node.input(0));
  Index map = coordinates(std::ssize(shape));
  for (auto [axis, first, last, step] : llvm::zip_equal(axes, starts, ends, steps)) {
    const Expr length = shape[axis];
    const Expr from = resolvePosition(node, first, length),
               to = resolvePosition(node, last, length);
    // Clamping at the far end changes only slices that are empty anyway. Each difference stands
    // inside its minimum, where equal symbols cancel.
    const Expr start = step > 0 ? maximum(from, 0) : clamp(from, 0, length - 1);
    auto distanceTo = [&](const Expr &end) { return minimum(end - from, end); };
    const Expr span =
        step > 0 ? minimum(distanceTo(to), distanceTo(length)) : minimum(start - to, start + 1);
    shape[axis] = maximum(ceilDiv(span, std::abs(step)), 0);
    map[axis] = shape[axis] == 1 ? start : map[axis] * step + start;
  }
  return node.view(node.input(0), shape, map);
}

Results importSplit(Node &node) {
  const Value source = node.input(0);
  const int64_t axis = Node::resolveAxis(node.integer("axis", 0), rankOf(source));
  const Expr &length = shapeOf(source)[axis];
  const int64_t count = node.outputCount();
  if (node.integer("num_outputs", count) != count)
    refuse("its num_outputs is not the number of its outputs, {0}", count);
  Shape lengths = sizeOperand(node, "split", 1);
  // The last part may be shorter from opset 18. Before, equal parts make equal symbolic sizes.
  if (lengths.empty() && node.opset() < 18 && !length.isConstant()) {
    lengths.resize(count, floorDiv(length, count));
  } else if (lengths.empty()) {
    lengths.resize(count, ceilDiv(length, count));
    lengths.back() = length - lengths.front() * (count - 1);
  }
  const Expr total = std::accumulate(lengths.begin(), lengths.end(), Expr());
  if (llvm::any_of(lengths, isNegative) || std::ssize(lengths) != count ||
      !mayBeEqual(total, length))
    refuse("lengths {0} do not split {1} into {2} parts", toString(lengths), length.plain(), count);
  node.requireEqual(total, length);
  Results parts;
  Expr start = 0;
  for (const Expr &partLength : lengths) {
    parts.push_back(node.slice(source, axis, start, partLength));
    start += partLength;
  }
  return parts;
}

/// ONNX Runtime ignores the other sizes of an empty part, and a cache with no declared sizes starts
/// with all of them 0.
Results importConcat(Node &node) {
  SmallVector<Value> parts = node.allInputs();
  const int64_t axis = Node::resolveAxis(node.integer("axis", 1), rankOf(parts[0]));
  auto isShapeless = [&](Value part) {
    const Shape &shape = shapeOf(part);
    return shape.size() > 1 && llvm::all_of(shape, [](const Expr &size) {
             return size == 0 || (size.asAtom() && size.range().low == 0 &&
                                  StringRef(size.asAtom()->name).ends_with("]"));
           });
  };
  const Value *shaped = llvm::find_if_not(parts, isShapeless);
  for (Value &part : parts) {
    if (shaped == parts.end() || !isShapeless(part) || rankOf(part) != rankOf(*shaped))
      continue;
    Shape shape = shapeOf(*shaped);
    const Expr length = shape[axis] = shapeOf(part)[axis];
    for (auto [own, wanted] : llvm::zip_equal(shapeOf(part), shape))
      node.requireNonNegative(minimum(length, magnitude(own - wanted)) * -1,
                              own.plain() + " must equal " + wanted.plain() + " unless " +
                                  length.plain() + " is 0");
    part = length == 0
               ? node.splat(nn::elementTypeOf(part), shape, {})
               : node.view(part, shape, coordinates(std::ssize(shape)), node.scalar(part, 0));
  }
  return node.concat(parts, axis);
}

/// Brings a position outside an axis back into it.
Expr foldPosition(Node &node, StringRef mode, const Expr &position, const Expr &length) {
  node.requireNonNegative(length - 1, "it cannot pad an empty axis from its contents");
  if (mode == "edge" || length == 1)
    return clamp(position, 0, length - 1);
  if (mode == "wrap")
    return mod(position, length);
  const Expr period = maximum(length * 2 - 2, 1), phase = mod(position, period);
  return minimum(phase, period - phase);
}

Results importPad(Node &node) {
  Value source = node.input(0);
  const Extents axes = listedAxes(node, 3, rankOf(source));
  const Shape pads = sizeOperand(node, node.opset() < 2 ? "paddings" : "pads", 1, kAnySize);
  if (pads.size() != 2 * axes.size())
    refuse("it needs two pads for each of {0} axes", axes.size());
  if (llvm::any_of(pads, [](const Expr &pad) {
        return pad.isConstant() && std::abs(pad.constantPart()) > kMaxExtent;
      }))
    refuse("its pads are longer than any axis");
  const StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Shape shape = shapeOf(source);
  Index map = coordinates(std::ssize(shape));
  for (auto [axis, before, after] : llvm::zip(axes, pads, llvm::drop_begin(pads, axes.size()))) {
    // Negative pads crop first.
    const Expr cropped = maximum(before * -1, 0), kept = shape[axis] - cropped + minimum(after, 0);
    shape[axis] += before + after;
    if (mode != "constant" && shape[axis] != kept)
      map[axis] = cropped + foldPosition(node, mode, map[axis] - before - cropped, kept);
    else
      map[axis] = map[axis] - before;
  }
  if (mode != "constant")
    return node.view(source, shape, map);
  Value fill = node.optionalInput(2);
  if (!fill || nn::typeOf(fill).isEmpty())
    fill = node.scalar(source, node.has("value") ? node.real("value") : 0);
  return node.view(source, shape, map, node.reshape(fill, {}));
}

/// An odd difference leaves the extra element at the end, whether that is cropped or padded.
Results importCenterCropPad(Node &node) {
  const Value source = node.input(0);
  const Shape lengths = sizeOperand(node, "shape", 1);
  const Extents axes = listedAxes(node, 2, rankOf(source));
  if (lengths.size() != axes.size())
    refuse("it needs a length for each of {0} axes", axes.size());
  Shape shape = shapeOf(source);
  Index map = coordinates(std::ssize(shape));
  bool pads = false;
  for (auto [axis, length] : llvm::zip_equal(axes, lengths)) {
    const Expr excess = shape[axis] - length;
    map[axis] += floorDiv(maximum(excess, 0), 2) - floorDiv(maximum(excess * -1, 0), 2);
    pads |= !isNonNegative(excess);
    shape[axis] = length;
  }
  return node.view(source, shape, map, pads ? node.scalar(source, 0) : Value());
}

Results importReverseSequence(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const int64_t time = node.integer("time_axis"), batch = node.integer("batch_axis");
  if (x.rank() < 2 || std::min(time, batch) != 0 || std::max(time, batch) != 1)
    refuse("its time and its batch must be the first two axes");
  const Shape leading(ArrayRef(x.shape()).take_front(2));
  const Tensor given(node, node.requireShape("sequence_lens", node.input(1), {leading[batch]}));
  const Tensor lengths =
      given.requireWithin(0, leading[time], "a length").cast(ElementType::I32).unsqueeze(time);
  const Tensor steps = Tensor::iota(node, Expr::coordinate(time), leading);
  const Tensor moves = where(steps < lengths, lengths - 1 - steps * 2, 0);
  const Tensor rows = Tensor::iota(node, rowMajor(leading), leading) +
                      moves * moves.size(time == 0 ? leading[1] : 1);
  Shape merged(ArrayRef(x.shape()).drop_front());
  merged[0] = product(leading);
  return {x.reshape(merged).gather(rows)};
}

Results importTrilu(Node &node) {
  const Value x = node.input(0);
  if (rankOf(x) < 2)
    refuse("its input needs rows and columns");
  const Value diagonals = node.iota(Expr::coordinate(1) - Expr::coordinate(0),
                                    Shape(ArrayRef(shapeOf(x)).take_back(2)));
  const Value edge = node.optionalInput(1) ? node.reshape(node.input(1), {}) : node.sizes({0}, {});
  const Value isKept = node.flag("upper") ? node.apply(Function::LessEqual, edge, diagonals)
                                          : node.apply(Function::LessEqual, diagonals, edge);
  return node.elementwise(Function::Select, {isKept, x, node.scalar(x, 0)});
}

std::pair<const Shape &, int64_t> imageAndBlockSize(Node &node) {
  const int64_t block = node.integer("blocksize");
  if (rankOf(node.input(0)) != 4 || block < 1 || block > (1 << 15))
    refuse("it needs an input of rank 4 and a block size from 1 to 32768");
  return {shapeOf(node.input(0)), block};
}

Results importDepthToSpace(Node &node) {
  const auto [shape, block] = imageAndBlockSize(node);
  const Expr channels = floorDiv(shape[1], block * block);
  const bool channelsFirst = node.choice("mode", {"DCR", "CRD"}) == "CRD";
  Shape split = {shape[0], block, block, shape[2], shape[3]};
  split.insert(split.begin() + (channelsFirst ? 1 : 3), channels);
  const Extents order = channelsFirst ? Extents{0, 1, 4, 2, 5, 3} : Extents{0, 3, 4, 1, 5, 2};
  return node.reshape(node.transpose(node.reshape(node.input(0), split), order),
                      {shape[0], channels, shape[2] * block, shape[3] * block});
}

Results importSpaceToDepth(Node &node) {
  const auto [shape, block] = imageAndBlockSize(node);
  const Expr height = floorDiv(shape[2], block), width = floorDiv(shape[3], block);
  const Value split =
      node.reshape(node.input(0), {shape[0], shape[1], height, block, width, block});
  return node.reshape(node.transpose(split, {0, 3, 5, 1, 2, 4}),
                      {shape[0], shape[1] * block * block, height, width});
}

constexpr Importer kImporters[] = {
    {"CenterCropPad", importCenterCropPad},
    {"Concat", importConcat},
    {"DepthToSpace", importDepthToSpace},
    {"Expand", importExpand},
    {"Flatten", importFlatten},
    {"Pad", importPad, "Known axes. Negative pads crop before the others pad"},
    {"Reshape", importReshape},
    {"ReverseSequence", importReverseSequence},
    {"Slice", importSlice},
    {"SpaceToDepth", importSpaceToDepth},
    {"Split", importSplit},
    {"Squeeze", importSqueeze,
     "Known axes. With none, [a symbolic size is not "
     "1](operator-rules.md#ranks-that-depend-on-sizes)"},
    {"Tile", importTile, "From opset 6"},
    {"Transpose", importTranspose},
    {"Trilu", importTrilu},
    {"Unsqueeze", importUnsqueeze, "Known axes"},
};

} // namespace

ArrayRef<Importer> movementImporters() { return kImporters; }

} // namespace vkmlc
