// Quantised tensors, and the products of them.

#include "compiler/Import/Operators/Casts.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

bool isSingle(Value parameter) {
  return nn::rankOf(parameter) <= 1 && product(nn::shapeOf(parameter)) == 1;
}

/// Lines up a scale or a zero point that is one number, or a list along `axis` of `shape`.
Value alongAxis(Node &node, StringRef name, Value parameter, const Shape &shape, int64_t axis) {
  if (!parameter)
    return {};
  if (isSingle(parameter))
    return node.reshape(parameter, {});
  axis = Node::resolveAxis(axis, std::ssize(shape));
  return alignAt(node, node.requireShape(name, parameter, {shape[axis]}), axis, std::ssize(shape));
}

Value single(Node &node, StringRef name, Value parameter) {
  return parameter && nn::rankOf(parameter) > 0
             ? node.reshape(node.requireShape(name, parameter, {1}), {})
             : parameter;
}

/// Lines up the scale or the zero point of QuantizeLinear or DequantizeLinear with its input.
Value overInput(Node &node, StringRef name, Value parameter) {
  const Shape &shape = nn::shapeOf(node.input(0));
  const int64_t blockSize = node.integer("block_size", 0);
  if (blockSize < 0 || blockSize > kMaxExtent)
    refuse("it cannot have blocks of {0}", blockSize);
  if (!parameter || blockSize == 0 || isSingle(parameter))
    return alongAxis(node, name, parameter, shape, node.integer("axis", 1));
  const int64_t axis = Node::resolveAxis(node.integer("axis"), std::ssize(shape));
  Shape blocks = shape;
  Index map = coordinates(std::ssize(shape));
  blocks[axis] = ceilDiv(shape[axis], blockSize);
  map[axis] = floorDiv(map[axis], blockSize);
  return node.view(node.requireShape(name, parameter, blocks), shape, map);
}

bool isZero(Value zeroPoint) {
  return nn::isSplatConstant(zeroPoint) &&
         nn::HostTensor::of(zeroPoint)->get(0).toDouble(nn::elementTypeOf(zeroPoint)) == 0;
}

/// `x - zeroPoint` in `type`. The zero point may be null.
Value centre(Node &node, Value x, Value zeroPoint, ElementType type) {
  const Value wide = node.cast(x, type);
  if (!zeroPoint)
    return wide;
  if (nn::elementTypeOf(zeroPoint) != nn::elementTypeOf(x))
    refuse("a zero point must have the type of its tensor");
  return isZero(zeroPoint) ? wide : node.apply(Sub, wide, node.cast(zeroPoint, type));
}

/// Rounds float32 `steps`, adds the zero point if there is one, and saturates.
Value quantize(Node &node, Value steps, Value zeroPoint, ElementType type) {
  Value value = isFloat(type) ? steps : node.apply(Round, steps);
  if (zeroPoint && (isFloat(type) || !isZero(zeroPoint)))
    value = node.apply(Add, value, node.cast(zeroPoint, F32));
  // A NaN gives the lowest number, as in ONNX Runtime, whose quantiser makes them of a mask.
  if (info(type).kind == ElementTypeInfo::Kind::Signed)
    value =
        node.elementwise(Select, {node.apply(IsNan, value), node.scalar(value, -HUGE_VAL), value});
  return isFloat(type) ? castByRules(node, value, type) : node.cast(value, type);
}

ElementType typeOr(Node &node, StringRef attribute, ElementType otherwise) {
  return node.integer(attribute, 0) == 0 ? otherwise : node.elementType(attribute);
}

Value roundTo(Node &node, Value x, ElementType precision) {
  return node.cast(node.cast(x, precision), F32);
}

Results importQuantizeLinear(Node &node) {
  const Value zeroPoint = overInput(node, "zero point", node.optionalInput(2));
  const Value scale = overInput(node, "scale", node.input(1));
  const ElementType type =
      typeOr(node, "output_dtype", zeroPoint ? nn::elementTypeOf(zeroPoint) : U8);
  if (zeroPoint && nn::elementTypeOf(zeroPoint) != type)
    refuse("its output_dtype is not the type of its zero point");
  if (info(type).bitCount > (isFloat(type) ? 8 : 16) || type == Bool || type == F8E8M0)
    refuse("it cannot quantise to {0}", info(type).name);
  const ElementType stated = typeOr(node, "precision", nn::elementTypeOf(scale));
  const ElementType precision = stated == F16 || stated == BF16 ? stated : F32;
  const Value steps = node.apply(ExactDiv, roundTo(node, node.input(0), precision),
                                 roundTo(node, scale, precision));
  return quantize(node, roundTo(node, steps, precision), zeroPoint, type);
}

Results importDequantizeLinear(Node &node) {
  const Value scale = overInput(node, "scale", node.input(1));
  const ElementType type = typeOr(node, "output_dtype", nn::elementTypeOf(scale));
  if (!llvm::is_contained({F32, F16, BF16}, type))
    refuse("its output_dtype must be float32, float16 or bfloat16, not {0}", info(type).name);
  const Value steps =
      centre(node, node.input(0), overInput(node, "zero point", node.optionalInput(2)), F32);
  return node.cast(node.apply(Mul, steps, node.cast(scale, F32)), type);
}

