#include "dialects/Expr/Bounds.h"
#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <cmath>
#include <map>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_UNSCALEQUANTIZEDMATMULS
#include "passes/Passes.h.inc"

namespace {

using enum Function;
using enum ElementType;

/// Shorter sums gain nothing in int8, and longer ones could overflow where the model's floats would
/// not.
constexpr int64_t kMinDepth = 16, kMaxDepth = 32768;
/// Weights that so many rows read are widened at load, unless a segment has more of them than a
/// phone can spare the memory for.
constexpr int64_t kLeastRowsToWiden = 16, kMaxWidenedElements = int64_t{32} << 20;

/// `(quantised - zero) * scale`, seen through `views`. The zero point and the scale may be null.
struct Operand {
  Value quantised, zero, scale;
  /// The last first.
  SmallVector<Operation *> views;

  int64_t shift() const { return nn::elementTypeOf(quantised) == U8 ? 128 : 0; }
};

nn::ElementwiseOp match(Value value, Function function) {
  auto op = value.getDefiningOp<nn::ElementwiseOp>();
  return op && op.getFunction() == function && nn::shapeOf(op.getInputs()[0]) == nn::shapeOf(value)
             ? op
             : nullptr;
}

Value findQuantised(Value value) {
  nn::ElementwiseOp cast = match(value, Cast);
  return cast && llvm::is_contained({U8, I8}, nn::elementTypeOf(cast.getInputs()[0]))
             ? cast.getInputs()[0]
             : Value();
}

bool fits8Bits(Value value) {
  const Value source = nn::traceViews(value).source;
  const std::optional<nn::HostTensor> constant = nn::HostTensor::of(source);
  if (!constant)
    return bool(findQuantised(source));
  return llvm::all_of(llvm::seq(constant->getElementCount()), [&](int64_t offset) {
    const double number = constant->get(offset).toDouble(constant->getType());
    return number == std::floor(number) && number >= -128 && number <= 255;
  });
}

/// Whether a zero point or a scale is the same throughout each sum.
bool isOutsideSum(Value parameter, const Operand &operand, const Index &map, int64_t resultRank) {
  return !parameter || llvm::all_of(llvm::enumerate(nn::shapeOf(parameter)), [&](auto axis) {
    return axis.value() == 1 || (operand.views.empty() &&
                                 llvm::is_contained(coordinates(resultRank), map[axis.index()]));
  });
}

std::optional<Operand> matchOperand(Value value) {
  Operand operand;
  for (; nn::isPlainView(value.getDefiningOp()); value = value.getDefiningOp()->getOperand(0))
    operand.views.push_back(value.getDefiningOp());
  if (nn::ElementwiseOp scaled = match(value, Mul); scaled && isFloat(nn::elementTypeOf(value)))
    std::tie(value, operand.scale) = std::pair(scaled.getInputs()[0], scaled.getInputs()[1]);
  if (nn::ElementwiseOp centred = match(value, Sub))
    std::tie(value, operand.zero) = std::pair(centred.getInputs()[0], centred.getInputs()[1]);
  operand.quantised = findQuantised(value);
  if (!operand.quantised || (operand.zero && !fits8Bits(operand.zero)))
    return std::nullopt;
  return operand;
}

bool isZero(Value value) {
  const std::optional<nn::HostTensor> constant = nn::HostTensor::of(value);
  return constant && llvm::all_of(llvm::seq(constant->getElementCount()), [&](int64_t offset) {
           return constant->get(offset).integer == 0;
         });
}

/// The axes of an operand that its matmul sums over.
Extents findSummedAxes(const Index &map, int64_t resultRank) {
  return llvm::filter_to_vector<6>(otherAxes(std::ssize(map), {}), [&](int64_t axis) {
    return !llvm::is_contained(coordinates(resultRank), map[axis]);
  });
}

/// `value` has the axes of an operand, with a length of 1 where they are summed.
Value alignWithResult(nn::Builder &builder, Value value, Index map, int64_t resultRank) {
  Shape shape(resultRank, 1);
  if (product(nn::shapeOf(value)) == 1)
    return builder.folding().reshape(value, shape);
  for (auto [position, size] : llvm::zip_equal(map, nn::shapeOf(value))) {
    if (size == 1)
      position = 0;
    else
      shape[position.asAtom()->position] = size;
  }
  return builder.folding().view(value, shape, map);
}

Shape collapse(Shape shape, ArrayRef<int64_t> axes) {
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return shape;
}

/// Folding would widen all the weights first.
nn::HostTensor sumWeights(const Operand &weights, ArrayRef<int64_t> axes) {
  const nn::HostTensor quantised = *nn::HostTensor::of(weights.quantised);
  const Shape shape = collapse(nn::shapeOf(weights.quantised), axes);
  Index index = coordinates(std::ssize(shape));
  for (const int64_t axis : axes)
    index[axis] = 0;
  const IndexFunction target(linearize(index, shape), quantised.getExtents());
  std::vector<int64_t> sums(product(toExtents(shape)));
  int64_t offset = 0;
  forEachIndex(quantised.getExtents(), [&](ArrayRef<int64_t> at) {
    sums[target(at)] += quantised.get(offset++).integer - weights.shift();
  });
  nn::HostTensor result(I32, toExtents(shape));
  for (auto [position, sum] : llvm::enumerate(sums))
    result.set(int64_t(position), {.integer = sum});
  return result;
}

/// A matmul or a convolution of a quantised tensor with quantised weights.
struct QuantizedMatmul {
  Operation *op;
  nn::Reduction reduction;
  Operand x, w;

