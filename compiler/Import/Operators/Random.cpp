// A random number is a hash of its position and of a key. The key follows from the session's seed,
// the run, the node's own seed and the steps of the loops around it, so nothing has a state.

#include "compiler/Import/Flow/Flow.h"
#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Scans.h"

#include "onnx/defs/schema.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// A permutation of the words in which each bit changes all others, with the constants of
/// MurmurHash3's last stage.
Tensor scramble(Tensor word) {
  auto fold = [&](double distance) {
    return binary(BitXor, word, binary(ShiftRight, word, distance));
  };
  word = fold(16) * 0x85ebca6b;
  word = fold(13) * 0xc2b2ae35;
  return fold(16);
}

/// Multiples of 2^-24 from 0 up to but not including 1.
Tensor uniform(Node &node, const Shape &shape) {
  Flow &flow = node.flow();
  const uint32_t seed = !node.has("seed") ? 0
                        : node.getSchema().Name() == "Dropout"
                            ? static_cast<uint32_t>(node.integer("seed"))
                            : std::bit_cast<uint32_t>(static_cast<float>(node.real("seed")));
  const Tensor ofRun(
      node, flow.builder().create<nn::SeedOp>(
                node.getLocation(), nn::TensorType::get(flow.builder().getContext(), {4}, U32)));
  Tensor keys = Tensor::list(node, std::array<int64_t, 2>{1, 2}, U32);
  auto absorb = [&](const Tensor::Operand &word) { keys = scramble(keys * 5 + word + 0x9e3779b9); };
  absorb(seed);
  absorb(double(flow.countDraw(seed)));
  for (const int64_t word : llvm::seq(4))
    absorb(ofRun.slice(0, word, 1));
  for (const Expr &step : flow.steps())
    absorb(keys.size(step));
  auto key = [&](int64_t half) { return keys.slice(0, half, 1).reshape({}); };
  const Tensor positions = Tensor::iota(node, rowMajor(shape), shape, U32);
  const Tensor bits = scramble(binary(BitXor, scramble(positions + key(0)), key(1)));
  return binary(ShiftRight, bits, 8).cast(F32) * 0x1p-24;
}

/// By Box and Muller's transform.
Tensor normal(Node &node, const Shape &shape) {
  const Tensor radius = ((1 - uniform(node, shape)).apply(Log).apply(Abs) * 2).apply(Sqrt);
  const Tensor angle = (uniform(node, shape) - 0.5) * (2 * std::numbers::pi);
  return radius * angle.apply(Cos) * node.real("scale") + node.real("mean");
}

Tensor between(Node &node, const Shape &shape) {
  return uniform(node, shape) * (node.real("high") - node.real("low")) + node.real("low");
}

ElementType resultType(Node &node) {
  return node.has("dtype") ? node.elementType("dtype") : nn::elementTypeOf(node.input(0));
}

template <Tensor (*draw)(Node &, const Shape &)>
Results importDraw(Node &node) {
  const Shape shape =
      node.optionalInput(0) ? nn::shapeOf(node.input(0)) : toShape(node.integers("shape"));
  if (!nn::hasValidSizes(shape))
    refuse("its shape {0} is negative or too large", toString(shape));
  return {draw(node, shape).cast(resultType(node))};
}

Results importBernoulli(Node &node) {
  const Tensor chances = Tensor::input(node, 0);
  return {(uniform(node, chances.shape()) < chances.cast(F32)).cast(resultType(node))};
}

/// A sample is the first class that has any weight, and whose running total passes a random point.
Results importMultinomial(Node &node) {
  const Tensor logits = Tensor::input(node, 0).cast(F32);
  const int64_t sampleCount = node.integer("sample_size");
  if (logits.rank() != 2 || sampleCount < 1 || sampleCount > kMaxExtent)
    refuse("it needs an input of rank 2 and a positive sample_size");
  const Tensor weights = Tensor(node, node.softmax(logits, 1)).unsqueeze(1);
  const Tensor totals(node, runningTotals(node, Add, weights, 2));
  const Tensor end = where(0 < weights, totals, 0).reduce(Max, 2);
  const Tensor points = (uniform(node, {logits.shape()[0], sampleCount}) * end).unsqueeze(2);
  const Tensor classes = Tensor::iota(node, Expr::coordinate(0), {logits.shape()[1]});
  return {where((0 < weights) & (points < totals), classes, classes.size(logits.shape()[1] - 1))
              .reduce(Min, 2)
              .cast(resultType(node))};
}

/// The mask is bool from opset 10.
Results importDropout(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const Value given = node.optionalInput(2);
  const std::optional<nn::HostTensor> known = given ? nn::HostTensor::of(given) : std::nullopt;
  if (!given || (known && known->getElementCount() == 1 && known->get(0).integer == 0)) {
    const ElementType type = node.opset() < 10 ? x.type() : Bool;
    return {x, node.splat(type, x.shape(), Scalar::of(type, 1))};
  }
  const Tensor wide = x.widen();
  const Tensor asked = node.optionalInput(1) ? Tensor::input(node, 1).reshape({}).cast(wide.type())
                                             : wide.scalar(0.5);
  const Tensor ratio = where(Tensor(node, given).reshape({}), asked, 0);
  const Tensor isKept = ratio.cast(F32) <= uniform(node, x.shape());
  return {where(isKept, where(0 < ratio, wide / (1 - ratio), wide), 0).cast(x.type()), isKept};
}

constexpr Importer kImporters[] = {
    {"Bernoulli", importBernoulli},
    {"Dropout", importDropout},
    {"Multinomial", importMultinomial},
    {"RandomNormal", importDraw<normal>, "Drawn in float32"},
    {"RandomNormalLike", importDraw<normal>, "Drawn in float32"},
    {"RandomUniform", importDraw<between>, "Drawn in float32"},
    {"RandomUniformLike", importDraw<between>, "Drawn in float32"},
};

} // namespace

ArrayRef<Importer> randomImporters() { return kImporters; }

} // namespace vkmlc
