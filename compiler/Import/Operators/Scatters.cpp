// Operators that write updates into a copy of a tensor. Each element looks for its own updates.

#include "compiler/Import/Flow/Readbacks.h"
#include "compiler/Import/Operators/Caches.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"
#include "compiler/Import/Operators/Sorting.h"
#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

Function combinerOf(Node &node) {
  const StringRef name = node.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "none")
    return Copy;
  if (nn::elementTypeOf(node.input(0)) == ElementType::Bool)
    return name == "add" || name == "max" ? Or : And;
  return *functionNamed(name);
}

/// Assignment to a slice, as a view and a select. `targets` says for each axis of `base` where the
/// update at d0, d1, ... goes. Null unless each takes even steps along its own axis of the updates.
Value assignSlice(Node &node, Function combiner, Value base, Value updates, const Index &targets) {
  const Shape &shape = shapeOf(base), &counts = shapeOf(updates);
  const Index origin(counts.size(), 0);
  Index moving = coordinates(std::ssize(counts)), map = origin;
  for (auto [position, count] : llvm::zip_equal(moving, counts))
    if (count == 1)
      position = 0;
  Index unclaimed = moving;
  // It is zero just where an update lands.
  Expr miss;
  for (auto [axis, target] : llvm::enumerate(targets)) {
    const Expr start = target.at(origin), travel = target.at(moving) - start;
    const Expr offset = Expr::coordinate(axis) - start;
    if (!isNonNegative(boundsOver(target, counts).low))
      return {};
    if (travel == 0) {
      miss += minimum(magnitude(offset), 1);
      continue;
    }
    const int64_t step = travel.getTerms()[0].coefficient;
    Expr *along = llvm::find_if(unclaimed, [&](const Expr &own) { return own * step == travel; });
    if (along == unclaimed.end())
      return {};
    *along = 0;
    const int64_t from = along - unclaimed.begin();
    const Expr distance = offset * (step < 0 ? -1 : 1);
    map[from] = floorDiv(distance, std::abs(step));
    if (travel != target.at(moving) || step != 1 || counts[from] != shape[axis])
      miss += clamp(mod(distance, std::abs(step)), 0, 1) + clamp(map[from] * -1, 0, 1) +
              clamp(map[from] + 1 - counts[from], 0, 1);
  }
  if (unclaimed != origin)
    return {};
  Shape maskShape = shape;
  for (auto [axis, target, length] : llvm::enumerate(targets, maskShape)) {
    node.requireWithin(boundsOver(target, counts).high, length, product(counts));
    if (!miss.dependsOn(Expr::coordinate(axis)))
      length = 1;
  }
  Value placed = node.view(updates, shape, map, node.scalar(updates, 0));
  if (combiner != Copy)
    placed = node.apply(combiner, base, placed);
  const Value lands = node.apply(Equal, node.iota(miss, maskShape, ElementType::I32), 0);
  return node.elementwise(Select, {lands, placed, base});
}

/// Each element takes the last update that is aimed at it, which needs no sort.
Value overwriteAlong(Node &node, Value base, Value updates, Value targets, int64_t axis) {
  // Nothing can be picked from an empty list.
  const Expr count = maximum(shapeOf(targets)[axis], 1);
  auto pick = [&](Value list, double padding, Value positions) {
    Shape shape = shapeOf(list);
    if (std::exchange(shape[axis], count) != count)
      list = node.view(list, shape, coordinates(rankOf(list)), node.scalar(list, padding));
    return Tensor(node, takeAlong(node, list, positions, axis));
  };
  Shape line(rankOf(base), 1);
  line[axis] = shapeOf(base)[axis];
  const Tensor found(node, node.invert(targets, axis, line[axis]));
  const Tensor writers = found.clamp(0, found.size(count - 1));
  const Tensor places = Tensor::iota(node, Expr::coordinate(axis), line);
  return where(isEqual(pick(targets, -1, writers), places), pick(updates, 0, writers),
               Tensor(node, base));
}

/// A stable sort keeps the updates of one element in the order in which ONNX applies them.
Value scatterAlong(Node &node, Function combiner, Value base, Value updates, Value targets,
                   int64_t axis) {
  constexpr int64_t kFewUpdates = 4;
  if (shapeOf(targets)[axis] == 1)
    return node.scatter(combiner, base, updates, targets, axis);
  if (combiner == Copy && shapeOf(targets)[axis].range().high > kFewUpdates)
    return overwriteAlong(node, base, updates, targets, axis);
  const Value order = sortedOrder(node, targets, axis, shapeOf(targets)[axis]);
  updates = takeAlong(node, updates, order, axis);
  return node.scatter(combiner, base, updates, takeAlong(node, targets, order, axis), axis);
}

