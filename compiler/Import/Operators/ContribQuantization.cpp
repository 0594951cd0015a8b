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
constexpr ContribForm kConv{"x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
                            "y",
                            "channels_last=0 group=1 pads:ints strides:ints dilations:ints "
                            "kernel_shape:ints auto_pad:string"};
constexpr ContribForm kWhere{
    "condition X x_scale x_zero_point Y y_scale y_zero_point z_scale z_zero_point", "Z", ""};
constexpr ContribForm kMatMulToFloat{"A B a_scale b_scale a_zero_point? b_zero_point? bias?", "Y",
                                     ""};
constexpr ContribForm kDynamicMatMul{"A B b_scale b_zero_point? bias?", "Y", ""};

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
  auto average = [&](Value channelsFirst) { return averageWindows(node, channelsFirst); };
  return node.flag("channels_last") ? withChannelsFirst(node, x, average) : average(x);
}

Results importConv(Node &node) {
  auto convolve = [&](Value x) {
    SmallVector<Value> inputs(node.givenInputs());
    inputs[0] = x;
    return expandAs(node, "QLinearConv", inputs);
  };
  return node.flag("channels_last") ? withChannelsFirst(node, node.input(0), convolve)
                                    : convolve(node.input(0));
}

Results importWhere(Node &node) {
  const Value chosen =
      node.elementwise(Select, {node.input(0), dequantize(node, 1), dequantize(node, 4)});
  return quantize(node, chosen, 7, node.input(1));
}

Results importMatMulToFloat(Node &node) {
  return addBias(node,
                 multiplyToFloat(node, {node.input(0), node.input(2), node.optionalInput(4)},
                                 {node.input(1), node.input(3), node.optionalInput(5)}),
                 6);
}

Results importDynamicMatMul(Node &node) {
  Node input = node.withInputs({node.input(0)});
  const Results a = findImporter("DynamicQuantizeLinear")->expand(input);
  return addBias(node,
                 multiplyToFloat(node, {a[0], a[1], a[2]},
                                 {node.input(1), node.input(2), node.optionalInput(3)}),
                 4);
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

constexpr StringLiteral kTies = "A result on a rounding tie may differ by one step";

constexpr Importer kImporters[] = {
    {"com.microsoft.DynamicQuantizeMatMul", importDynamicMatMul, "", schemaFor<kDynamicMatMul>},
    {"com.microsoft.MatMulIntegerToFloat", importMatMulToFloat, "", schemaFor<kMatMulToFloat>},
    {"com.microsoft.QLinearConv", importConv, kTies, schemaFor<kConv>},
    {"com.microsoft.QLinearWhere", importWhere, kTies, schemaFor<kWhere>},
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