  ElementType type() const { return nn::elementTypeOf(op->getResult(0)); }
  int64_t rank() const { return nn::rankOf(op->getResult(0)); }
  Extents summedAxes(int side) const { return findSummedAxes(reduction.operandMaps[side], rank()); }
  Value align(nn::Builder &builder, int side, Value value) const {
    return alignWithResult(builder, value, reduction.operandMaps[side], rank());
  }
  /// Whether each weight is read for many results.
  bool reusesWeights() const {
    SampleSizes usual;
    const Shape &shape = nn::shapeOf(op->getResult(0));
    return usual(product(shape) * product(reduction.extents)) >=
           kLeastRowsToWiden * usual(product(nn::shapeOf(w.quantised)));
  }
};

std::optional<QuantizedMatmul> matchMatmul(Operation *op) {
  if (!isa<nn::ConvOp, nn::ContractOp>(op) ||
      !llvm::is_contained({I32, F32}, nn::elementTypeOf(op->getResult(0))))
    return std::nullopt;
  const nn::Reduction reduction = *nn::reductionOf(op);
  const int64_t rank = nn::rankOf(op->getResult(0));
  const auto x = matchOperand(op->getOperand(0)), w = matchOperand(op->getOperand(1));
  if (!x || !w || !w->views.empty() || !w->quantised.getDefiningOp<nn::ConstantOp>())
    return std::nullopt;
  for (const auto &[operand, map] : llvm::zip_equal(std::array{*x, *w}, reduction.operandMaps))
    if (!isOutsideSum(operand.zero, operand, map, rank) ||
        !isOutsideSum(operand.scale, operand, map, rank))
      return std::nullopt;
  return QuantizedMatmul{op, reduction, *x, *w};
}

Value throughViews(nn::Builder &builder, Value value, const Operand &operand) {
  for (Operation *view : llvm::reverse(operand.views))
    value =
        builder.view(value, nn::shapeOf(view->getResult(0)), nn::operandMap(view->getOpOperand(0)));
  return value;
}

/// Whether integer sums are only given a constant bias, and then scaled as floats.
bool isScaledAtOnce(Value sums) {
  return llvm::all_of(sums.getUsers(), [&](Operation *user) {
    auto op = dyn_cast<nn::ElementwiseOp>(user);
    if (!op || isFloat(nn::elementTypeOf(sums)))
      return op && op.getFunction() == Mul;
    const bool addsBias =
        op.getFunction() == Add && op.getInputs()[1].getDefiningOp<nn::ConstantOp>();
    return (addsBias || (op.getFunction() == Cast && nn::elementTypeOf(op) == F32)) &&
           isScaledAtOnce(op);
  });
}

/// Multiplies the centred operands as floats, which is exact until a sum passes 2^24. Most GPUs
/// multiply int32 at a quarter of that rate, and floats can take Winograd's form.
class FloatMultiplier {
public:
  explicit FloatMultiplier(func::FuncOp function) {
    int64_t count = 0;
    for (Operation &op : function.front())
      if (const auto matmul = matchMatmul(&op); matmul && matmul->reusesWeights())
        count += product(nn::shapeOf(matmul->w.quantised)).constantPart();
    widensWeights = count <= kMaxWidenedElements;
  }

  Value multiply(nn::Builder &builder, const QuantizedMatmul &matmul) {
    if (matmul.type() == I32 && !isScaledAtOnce(matmul.op->getResult(0)))
      return {};
    const Value input = throughViews(builder, centre(builder, matmul.x), matmul.x);
    Value weights = centre(builder, matmul.w);
    if (widensWeights && matmul.reusesWeights())
      weights = builder.apply(Copy, weights);
    auto conv = dyn_cast<nn::ConvOp>(matmul.op);
    const Value sums =
        conv ? builder.conv(input, weights, conv.getStrides(), conv.getDilations(), conv.getPads(),
                            int64_t(conv.getGroups()))
             : builder.contract(cast<nn::ContractOp>(matmul.op).getLabels(), input, weights);
    return *allSums.insert(sums).first;
  }