Results importScatterElements(Node &node) {
  const Value base = node.input(0), indices = node.input(1);
  const int64_t rank = rankOf(base), axis = Node::resolveAxis(node.integer("axis"), rank);
  const Function combiner = combinerOf(node);
  if (rankOf(indices) != rank)
    refuse("its data and its indices must have one rank");
  const Shape &shape = shapeOf(base), &counts = shapeOf(indices);
  const Value updates = node.requireShape("updates", node.input(2), counts);
  if (product(counts) == 0)
    return base;
  checkKnownIndices(node, indices, shape[axis]);
  for (const int64_t other : otherAxes(rank, axis))
    node.requireWithin(counts[other] - 1, shape[other], product(counts));
  if (const std::optional<Expr> formula = nn::knownFormula(indices)) {
    Index targets = coordinates(rank);
    targets[axis] = *formula;
    if (const Value assigned = assignSlice(node, combiner, base, updates, targets))
      return assigned;
  }
  // The indices may stop short on the other axes. Where they only repeat, one sort will do.
  const nn::Viewed viewed = nn::traceViews(indices);
  Shape padded = shape;
  padded[axis] = counts[axis];
  Shape distinct = counts, lines = padded;
  for (const int64_t other : otherAxes(rank, axis)) {
    auto moves = [&](const Expr &position) { return position.dependsOn(Expr::coordinate(other)); };
    if (counts[other] == shape[other] && llvm::none_of(viewed.map, moves))
      distinct[other] = lines[other] = 1;
  }
  const Value targets = resolveIndices(
      node, distinct == counts ? indices : node.view(viewed.source, distinct, viewed.map),
      shape[axis]);
  return scatterAlong(node, combiner, base,
                      node.view(updates, padded, coordinates(rank), node.scalar(updates, 0)),
                      node.view(targets, lines, coordinates(rank), node.scalar(targets, -1)), axis);
}

/// One place of each tuple. Exporters join the places with a concat, whose parts stay formulas.
Value columnOf(Node &node, Value indices, int64_t place) {
  const int64_t lastAxis = rankOf(indices) - 1;
  auto concat = indices.getDefiningOp<nn::ConcatOp>();
  if (concat && std::cmp_equal(concat.getAxis(), lastAxis) &&
      llvm::all_of(concat.getParts(), [](Value part) { return shapeOf(part).back() == 1; }))
    return concat.getParts()[place];
  return node.folding().slice(indices, lastAxis, place, 1);
}

Results importScatterND(Node &node) {
  const Value base = node.input(0), indices = node.input(1);
  const Function combiner = combinerOf(node);
  if (rankOf(indices) == 0)
    refuse("its indices need an axis");
  const ArrayRef<Expr> shape = shapeOf(base), picked = ArrayRef(shapeOf(indices)).drop_back();
  const int64_t tupleLength = Node::fixedSize(shapeOf(indices).back());
  if (tupleLength > rankOf(base))
    refuse("tuples of {0} indices do not fit shape {1}", tupleLength, toString(shape));
  const ArrayRef<Expr> leading = shape.take_front(tupleLength),
                       rest = shape.drop_front(tupleLength);
  const Value updates = node.requireShape(
      "updates", node.input(2), llvm::to_vector<4>(llvm::concat<const Expr>(picked, rest)));
  if (nn::typeOf(updates).isEmpty())
    return base;

  SmallVector<Value> columns;
  Index formulas, tuple = coordinates(std::ssize(picked));
  tuple.emplace_back(0);
  for (auto [place, length] : llvm::enumerate(leading)) {
    columns.push_back(columnOf(node, indices, int64_t(place)));
    checkKnownIndices(node, columns.back(), length);
    if (const std::optional<Expr> formula = nn::knownFormula(columns.back()))
      formulas.push_back(formula->at(tuple));
  }
  if (formulas.size() == columns.size()) {
    formulas.append(coordinates(std::ssize(rest), std::ssize(picked)));
    if (const Value assigned = assignSlice(node, combiner, base, updates, formulas))
      return assigned;
  }

  node.requireNonNegative(kMaxExtent - product(leading), "its offsets must fit 32 bits");
  auto flatten = [&](Value value, ArrayRef<Expr> axes, ArrayRef<Expr> others) {
    Shape flat(others);
    flat.insert(flat.begin(), product(axes));
    return node.reshape(value, flat);
  };
  Shape column(picked);
  column.emplace_back(1);
  Value targets = node.splat(ElementType::I32, column, {});
  for (auto [place, length] : llvm::enumerate(leading)) {
    const Value position = resolveIndices(node, columns[place], length);
    const Value start = node.apply(Mul, targets, node.sizeAsScalar(length, ElementType::I32));
    targets = place == 0 ? position : node.apply(Add, start, position);
  }
  const Value result =
      scatterAlong(node, combiner, flatten(base, leading, rest), flatten(updates, picked, rest),
                   flatten(targets, picked, Shape(rest.size(), 1)), 0);
  return node.reshape(result, Shape(shape));
}

