// ONNX Runtime's quantised operators: each dequantises, does what ONNX's operator does, and may
// quantise again.

#include "compiler/Import/Operators/Contrib.h"
#include "compiler/Import/Operators/ConvAndPool.h"
#include "compiler/Import/Operators/Families.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::rankOf;
using nn::shapeOf;

constexpr llvm::StringLiteral kUnaryInputs = "X X_scale X_zero_point? Y_scale Y_zero_point?";
constexpr ContribForm kBinary{
    "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?", "C", ""};
constexpr ContribForm kSigmoid{kUnaryInputs, "Y", ""}, kLeakyRelu{kUnaryInputs, "Y", "alpha=0.01"};
constexpr ContribForm kSoftmax{kUnaryInputs, "Y", "axis=-1 opset:int"};
constexpr ContribForm kGlobalPool{kUnaryInputs, "Y", "channels_last=0"};
constexpr ContribForm kPool{kUnaryInputs, "Y",
                            "channels_last=0 ceil_mode=0 count_include_pad=0 kernel_shape:ints "
                            "strides:ints pads:ints auto_pad:string"};
constexpr ContribForm kConcat{"Y_scale Y_zero_point inputs*", "Y", "axis:int"};
constexpr ContribForm kGemm{
    "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?", "Y",
    "alpha=1.0 transA=0 transB=0"};
constexpr ContribForm kMatMulNBits{"A B scales zero_points? g_idx? bias?", "Y",
                                   "K:int N:int bits=4 block_size:int accuracy_level=0"};

Value readScalar(Node &node, size_t position) {
  const Value value = node.optionalInput(position);
  if (value && product(shapeOf(value)) != 1)
    refuse("its input {0} must be one number", position);
  return value ? node.reshape(value, {}) : value;
}

/// The input at `position` is followed by its scale and its zero point.
Value dequantize(Node &node, size_t position) {
  return expandAs(
      node, "DequantizeLinear",
      {node.input(position), readScalar(node, position + 1), readScalar(node, position + 2)});
}

/// To the type of `like`, unless there is a zero point at `zeroPosition`.
Value quantize(Node &node, Value x, Value scale, size_t zeroPosition, Value like) {
  const Value zeroPoint = readScalar(node, zeroPosition);
  return expandAs(node, "QuantizeLinear", {x, scale, zeroPoint ? zeroPoint : node.scalar(like, 0)});
}

/// By the scale at `position` and the zero point after it.
Value quantize(Node &node, Value x, size_t position, Value like) {
  return quantize(node, x, readScalar(node, position), position + 1, like);
}

template <Function Operation>
Results importBinary(Node &node) {
  const Value a = dequantize(node, 0);
  return quantize(node, node.apply(Operation, a, dequantize(node, 3)), 6, node.input(0));
}

template <Value (*Compute)(Node &, Value)>
Results importUnary(Node &node) {
  return quantize(node, Compute(node, dequantize(node, 0)), 3, node.input(0));
}

Value sigmoid(Node &node, Value x) { return node.apply(Sigmoid, x); }
Value leakyRelu(Node &node, Value x) { return expandAs(node, "LeakyRelu", {x}); }

/// A probability of 1 is a whole number of steps, rounded down.
Results importSoftmax(Node &node) {
  const Value x = dequantize(node, 0), one = node.scalar(x, 1);
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rankOf(x));
  const Value shares = node.softmax(
      x, llvm::to_vector(llvm::seq(axis, node.integer("opset") < 13 ? rankOf(x) : axis + 1)));
  const Value steps = node.apply(Floor, node.apply(ExactDiv, one, readScalar(node, 3)));
  return quantize(node, node.apply(Mul, shares, steps), one, 4, node.input(0));
}

