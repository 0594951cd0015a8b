// Arithmetic, logic and activations.

#include "compiler/Import/Flow/SizeChains.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Layers.h"
#include "compiler/Import/Operators/Maths.h"
#include "dialects/NN/Fold.h"

#include <numbers>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

template <Function function>
Results importDirectly(Node &node) {
  return node.elementwise(function, node.allInputs());
}

/// Before opset 7, the second operand lines up with the first at `axis`.
Value secondOperand(Node &node) {
  if (node.opset() >= 7 || !node.flag("broadcast") || !node.has("axis"))
    return node.input(1);
  const int64_t rank = nn::rankOf(node.input(0));
  return alignAt(node, node.input(1), Node::resolveAxis(node.integer("axis"), rank), rank);
}

template <Function function, bool swapsOperands = false>
Results importBinary(Node &node) {
  const Value a = node.input(0), b = secondOperand(node);
  return swapsOperands ? node.apply(function, b, a) : node.apply(function, a, b);
}

/// An integer divisor of zero has no answer. Those that follow from sizes stay formulas.
Value divide(Node &node, Function function, Value divisor) {
  const Value result = node.apply(function, node.input(0), divisor);
  const bool isOfSizes =
      divisor.getDefiningOp<nn::SizesOp>() || divisor.getDefiningOp<nn::IotaOp>();
  if (isFloat(nn::elementTypeOf(divisor)) || isOfSizes || nn::hasNoZero(divisor))
    return result;
  return node.require(node.apply(Not, node.apply(Equal, divisor, 0)), result,
                      "an integer is divided by zero");
}

Results importDiv(Node &node) { return divide(node, Div, secondOperand(node)); }

template <Function function>
Results importVariadic(Node &node) {
  const SmallVector<Value> inputs = node.allInputs();
  Value result = inputs[0];
  for (const Value next : llvm::drop_begin(inputs))
    result = node.apply(function, result, next);
  return result;
}

Results importMean(Node &node) {
  return node.apply(Div, importVariadic<Add>(node)[0],
                    static_cast<double>(node.allInputs().size()));
}

Results importReciprocal(Node &node) {
  return node.apply(Div, node.scalar(node.input(0), 1), node.input(0));
}

/// Small whole powers are products, which are far cheaper.
Results importPow(Node &node) {
  const Value base = node.input(0), exponent = secondOperand(node);
  if (nn::isSplatConstant(exponent)) {
    const double power = nn::HostTensor::of(exponent)->get(0).toDouble(nn::elementTypeOf(exponent));
    Value result = base;
    for (int factors = 1; factors < power && power <= 4; ++factors)
      result = node.apply(Mul, result, base);
    if (llvm::is_contained({1, 2, 3, 4}, power))
      return node.broadcast(result, broadcastShapes(nn::shapeOf(base), nn::shapeOf(exponent)));
  }
  if (!isFloat(nn::elementTypeOf(base)))
    return {integerPower({node, base}, {node, exponent})};
  return node.apply(Pow, base, node.cast(exponent, nn::elementTypeOf(base)));
}

Results importMod(Node &node) {
  return divide(node, node.flag("fmod") ? Remainder : Mod, node.input(1));
}

Results importXor(Node &node) { return node.apply(Not, importBinary<Equal>(node)[0]); }

Results importIsInf(Node &node) {
  const Value x = node.input(0);
  const bool positive = node.flag("detect_positive"), negative = node.flag("detect_negative");
  if (!positive && !negative)
    return node.splat(ElementType::Bool, nn::shapeOf(x), {});
  const Value isInfinite = node.apply(IsInf, x);
  if (positive && negative)
    return isInfinite;
  const Value isBelow = node.apply(Less, x, 0);
  return node.apply(And, isInfinite, negative ? isBelow : node.apply(Not, isBelow));
}

/// Zeros and NaN stay as they are.
Results importSign(Node &node) {
  const Value x = node.input(0), isAbove = node.apply(Less, node.scalar(x, 0), x);
  const Value rest = node.elementwise(Select, {node.apply(Less, x, 0), node.scalar(x, -1), x});
  return node.elementwise(Select, {isAbove, node.scalar(x, 1), rest});
}