Results importTensorScatter(Node &node) {
  const Value past = node.input(0);
  const Shape &shape = shapeOf(past);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rankOf(past));
  if (axis == 0 || rankOf(node.input(1)) != rankOf(past))
    refuse("its cache and its update must have one rank, and its axis must not be the batch's");
  Shape counts = shape;
  const Expr count = counts[axis] = shapeOf(node.input(1))[axis];
  const Value update = node.requireShape("update", node.input(1), counts);
  node.requireNonNegative(shape[axis] - count, "its update must not be longer than its cache");
  if (nn::typeOf(update).isEmpty())
    return past;
  const Value starts = node.optionalInput(2);
  if (!starts)
    return assignSlice(node, Copy, past, update, coordinates(rankOf(past)));

  const Tensor given(
      node, alignAt(node, node.requireShape("write_indices", starts, {shape[0]}), 0, rankOf(past)));
  if (node.choice("mode", {"linear", "circular"}) == "linear") {
    const Tensor checked = given.requireWithin(0, shape[axis] - count,
                                               "the update does not fit the cache: a write index");
    return appendToCache(node, past, update, checked.cast(ElementType::I32), axis, shape[axis]);
  }

  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  const Tensor places(node, node.iota(Expr::coordinate(axis), line));
  Tensor offsets = places - given;
  // Found again from the offsets, the start is checked in their kernel.
  offsets = binary(Mod, offsets, offsets.size(shape[axis]))
                .require(0 <= places - offsets, "a write index is negative");
  const Value last = node.sizeAsScalar(count - 1, ElementType::I64);
  const Value nearest = node.apply(Max, node.apply(Min, offsets, last), 0);
  const Value placed = takeAlong(node, update, node.cast(nearest, ElementType::I32), axis);
  return node.elementwise(Select, {node.apply(Equal, offsets, nearest), placed, past});
}

Results importMaxUnpool(Node &node) {
  const Value x = node.input(0);
  const Value indices = node.requireShape("I", node.input(1), shapeOf(x));
  const Extents kernel = node.integers("kernel_shape");
  Extents strides = node.integers("strides"), pads = node.integers("pads");
  const size_t axisCount = kernel.size();
  if (strides.empty())
    strides.assign(axisCount, 1);
  if (pads.empty())
    pads.assign(2 * axisCount, 0);
  Shape shape = shapeOf(x);
  if (shape.size() != axisCount + 2 || strides.size() != axisCount || pads.size() != 2 * axisCount)
    refuse("its input, kernel_shape, strides and pads disagree on the number of spatial axes");
  for (size_t axis = 0; axis < axisCount; ++axis) {
    if (kernel[axis] < 1 || strides[axis] < 1 || pads[axis] < 0 || pads[axis + axisCount] < 0 ||
        std::max({kernel[axis], strides[axis], pads[axis], pads[axis + axisCount]}) > kMaxExtent)
      refuse("its kernel_shape, strides or pads are out of range");
    shape[axis + 2] =
        (shape[axis + 2] - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[axis + axisCount];
  }
  if (node.optionalInput(2)) {
    // Those of a MaxPool count within its input, which is what ONNX Runtime takes them to do.
    const bool isDisputed = node.opset() >= 22 && isa<BlockArgument>(node.input(1));
    const Shape given =
        isDisputed ? node.knownSizes("output_shape", 2) : sizeOperand(node, "output_shape", 2);
    if (given.size() != shape.size())
      refuse("its output_shape must have {0} sizes", shape.size());
    if (isDisputed && !llvm::all_of_zip(given, shape, mayBeEqual))
      throw Refusal(
          "its output_shape " + toString(given) + " is not the " + toString(shape) +
              " that its window gives, and then ONNX's tests of opset 22 and ONNX Runtime read "
              "given indices differently",
          "use ScatterElements on flat tensors");
    for (auto [own, wanted] : llvm::zip_equal(shape, given))
      isDisputed ? node.requireEqual(own, wanted) : void(own = wanted);
  }
  const Expr length = product(shape);
  node.requireNonNegative(kMaxExtent - length, "its offsets must fit 32 bits");
  const Shape flat = {product(shapeOf(x))};
  const Value zeros = node.splat(nn::elementTypeOf(x), {length}, {});
  return node.reshape(scatterAlong(node, Copy, zeros, node.reshape(x, flat),
                                   node.reshape(resolveIndices(node, indices, length), flat), 0),
                      shape);
}

constexpr Importer kImporters[] = {
    {"MaxUnpool", importMaxUnpool,
     "Indices count within the `output_shape`, as in ONNX Runtime. From opset 22, indices that are "
     "an input of the model need the shape that the window gives"},
    {"Scatter", importScatterElements},
    {"ScatterElements", importScatterElements},
    {"ScatterND", importScatterND},
    {"TensorScatter", importTensorScatter,
     "The whole cache is copied, unless it is state and the mode is linear"},
};

} // namespace

ArrayRef<Importer> scatterImporters() { return kImporters; }

} // namespace vkmlc