/// Where strides leave the end of an axis unread, SAME pads by less than nothing.
Value cropForSamePadding(Node &node, Value x) {
  const StringRef autoPad =
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (!autoPad.starts_with("SAME") || rankOf(x) < 3)
    return x;
  const Extents window = listOrDefault(node, "kernel_shape", rankOf(x) - 2, 1);
  const Extents strides = listOrDefault(node, "strides", window.size(), 1);
  for (int64_t axis = 2; axis < rankOf(x); ++axis) {
    const Expr length = shapeOf(x)[axis];
    const Expr unread = mod(length - 1, strides[axis - 2]) + 1 - window[axis - 2];
    const Expr start = floorDiv(maximum(unread - (autoPad == "SAME_LOWER"), 0), 2);
    x = node.slice(x, axis, start, length - start);
  }
  return x;
}

Value averageWindows(Node &node, Value x) {
  if (!node.has("kernel_shape"))
    return expandAs(node, "GlobalAveragePool", {x});
  x = cropForSamePadding(node, x);
  if (!node.flag("count_include_pad"))
    return expandAs(node, "AveragePool", {x});
  // Unlike AveragePool, this also counts what ceil_mode adds past the padding.
  const Value sums = sumWindows(node, x);
  double tapCount = 1;
  for (const int64_t side : node.integers("kernel_shape"))
    tapCount *= static_cast<double>(side);
  return node.apply(Div, sums, tapCount);
}

Value averagePool(Node &node, Value x) {
  if (!node.flag("channels_last") || rankOf(x) < 3)
    return averageWindows(node, x);
  Extents order = otherAxes(rankOf(x) - 1, {});
  order.insert(order.begin() + 1, rankOf(x) - 1);
  return node.transpose(averageWindows(node, node.transpose(x, order)), invertPermutation(order));
}

Results importConcat(Node &node) {
  SmallVector<Value> parts;
  for (size_t position = 2; node.optionalInput(position); position += 3)
    parts.push_back(quantize(node, dequantize(node, position), 0, node.input(1)));
  return expandAs(node, "Concat", parts);
}

/// The sum is exact, in integers.
Results importGemm(Node &node) {
  auto matrix = [&](size_t position, StringRef attribute) {
    if (rankOf(node.input(position)) != 2)
      refuse("its operands must be matrices");
    return node.flag(attribute) ? node.transpose(node.input(position), {1, 0})
                                : node.input(position);
  };
  const Value a = matrix(0, "transA"), b = matrix(3, "transB");
  Value sums = expandAs(node, "MatMulInteger", {a, b, readScalar(node, 2), node.input(5)});
  if (const Value bias = node.optionalInput(6))
    sums = node.apply(Add, sums, node.requireBroadcast("bias", bias, shapeOf(sums)));
  const Value unit = node.apply(Mul, node.apply(Mul, readScalar(node, 1), node.real("alpha")),
                                node.requireBroadcast("b_scale", node.input(4), {shapeOf(b)[1]}));
  const Value y = node.apply(Mul, node.cast(sums, ElementType::F32), unit);
  // Only a zero point makes the result an integer.
  if (node.optionalInput(8))
    return quantize(node, y, 7, a);
  return node.optionalInput(7) ? node.apply(Div, y, readScalar(node, 7)) : y;
}

/// Each of `rows` is `rowBytes` long, and has its first element in the lowest bits.
Value unpack(Node &node, StringRef name, Value packed, int64_t rows, int64_t rowBytes,
             int64_t count) {
  const std::optional<nn::HostTensor> bytes = nn::HostTensor::of(packed);
  if (!bytes || bytes->getType() != ElementType::U8 || bytes->getElementCount() != rows * rowBytes)
    refuse("its {0} must be a constant of {1} bytes", name, rows * rowBytes);
  const int64_t bits = node.integer("bits");
  nn::HostTensor elements(bits == 2   ? ElementType::U2
                          : bits == 4 ? ElementType::U4
                                      : ElementType::U8,
                          {rows, count});
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < count; ++column)
      *elements.mutableElement(row * count + column) = static_cast<char>(
          uint8_t(*bytes->element(row * rowBytes + column * bits / 8)) >> (column * bits % 8) &
          ((1 << bits) - 1));
  return node.constant(elements);
}