  /// Integers that are made from the sums, without the way through int32. Null for any others.
  Value findAsFloats(nn::Builder &builder, Value integers) const {
    if (nn::ElementwiseOp cast = match(integers, Cast))
      return allSums.contains(cast.getInputs()[0]) ? cast.getInputs()[0] : Value();
    nn::ElementwiseOp biased = match(integers, Add);
    const Value sums = biased ? findAsFloats(builder, biased.getInputs()[0]) : Value();
    return sums ? builder.apply(Add, sums, builder.folding().cast(biased.getInputs()[1], F32))
                : Value();
  }

private:
  Value centre(nn::Builder &builder, const Operand &operand) {
    Value &shared = centred[{operand.quantised, operand.zero}];
    if (!shared) {
      shared = builder.cast(operand.quantised, F32);
      if (operand.zero)
        shared = builder.apply(Sub, shared, zeroAsFloat(builder, operand.zero));
    }
    return shared;
  }

  /// A zero point that is data has been added as a float, so the same kernel can subtract it.
  static Value zeroAsFloat(nn::Builder &builder, Value zero) {
    const Value source = findQuantised(nn::traceViews(zero).source);
    if (source && nn::rankOf(source) == 0)
      for (Operation *user : source.getUsers())
        if (auto cast = dyn_cast<nn::ElementwiseOp>(user);
            cast && match(cast, Cast) && nn::elementTypeOf(cast) == F32 &&
            cast->isBeforeInBlock(zero.getDefiningOp()))
          return cast;
    return builder.folding().cast(zero, F32);
  }

  DenseSet<Value> allSums;
  bool widensWeights;
  DenseMap<std::pair<Value, Value>, Value> centred;
};

/// A centred int8 needs 9 bits, so the zero points are taken out of the sum:
///   sum((x - xZero) * (w - wZero)) = sum(x * w) - wZero * sum(x) - xZero * sum(w - wZero)
/// A uint8 operand and its zero point are first moved down by 128. All of it is exact in int32.
class Int8Multiplier {
public:
  Value multiply(nn::Builder &builder, const QuantizedMatmul &matmul) {
    const Expr depth = product(matmul.reduction.extents);
    if (!depth.range().within(kMinDepth, kMaxDepth))
      return {};
    nn::Builder folding = builder.folding();
    const Value xZero = shiftedZero(folding, matmul.x), wZero = shiftedZero(folding, matmul.w);
    auto conv = dyn_cast<nn::ConvOp>(matmul.op);
    if (conv && ((!isZero(wZero) && conv.getGroups() != 1) ||
                 matmul.reduction.extents.back() == 1 || product(nn::shapeOf(xZero)) != 1))
      return {};

    const Value input = toInt8(builder, matmul.x), weights = toInt8(builder, matmul.w);
    Value sums =
        conv ? convolve(builder, conv, input, xZero, weights)
             : builder.contract(cast<nn::ContractOp>(matmul.op).getLabels(), input, weights);
    sums.getDefiningOp()->setAttr(nn::kOperandTypeAttr,
                                  TypeAttr::get(nn::toBuiltin(sums.getContext(), I8)));
    auto ofX = [&](Value value) { return matmul.align(builder, 0, value); };
    auto ofW = [&](Value value) { return matmul.align(builder, 1, value); };
    if (!isZero(wZero)) {
      const Value xSums = conv ? sumWindows(builder, sums.getDefiningOp<nn::ConvOp>())
                               : ofX(sumInput(builder, input, matmul.summedAxes(0)));
      sums = builder.apply(Sub, sums, builder.apply(Mul, ofW(wZero), xSums));
    }
    if (isZero(xZero))
      return sums;
    const Value centred =
        folding.apply(Sub, ofW(builder.constant(sumWeights(matmul.w, matmul.summedAxes(1)))),
                      folding.apply(Mul, ofW(wZero), double(depth.constantPart())));
    return builder.apply(Sub, sums, folding.apply(Mul, ofX(xZero), centred));
  }

private:
  static Value shiftedZero(nn::Builder &builder, const Operand &operand) {
    if (!operand.zero)
      return builder.splat(I32, {}, {.integer = -operand.shift()});
    const Value zero = builder.cast(operand.zero, I32);
    return operand.shift() == 0 ? zero : builder.apply(Sub, zero, double(operand.shift()));
  }

  Value toInt8(nn::Builder &builder, const Operand &operand) {
    Value &shared = signedValues[operand.quantised];
    if (!shared) {
      shared = builder.cast(operand.quantised, I32);
      if (operand.shift() != 0)
        shared = builder.apply(Sub, shared, double(operand.shift()));
    }
    return throughViews(builder, shared, operand);
  }