/// A tensor of zeros gets a scale of 1, as in ONNX Runtime.
Results importDynamicQuantizeLinear(Node &node) {
  const Value x = node.input(0);
  auto extreme = [&](Function combiner) {
    return node.apply(combiner, node.reduce(combiner, x, otherAxes(nn::rankOf(x), {})), 0);
  };
  const Value low = extreme(Min), span = node.apply(Sub, extreme(Max), low);
  const Value scale = node.elementwise(
      Select, {node.apply(Equal, span, 0), node.scalar(x, 1), node.apply(ExactDiv, span, 255)});
  const Value zeroPoint = quantize(node, node.apply(ExactDiv, node.apply(Neg, low), scale), {}, U8);
  return {quantize(node, node.apply(ExactDiv, x, scale), zeroPoint, U8), scale, zeroPoint};
}

/// Lines up a parameter of a matrix: one number, or one for each row of the left matrix (`side` 0)
/// or each column of the right. It then lines up with the product too.
Value overMatrix(Node &node, StringRef name, Value parameter, Value matrix, int side) {
  Shape shape = nn::shapeOf(matrix);
  if (!parameter || shape.size() < 2)
    return single(node, name, parameter);
  if (nn::rankOf(parameter) <= 1)
    return alongAxis(node, name, parameter, shape, side - 2);
  shape[shape.size() - 1 - side] = 1;
  return node.requireBroadcast(name, parameter, shape);
}

Value multiply(Node &node, Value a, Value aZero, Value b, Value bZero, ElementType type) {
  return expandAs(node, "MatMul",
                  {centre(node, a, overMatrix(node, "zero point", aZero, a, 0), type),
                   centre(node, b, overMatrix(node, "zero point", bZero, b, 1), type)});
}

/// The input is centred first, so that padding is its zero point.
Value convolve(Node &node, Value x, Value xZero, Value w, Value wZero, Value bias) {
  return expandAs(node, "Conv",
                  {centre(node, x, single(node, "zero point", xZero), I32),
                   centre(node, w, alongAxis(node, "zero point", wZero, nn::shapeOf(w), 0), I32),
                   bias});
}

/// Quantises `sums` of products by the node's inputs 6 and 7.
Value requantize(Node &node, Value sums, Value leftScale, Value rightScale) {
  const Value unit = node.apply(Mul, node.cast(leftScale, F32), node.cast(rightScale, F32));
  const Value factor =
      node.apply(ExactDiv, unit, node.cast(single(node, "output scale", node.input(6)), F32));
  const Value zeroPoint = single(node, "output zero point", node.input(7));
  return quantize(node, node.apply(Mul, node.cast(sums, F32), factor), zeroPoint,
                  nn::elementTypeOf(zeroPoint));
}

Results importMatMulInteger(Node &node) {
  return multiply(node, node.input(0), node.optionalInput(2), node.input(1), node.optionalInput(3),
                  I32);
}

Results importConvInteger(Node &node) {
  return convolve(node, node.input(0), node.optionalInput(2), node.input(1), node.optionalInput(3),
                  {});
}

Results importQLinearMatMul(Node &node) {
  const Value a = node.input(0), b = node.input(3);
  const bool hasFloats = isFloat(nn::elementTypeOf(a)) || isFloat(nn::elementTypeOf(b));
  const Value sums = multiply(node, a, node.input(2), b, node.input(5), hasFloats ? F32 : I32);
  // With a vector, the product lacks an axis that the scales have.
  if (std::min(nn::rankOf(a), nn::rankOf(b)) < 2)
    return requantize(node, sums, single(node, "scale", node.input(1)),
                      single(node, "scale", node.input(4)));
  return requantize(node, sums, overMatrix(node, "scale", node.input(1), a, 0),
                    overMatrix(node, "scale", node.input(4), b, 1));
}

Results importQLinearConv(Node &node) {
  const Value sums = convolve(node, node.input(0), node.input(2), node.input(3), node.input(5),
                              node.optionalInput(8));
  return requantize(node, sums, single(node, "scale", node.input(1)),
                    alongAxis(node, "scale", node.input(4), nn::shapeOf(sums), 1));
}

constexpr llvm::StringLiteral kExactSums =
    "Sums are exact, unless they are at once scaled as floats";

constexpr Importer kImporters[] = {
    {"ConvInteger", importConvInteger, kExactSums},
    {"DequantizeLinear", importDequantizeLinear},
    {"DynamicQuantizeLinear", importDynamicQuantizeLinear,
     "A tensor of zeros gets a scale of 1, as in ONNX Runtime"},
    {"MatMulInteger", importMatMulInteger, kExactSums},
    {"QLinearConv", importQLinearConv},
    {"QLinearMatMul", importQLinearMatMul, "If an operand is a vector, each scale is one number"},
    {"QuantizeLinear", importQuantizeLinear,
     "The division is correctly rounded, unless it is of sums of dequantised values. NaN becomes "
     "the integer 0"},
};

} // namespace

ArrayRef<Importer> quantizationImporters() { return kImporters; }

} // namespace vkmlc
