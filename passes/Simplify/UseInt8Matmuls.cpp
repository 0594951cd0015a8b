#include "dialects/NN/Access.h"
#include "passes/Passes.h"
#include "passes/Rewrite.h"

#include <cmath>
#include <map>

using namespace mlir;

namespace vkmlc {

#define GEN_PASS_DEF_USEINT8MATMULS
#include "passes/Passes.h.inc"

namespace {

// A centred int8 needs 9 bits, so the zero points are taken out of the sum:
//   sum((x - xZero) * (w - wZero)) = sum(x * w) - wZero * sum(x) - xZero * sum(w - wZero)
// A uint8 operand and its zero point are first moved down by 128. All of it is exact in int32.

using enum Function;
using enum ElementType;

/// Shorter sums gain nothing, and longer ones could overflow where the model's floats would not.
constexpr int64_t kMinDepth = 16, kMaxDepth = 32768;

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

std::optional<Operand> matchOperand(Value value, const Index &map, int64_t resultRank) {
  Operand operand;
  for (; nn::isPlainView(value.getDefiningOp()); value = value.getDefiningOp()->getOperand(0))
    operand.views.push_back(value.getDefiningOp());
  if (nn::ElementwiseOp scaled = match(value, Mul); scaled && isFloat(nn::elementTypeOf(value)))
    std::tie(value, operand.scale) = std::pair(scaled.getInputs()[0], scaled.getInputs()[1]);
  if (nn::ElementwiseOp centred = match(value, Sub))
    std::tie(value, operand.zero) = std::pair(centred.getInputs()[0], centred.getInputs()[1]);
  operand.quantised = findQuantised(value);
  if (!operand.quantised || !isOutsideSum(operand.zero, operand, map, resultRank) ||
      !isOutsideSum(operand.scale, operand, map, resultRank) ||
      (operand.zero && !fits8Bits(operand.zero)))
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

class Int8Rewriter {
public:
  Value rewrite(nn::Builder &builder, Operation *op) {
    if (!isa<nn::ConvOp, nn::ContractOp>(op) ||
        !llvm::is_contained({I32, F32}, nn::elementTypeOf(op->getResult(0))))
      return {};
    const nn::Reduction reduction = *nn::reductionOf(op);
    const Index &xMap = reduction.operandMaps[0], &wMap = reduction.operandMaps[1];
    const int64_t rank = nn::rankOf(op->getResult(0));
    const Expr depth = product(reduction.extents);
    const auto x = matchOperand(op->getOperand(0), xMap, rank);
    const auto w = matchOperand(op->getOperand(1), wMap, rank);
    if (!x || !w || !w->views.empty() || !w->quantised.getDefiningOp<nn::ConstantOp>() ||
        !depth.range().within(kMinDepth, kMaxDepth))
      return {};
    nn::Builder folding = builder.folding();
    const Value xZero = shiftedZero(folding, *x), wZero = shiftedZero(folding, *w);
    auto conv = dyn_cast<nn::ConvOp>(op);
    if (conv && ((!isZero(wZero) && conv.getGroups() != 1) || reduction.extents.back() == 1 ||
                 product(nn::shapeOf(xZero)) != 1))
      return {};

    const Value input = toInt8(builder, *x), weights = toInt8(builder, *w);
    Value sums = conv ? convolve(builder, conv, input, xZero, weights)
                      : builder.contract(cast<nn::ContractOp>(op).getLabels(), input, weights);
    sums.getDefiningOp()->setAttr(nn::kOperandTypeAttr,
                                  TypeAttr::get(nn::toBuiltin(op->getContext(), I8)));
    auto ofX = [&](Value value) { return alignWithResult(builder, value, xMap, rank); };
    auto ofW = [&](Value value) { return alignWithResult(builder, value, wMap, rank); };
    if (!isZero(wZero)) {
      const Value xSums = conv ? sumWindows(builder, sums.getDefiningOp<nn::ConvOp>())
                               : ofX(sumInput(builder, input, findSummedAxes(xMap, rank)));
      sums = builder.apply(Sub, sums, builder.apply(Mul, ofW(wZero), xSums));
    }
    if (!isZero(xZero)) {
      const Value centred =
          folding.apply(Sub, ofW(builder.constant(sumWeights(*w, findSummedAxes(wMap, rank)))),
                        folding.apply(Mul, ofW(wZero), double(depth.constantPart())));
      sums = builder.apply(Sub, sums, folding.apply(Mul, ofX(xZero), centred));
    }
    sums = builder.cast(sums, nn::elementTypeOf(op->getResult(0)));
    if (w->scale)
      sums = builder.apply(Mul, sums, ofW(w->scale));
    return x->scale ? builder.apply(Mul, sums, ofX(x->scale)) : sums;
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
    Value value = shared;
    for (Operation *view : llvm::reverse(operand.views))
      value = builder.view(value, nn::shapeOf(view->getResult(0)),
                           nn::operandMap(view->getOpOperand(0)));
    return value;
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

struct UseInt8MatmulsPass : impl::UseInt8MatmulsBase<UseInt8MatmulsPass> {
  void runOnOperation() override {
    Int8Rewriter rewriter;
    rewriteInOrder(getOperation(), [&](nn::Builder &builder, Operation *op) {
      return rewriter.rewrite(builder, op);
    });
  }
};

} // namespace
} // namespace vkmlc
