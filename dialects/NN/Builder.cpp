#include "dialects/NN/Builder.h"

#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// Far above any tensor that a device holds, and low enough that no offset overflows.
constexpr double kMaxElements = 0x1p48;

void checkSizes(const Shape &shape) {
  if (!hasValidSizes(shape))
    throw std::overflow_error("shape " + toString(shape) + " is negative or too large");
}

} // namespace

bool hasValidSizes(const Shape &shape) {
  double elementCount = 1;
  return llvm::all_of(shape, [&](const Expr &size) {
    elementCount *= std::max(size.norm(), 1.0);
    return elementCount <= kMaxElements && size.range().high >= 0 && size.range().low <= kMaxExtent;
  });
}

template <typename Op, typename... Args>
Value Builder::create(TensorType hint, Args &&...args) {
  checkSizes(hint.getShape());
  auto op = ops.create<Op>(location, hint, std::forward<Args>(args)...);
  llvm::Expected<TensorType> type = op.inferType();
  if (!type) {
    op.erase();
    throw ShapeError(llvm::toString(type.takeError()));
  }
  op.getResult().setType(*type);
  checkSizes(type->getShape());
  Builder plain(ops, location, 0, rules);
  Value folded;
  if (type->isStatic() && type->getElementCount() < foldLimit)
    folded = foldToKnownValue(plain, op);
  if (!folded && rules)
    folded = foldIotas(plain, op);
  if (folded) {
    op.erase();
    return folded;
  }
  // An op that repeats its operand's sizes has nothing new to require.
  for (const Expr &size : type->getShape())
    if (rules && size.range().low < 0 &&
        llvm::none_of(
            op->getOperands(),
            [&](Value operand) { return llvm::is_contained(shapeOf(operand), size); }))
      requireNonNegative(size, "its size " + size.plain() + " must not be negative");
  return op;
}

Value Builder::constant(const HostTensor &tensor) {
  const ElementsAttr value = tensor.toAttr(ops.getContext());
  return ops.create<ConstantOp>(location, typeOfConstant(value.getType()), value);
}

Value Builder::splat(ElementType type, const Shape &shape, Scalar value) {
  checkSizes(shape);
  if (isStatic(shape))
    return constant(HostTensor::splat(type, toExtents(shape), value));
  return broadcast(splat(type, {}, value), shape);
}

Value Builder::scalar(Value like, double value) {
  return splat(elementTypeOf(like), {}, Scalar::of(elementTypeOf(like), value));
}

Value Builder::sizes(const Shape &values, const Shape &shape, ElementType type) {
  if (!isStatic(values))
    return create<SizesOp>(TensorType::get(ops.getContext(), shape, type), values);
  HostTensor tensor(type, toExtents(shape));
  for (auto [offset, value] : llvm::enumerate(values))
    tensor.set(offset, {.integer = value.constantPart()});
  return constant(tensor);
}

Value Builder::iota(const Expr &value, const Shape &shape, ElementType type) {
  // On an axis of length 1 the coordinate is 0.
  Index index = coordinates(std::ssize(shape));
  for (auto [position, size] : llvm::zip_equal(index, shape))
    if (size == 1)
      position = 0;
  const auto [low, high] = boundsOver(value, shape);
  requireNonNegative(minimum(kMaxExtent - high, low + kMaxExtent),
                     "the positions or sizes that it computes, up to " + high.plain() +
                         ", must fit 32 bits");
  return create<IotaOp>(TensorType::get(ops.getContext(), shape, type), value.at(index));
}

Value Builder::reshape(Value source, const Shape &shape) {
  checkSizes(shape);
  if (const Expr from = product(shapeOf(source)), to = product(shape);
      rules && from != to && mayBeEqual(from, to)) {
    // Equal sizes cancel, which leaves a rule that may name one symbol's value.
    Shape before = shapeOf(source), after;
    for (const Expr &size : shape) {
      Expr *same = llvm::find(before, size);
      same != before.end() ? (void)before.erase(same) : after.push_back(size);
    }
    const int64_t common = std::gcd(product(before).divisor(), product(after).divisor());
    requireEqual(floorDiv(product(before), common), floorDiv(product(after), common));
  }
  // The rule above makes it empty, but its type does not say so.
  if (typeOf(source).isEmpty() && !isStatic(shape) && !llvm::is_contained(shape, Expr(0)) &&
      rules && mayBeEqual(product(shape), 0))
    return splat(elementTypeOf(source), shape, {});
  if (auto inner = source.getDefiningOp<ReshapeOp>())
    source = inner.getSource();
  if (shapeOf(source) == shape)
    return source;
  return create<ReshapeOp>(typeOf(source).withShape(shape), source);
}

Value Builder::transpose(Value source, ArrayRef<int64_t> permutation) {
  const Extents identity = otherAxes(rankOf(source), {});
  if (permutation == ArrayRef(identity))
    return source;
  auto inner = source.getDefiningOp<TransposeOp>();
  if (inner && std::ranges::is_permutation(permutation, identity))
    return transpose(inner.getSource(), select(Extents(inner.getPermutation()), permutation));
  return create<TransposeOp>(typeOf(source), source, permutation);
}

