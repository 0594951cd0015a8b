#include "dialects/NN/Builder.h"

#include "dialects/NN/Fold.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

/// Far above any tensor that a device holds, and low enough that no offset overflows.
constexpr double kMaxElements = 0x1p48;

void checkSizes(const Shape &shape) {
  if (!hasValidSizes(shape))
    throw ShapeError("shape " + toString(shape) + " is negative or too large");
}

} // namespace

bool hasValidSizes(const Shape &shape) {
  double elementCount = 1;
  return llvm::all_of(shape, [&](const Expr &size) {
    if (!size.isConstant())
      return size.range().high >= 0;
    elementCount *= static_cast<double>(std::max<int64_t>(size.constantPart(), 1));
    return size.range().within(0, kMaxExtent) && elementCount <= kMaxElements;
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
  if (type->isStatic() && type->getElementCount() < foldLimit) {
    Builder plain(ops, location);
    if (const Value folded = foldToKnownValue(plain, op)) {
      op.erase();
      return folded;
    }
  }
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

Value Builder::reshape(Value source, const Shape &shape) {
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
  source = withRank(source, std::ssize(shape));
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

Value Builder::gather(Value source, Value indices, int64_t axis) {
  return create<GatherOp>(typeOf(source), source, indices, axis);
}

Value Builder::concat(ValueRange parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : create<ConcatOp>(typeOf(parts[0]), parts, axis);
}

Value Builder::elementwise(Function function, ArrayRef<Value> inputs) {
  const int64_t rank = *llvm::max_element(llvm::map_to_vector(inputs, rankOf));
  const auto aligned = llvm::map_to_vector(inputs, [&](Value v) { return withRank(v, rank); });
  return create<ElementwiseOp>(typeOf(inputs[0]), function, aligned);
}

Value Builder::cast(Value source, ElementType type) {
  if (elementTypeOf(source) == type)
    return source;
  return create<ElementwiseOp>(TensorType::get(ops.getContext(), {}, type), Function::Cast, source);
}

Value Builder::reduce(Function combiner, Value source, ArrayRef<int64_t> axes) {
  return axes.empty() ? source : create<ReduceOp>(typeOf(source), combiner, source, axes);
}

Value Builder::softmax(Value source, ArrayRef<int64_t> axes) {
  return create<SoftmaxOp>(typeOf(source), source, axes);
}

Value Builder::contract(const ContractOp::Labels &labels, Value lhs, Value rhs) {
  return create<ContractOp>(typeOf(lhs), ContractOp::formatEquation(labels), lhs, rhs);
}

Value Builder::conv(Value input, Value filter, ArrayRef<int64_t> strides,
                    ArrayRef<int64_t> dilations, const Shape &pads, int64_t groups) {
  return create<ConvOp>(typeOf(input), input, filter, strides, dilations, pads, groups);
}

} // namespace vkmlc::nn