Results importMatMulNBits(Node &node) {
  refuseInputs(node, kMatMulNBits, {4});
  const int64_t depth = node.integer("K"), width = node.integer("N");
  const int64_t bits = node.integer("bits"), blockSize = node.integer("block_size");
  if (!llvm::is_contained({2, 4, 8}, bits) || blockSize < 16 || blockSize > 1 << 16 ||
      !llvm::isPowerOf2_64(blockSize) || !nn::hasValidSizes({width, depth}))
    refuse("it needs 2, 4 or 8 bits, blocks of a power of two from 16, and possible sizes");
  const int64_t blockCount = llvm::divideCeilSigned(depth, blockSize);
  auto overBlocks = [&](Value perBlock) {
    return node.view(node.reshape(perBlock, {width, blockCount}), {width, depth},
                     {Expr::coordinate(0), floorDiv(Expr::coordinate(1), blockSize)});
  };
  constexpr ElementType kReal = ElementType::F32;
  const Value steps = node.cast(
      unpack(node, "B", node.input(1), width, blockCount * blockSize * bits / 8, depth), kReal);
  Value zeroPoints = node.optionalInput(3);
  if (zeroPoints && !isFloat(nn::elementTypeOf(zeroPoints)))
    zeroPoints = unpack(node, "zero_points", zeroPoints, width,
                        llvm::divideCeilSigned(blockCount * bits, 8), blockCount);
  const Value centred = zeroPoints
                            ? node.apply(Sub, steps, node.cast(overBlocks(zeroPoints), kReal))
                            : node.apply(Sub, steps, double(1 << (bits - 1)));
  const Value weights = node.apply(Mul, centred, node.cast(overBlocks(node.input(2)), kReal));
  // At this level the input may be quantised too, where the centred weights fit int8.
  constexpr int64_t kInt8Level = 4;
  const Value given = node.optionalInput(3);
  if (auto scaled = weights.getDefiningOp<nn::ElementwiseOp>();
      scaled && node.integer("accuracy_level") == kInt8Level &&
      (!given || (bits < 8 && !isFloat(nn::elementTypeOf(given)))))
    scaled->setAttr(nn::kOperandTypeAttr,
                    TypeAttr::get(nn::toBuiltin(scaled.getContext(), ElementType::I8)));
  const Value y =
      expandAs(node, "MatMul", {node.cast(node.input(0), kReal), node.transpose(weights, {1, 0})});
  return addBias(node, node.cast(y, nn::elementTypeOf(node.input(0))), 5);
}

constexpr StringLiteral kTies = "A result on a rounding tie may differ by one step";

constexpr Importer kImporters[] = {
    {"com.microsoft.MatMulNBits", importMatMulNBits,
     "Constant weights of 2, 4 or 8 bits, which stay that small; no `g_idx`. At `accuracy_level` 4 "
     "it may use int8",
     schemaFor<kMatMulNBits>},
    {"com.microsoft.QGemm", importGemm, kTies, schemaFor<kGemm>},
    {"com.microsoft.QLinearAdd", importBinary<Add>, kTies, schemaFor<kBinary>},
    {"com.microsoft.QLinearAveragePool", importUnary<averagePool>, kTies, schemaFor<kPool>},
    {"com.microsoft.QLinearConcat", importConcat, kTies, schemaFor<kConcat>},
    {"com.microsoft.QLinearGlobalAveragePool", importUnary<averagePool>, kTies,
     schemaFor<kGlobalPool>},
    {"com.microsoft.QLinearLeakyRelu", importUnary<leakyRelu>, kTies, schemaFor<kLeakyRelu>},
    {"com.microsoft.QLinearMul", importBinary<Mul>, kTies, schemaFor<kBinary>},
    {"com.microsoft.QLinearSigmoid", importUnary<sigmoid>, kTies, schemaFor<kSigmoid>},
    {"com.microsoft.QLinearSoftmax", importSoftmax, kTies, schemaFor<kSoftmax>},
};

} // namespace

ArrayRef<Importer> contribQuantizationImporters() { return kImporters; }

} // namespace vkmlc