Results importWhere(Node &node) {
  return recoverSizes(node, node.elementwise(Select, node.allInputs()));
}

Results importIdentity(Node &node) { return node.input(0); }

Results importRelu(Node &node) { return node.apply(Max, node.input(0), 0); }

/// The bounds are attributes before opset 11. If they cross, the upper one wins.
Results importClip(Node &node) {
  Value x = node.input(0);
  for (auto [name, position, function] : {std::tuple("min", 1, Max), std::tuple("max", 2, Min)})
    if (const Value bound =
            node.has(name) ? node.scalar(x, node.real(name)) : node.optionalInput(position))
      x = node.apply(function, x, node.reshape(bound, {}));
  return x;
}

Value leaky(Node &node, Value x, Value slope) {
  return node.elementwise(Select, {node.apply(Less, x, 0), node.apply(Mul, x, slope), x});
}

Results importLeakyRelu(Node &node) {
  return leaky(node, node.input(0), node.scalar(node.input(0), node.real("alpha")));
}

/// Before opset 7, a list of slopes runs along the channels.
Results importPRelu(Node &node) {
  const Value x = node.input(0), slope = node.input(1);
  const bool perChannel = node.opset() < 7 && nn::rankOf(slope) == 1 && nn::rankOf(x) > 1;
  const Value aligned = perChannel ? alignAt(node, slope, 1, nn::rankOf(x)) : slope;
  return leaky(node, x, node.requireBroadcast("slope", aligned, nn::shapeOf(x)));
}

Value hardSigmoid(Node &node, Value x, double alpha, double beta) {
  const Value line = node.apply(Add, node.apply(Mul, x, alpha), beta);
  return node.apply(Min, node.apply(Max, line, 0), 1);
}

Results importHardSigmoid(Node &node) {
  return hardSigmoid(node, node.input(0), node.real("alpha"), node.real("beta"));
}

Results importHardSwish(Node &node) {
  return node.apply(Mul, node.input(0), hardSigmoid(node, node.input(0), 1.0 / 6, 0.5));
}

Results importGelu(Node &node) {
  return gelu(node, node.input(0), node.choice("approximate", {"none", "tanh"}) == "tanh");
}

constexpr Importer kImporters[] = {
    {"Abs", importDirectly<Abs>},
    {"Add", importBinary<Add>},
    {"And", importBinary<And>},
    {"Ceil", importDirectly<Ceil>},
    {"Clip", importClip},
    {"Div", importDiv},
    {"Equal", importBinary<Equal>},
    {"Erf", importDirectly<Erf>},
    {"Exp", importDirectly<Exp>},
    {"Floor", importDirectly<Floor>},
    {"Gelu", importGelu},
    {"Greater", importBinary<Less, true>},
    {"GreaterOrEqual", importBinary<LessEqual, true>},
    {"HardSigmoid", importHardSigmoid},
    {"HardSwish", importHardSwish},
    {"Identity", importIdentity},
    {"IsInf", importIsInf},
    {"IsNaN", importDirectly<IsNan>},
    {"LeakyRelu", importLeakyRelu},
    {"Less", importBinary<Less>},
    {"LessOrEqual", importBinary<LessEqual>},
    {"Log", importDirectly<Log>},
    {"Max", importVariadic<Max>},
    {"Mean", importMean},
    {"Min", importVariadic<Min>},
    {"Mod", importMod},
    {"Mul", importBinary<Mul>},
    {"Neg", importDirectly<Neg>},
    {"Not", importDirectly<Not>},
    {"Or", importBinary<Or>},
    {"PRelu", importPRelu},
    {"Pow", importPow,
     "For an integer base, a whole exponent is exact and a fractional one is computed in floats"},
    {"Reciprocal", importReciprocal},
    {"Relu", importRelu},
    {"Round", importDirectly<Round>},
    {"Sigmoid", importDirectly<Sigmoid>},
    {"Sign", importSign},
    {"Sqrt", importDirectly<Sqrt>},
    {"Sub", importBinary<Sub>},
    {"Sum", importVariadic<Add>},
    {"Tanh", importDirectly<Tanh>},
    {"Where", importWhere},
    {"Xor", importXor},
};

} // namespace

ArrayRef<Importer> elementwiseImporters() { return kImporters; }

} // namespace vkmlc