  Value sumInput(nn::Builder &builder, Value input, const Extents &axes) {
    Value &sums = inputSums[input][axes];
    if (!sums)
      sums = builder.reshape(builder.reduce(Add, input, axes), collapse(nn::shapeOf(input), axes));
    return sums;
  }

  /// The same convolution with one filter, of ones.
  static Value sumWindows(nn::Builder &builder, nn::ConvOp conv) {
    const Shape shape = collapse(nn::shapeOf(conv->getOperand(1)), {0});
    return builder.conv(conv->getOperand(0), builder.splat(I32, shape, {.integer = 1}),
                        conv.getStrides(), conv.getDilations(), conv.getPads(), 1);
  }

  /// The padding is the zero point.
  static Value convolve(nn::Builder &builder, nn::ConvOp conv, Value input, Value zero,
                        Value weights) {
    Shape pads = conv.getPads();
    if (!isZero(zero) && llvm::any_of(pads, [](const Expr &pad) { return pad != 0; })) {
      Shape shape = nn::shapeOf(input);
      Index map = coordinates(std::ssize(shape));
      for (size_t axis = 2; axis < shape.size(); ++axis) {
        map[axis] = map[axis] - pads[axis - 2];
        shape[axis] += pads[axis - 2] + pads[axis - 2 + pads.size() / 2];
      }
      input = builder.view(input, shape, map, builder.folding().reshape(zero, {}));
      pads.assign(pads.size(), 0);
    }
    return builder.conv(input, weights, conv.getStrides(), conv.getDilations(), pads,
                        int64_t(conv.getGroups()));
  }

  /// Matmuls of one input share what they compute from it.
  DenseMap<Value, Value> signedValues;
  DenseMap<Value, std::map<Extents, Value>> inputSums;
};

bool isDequantized(Value value) { return matchOperand(value).has_value(); }

/// Whether it adds up dequantised elements, with at most scales, a bias and a clamp.
bool isSumOfDequantized(Value value) {
  for (const Function function : {Add, Mul, Min, Max})
    if (const auto step = matchWithConstant(value, function))
      return isSumOfDequantized(step->value);
  Operation *op = value.getDefiningOp();
  if (isa_and_present<nn::ConvOp, nn::ContractOp>(op))
    return isDequantized(op->getOperand(0));
  return match(value, Add) && llvm::all_of(op->getOperands(), isDequantized);
}

/// Such sums are quantised again by a product, as in QLinearConv and in ONNX Runtime. Their last
/// bit is not defined, so a correctly rounded quotient would cost 30 instructions for nothing.
Value multiplyByReciprocal(nn::Builder &builder, Operation *op) {
  const std::optional<WithConstant> quotient = matchWithConstant(op->getResult(0), ExactDiv);
  if (!quotient || quotient->value != op->getOperand(0) || !isSumOfDequantized(quotient->value))
    return {};
  nn::Builder folding = builder.folding();
  return builder.apply(
      Mul, quotient->value,
      folding.apply(Div, folding.scalar(quotient->constant, 1), quotient->constant));
}

Value applyScales(nn::Builder &builder, const QuantizedMatmul &matmul, Value sums) {
  Value first = matmul.w.scale ? matmul.align(builder, 1, matmul.w.scale) : Value();
  Value second = matmul.x.scale ? matmul.align(builder, 0, matmul.x.scale) : Value();
  if (first && second && nn::HostTensor::of(first) && nn::HostTensor::of(second) &&
      product(nn::shapeOf(second)) == 1)
    first = builder.folding().apply(Mul, first, std::exchange(second, {}));
  for (const Value scale : {first, second})
    sums = scale ? builder.apply(Mul, sums, scale) : sums;
  return sums;
}

struct UnscaleQuantizedMatmulsPass
    : impl::UnscaleQuantizedMatmulsBase<UnscaleQuantizedMatmulsPass> {
  using UnscaleQuantizedMatmulsBase::UnscaleQuantizedMatmulsBase;

  void runOnOperation() override {
    rewriteInOrder(getOperation(), multiplyByReciprocal);
    Int8Multiplier ints;
    FloatMultiplier floats(getOperation());
    rewriteInOrder(getOperation(), [&](nn::Builder &builder, Operation *op) -> Value {
      if (const Value result = op->getResult(0);
          match(result, Cast) && nn::elementTypeOf(result) == F32)
        return floats.findAsFloats(builder, op->getOperand(0));
      const std::optional<QuantizedMatmul> matmul = matchMatmul(op);
      if (!matmul)
        return {};
      Value sums = hasInt8Dots ? ints.multiply(builder, *matmul) : Value();
      sums = sums ? sums : floats.multiply(builder, *matmul);
      return sums ? applyScales(builder, *matmul, builder.cast(sums, matmul->type())) : Value();
    });
  }
};

} // namespace
} // namespace vkmlc