Value Builder::withRank(Value source, int64_t rank) {
  Shape shape(std::max<int64_t>(rank - rankOf(source), 0), 1);
  shape.append(shapeOf(source));
  return shape.size() == shapeOf(source).size() ? source : reshape(source, shape);
}

Value Builder::broadcast(Value source, const Shape &shape) {
  source = conformOrStretch(withRank(source, std::ssize(shape)), shape);
  if (shapeOf(source) == shape)
    return source;
  return create<BroadcastOp>(typeOf(source).withShape(shape), source);
}

Value Builder::view(Value source, const Shape &shape, const Index &map, Value fill) {
  if (shape == shapeOf(source) && map == coordinates(std::ssize(shape)))
    return source;
  return create<ViewOp>(typeOf(source).withShape(shape), source, map, fill);
}

Value Builder::slice(Value source, int64_t axis, const Expr &start, const Expr &count,
                     int64_t step) {
  Shape shape = shapeOf(source);
  Index map = coordinates(std::ssize(shape));
  shape[axis] = count;
  map[axis] = map[axis] * step + start;
  return view(source, shape, map);
}

Value Builder::gather(Value source, Value indices, int64_t axis, StringRef failure,
                      bool allowsNegative) {
  if (axis < rankOf(source) && shapeOf(source)[axis] != 0)
    requireWithin(0, shapeOf(source)[axis], product(shapeOf(indices)));
  const Value result = create<GatherOp>(typeOf(source), source, indices, axis);
  if (auto op = result.getDefiningOp<GatherOp>(); op && !failure.empty()) {
    op->setAttr(kFailureAttr, ops.getStringAttr(failure));
    if (!allowsNegative)
      op->setAttr(kFromStartAttr, ops.getUnitAttr());
  }
  return result;
}

Value Builder::concat(ValueRange parts, int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  Shape common = shapeOf(parts[0]);
  for (const Value part : parts)
    for (auto [size, own] : llvm::zip(common, shapeOf(part)))
      if (!size.isConstant() && own.isConstant())
        size = own;
  const auto conformed = llvm::map_to_vector(parts, [&](Value part) {
    if (axis >= std::min<int64_t>(rankOf(part), std::ssize(common)))
      return part;
    common[axis] = shapeOf(part)[axis];
    return conform(part, common);
  });
  return create<ConcatOp>(typeOf(parts[0]), conformed, axis);
}

Value Builder::elementwise(Function function, ArrayRef<Value> inputs) {
  Shape shape;
  for (const Value input : inputs)
    shape = broadcastShapes(shape, shapeOf(input));
  const auto aligned = llvm::map_to_vector(inputs, [&](Value input) {
    return conformOrStretch(withRank(input, std::ssize(shape)), shape);
  });
  return create<ElementwiseOp>(typeOf(inputs[0]), function, aligned);
}

Value Builder::cast(Value source, ElementType type, Function conversion) {
  if (elementTypeOf(source) == type)
    return source;
  return create<ElementwiseOp>(TensorType::get(ops.getContext(), {}, type), conversion, source);
}

Value Builder::require(Value holds, Value value, StringRef failure) {
  if (hasNoZero(holds))
    return broadcast(value, broadcastShapes(shapeOf(holds), shapeOf(value)));
  const Value result = elementwise(Function::Require, {holds, value});
  if (auto op = result.getDefiningOp<ElementwiseOp>())
    op->setAttr(kFailureAttr, ops.getStringAttr(failure));
  return result;
}

Value Builder::redo(ElementwiseOp op, ArrayRef<Value> inputs) {
  if (const auto failure = op->getAttrOfType<StringAttr>(kFailureAttr))
    return require(inputs[0], inputs[1], failure);
  return isConversion(op.getFunction())
             ? cast(inputs[0], op.getType().getElementType(), op.getFunction())
             : elementwise(op.getFunction(), inputs);
}

Value Builder::reduce(Function combiner, Value source, ArrayRef<int64_t> axes) {
  if (elementTypeOf(source) == ElementType::Bool && !axes.empty() &&
      (combiner == Function::Min || combiner == Function::Max))
    return cast(reduce(combiner, cast(source, ElementType::U8), axes), ElementType::Bool);
  return axes.empty() ? source : create<ReduceOp>(typeOf(source), combiner, source, axes);
}

Value Builder::softmax(Value source, ArrayRef<int64_t> axes, bool orZeros) {
  return create<SoftmaxOp>(typeOf(source), source, axes, orZeros);
}

Value Builder::contract(const ContractOp::Labels &labels, Value lhs, Value rhs) {
  Shape left = shapeOf(lhs), right = shapeOf(rhs);
  for (auto [label, size] : llvm::zip(labels[0], left))
    if (const size_t axis = labels[1].find(label); axis < right.size())
      size = right[axis] = right[axis].isConstant() ? right[axis] : size;
  lhs = conform(lhs, left);
  rhs = conform(rhs, right);
  return create<ContractOp>(typeOf(lhs), ContractOp::formatEquation(labels), lhs, rhs);
}

Value Builder::conv(Value input, Value filter, ArrayRef<int64_t> strides,
                    ArrayRef<int64_t> dilations, const Shape &pads, int64_t groups) {
  if (Shape shape = shapeOf(input); shape.size() > 1 && rankOf(filter) > 1) {
    shape[1] = shapeOf(filter)[1] * groups;
    input = conform(input, shape);
    shape = shapeOf(filter);
    shape[0] = floorDiv(shape[0], groups) * groups;
    filter = conform(filter, shape);
  }
  return create<ConvOp>(typeOf(input), input, filter, strides, dilations, pads, groups);
}

Value Builder::transform(Value source, ArrayRef<int64_t> axes, ArrayRef<float> matrix, int64_t rows,
                         int64_t step) {
  return create<TransformOp>(typeOf(source), source, axes, matrix, rows, step);
}

Value Builder::merge(Value order, Value keys, int64_t axis, const Expr &run, const Expr &kept,
                     const Expr &length, bool descends) {
  Shape shape = shapeOf(keys);
  shape[axis] = length;
  return create<MergeOp>(typeOf(order).withShape(shape), order, keys, axis, run, kept, descends);
}

Value Builder::scatter(Function combiner, Value base, Value updates, Value targets, int64_t axis) {
  if (typeOf(updates).isEmpty())
    return base;
  return create<ScatterOp>(typeOf(base), combiner, base, updates, targets, axis);
}

Value Builder::invert(Value targets, int64_t axis, const Expr &length) {
  Shape shape = shapeOf(targets);
  shape[axis] = length;
  return create<InvertOp>(typeOf(targets).withShape(shape), targets, axis);
}

Value Builder::append(Value past, Value fresh, Value starts, int64_t axis, const Expr &length) {
  Shape shape = shapeOf(past);
  shape[axis] = length;
  return create<AppendOp>(typeOf(past).withShape(shape), past, fresh, starts, axis);
}

Value Builder::appendToCopy(Value past, Value fresh, Value starts, int64_t axis,
                            const Expr &length) {
  using enum Function;
  const Shape &own = shapeOf(fresh);
  const int64_t rank = std::ssize(own);
  auto size = [&](const Expr &value) { return iota(value, {}, ElementType::I32); };
  Shape shape = own, line = shapeOf(starts);
  shape[axis] = line[axis] = length;
  starts =
      apply(Max, apply(Min, starts, size(minimum(shapeOf(past)[axis], length - own[axis]))), 0);
  const Value offsets = apply(Sub, iota(Expr::coordinate(axis), line, ElementType::I32), starts);

  // The axes along which an offset changes become the rows of one table.
  const Extents rowAxes = llvm::filter_to_vector<6>(
      otherAxes(rank, {}), [&](int64_t one) { return one == axis || line[one] != 1; });
  Extents order = rowAxes;
  order.append(otherAxes(rank, rowAxes));
  Shape table = select(own, otherAxes(rank, rowAxes));
  table.insert(table.begin(), product(select(own, rowAxes)));
  Index steps = coordinates(rank);
  steps[axis] = 0;
  const Value firstRows =
      iota(linearize(select(steps, rowAxes), select(own, rowAxes)), line, ElementType::I32);
  const Expr stride = linearize(select(coordinates(rank), rowAxes), select(own, rowAxes))
                          .replace(Expr::coordinate(axis), 1)
                          .at(Index(rank, 0));
  const Value rows = apply(Add, firstRows, apply(Mul, apply(Max, offsets, 0), size(stride)));
  const Value moved = transpose(
      gather(reshape(transpose(fresh, order), table), reshape(rows, select(line, rowAxes)), 0),
      invertPermutation(order));

  const Value isFresh = apply(And, apply(LessEqual, scalar(offsets, 0), offsets),
                              apply(Less, offsets, size(own[axis])));
  return elementwise(Select,
                     {isFresh, moved, view(past, shape, coordinates(rank), scalar(past, 0))});
}

Value Builder::align(Function combiner, Value source, Value regions, int64_t rowCount,
                     int64_t columnCount) {
  return create<AlignOp>(typeOf(source).withShape({1, 1, rowCount, columnCount}), combiner, source,
                         regions);
}

Value Builder::recur(StringRef cell, Value terms, Value weights, Value initial) {
  return create<RecurOp>(typeOf(initial), cell, terms, weights, initial);
}

Value Builder::suppress(Value scores, Value corners, Value limits, const Expr &kept) {
  return create<SuppressOp>(typeOf(scores), scores, corners, limits, kept);
}

} // namespace vkmlc::nn
