// Operators that scale elements by the statistics of their row. Fusion makes one kernel of each.

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Layers.h"
#include "compiler/Import/Operators/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using nn::elementTypeOf;
using nn::rankOf;
using nn::shapeOf;

Extents axesFromAttribute(Node &node) {
  const int64_t rank = rankOf(node.input(0));
  return llvm::to_vector<6>(llvm::seq(Node::resolveAxis(node.integer("axis"), rank), rank));
}

/// Before opset 13, a softmax is over all axes from `axis` on, taken together.
Extents softmaxAxes(Node &node) {
  const Extents axes = axesFromAttribute(node);
  return node.opset() < 13 ? axes : Extents{axes.front()};
}

Results importSoftmax(Node &node) { return node.softmax(node.input(0), softmaxAxes(node)); }

Results importLogSoftmax(Node &node) { return logSoftmax(node, node.input(0), softmaxAxes(node)); }

Tensor normalizeLocally(const Tensor &x) {
  Node &node = x.node();
  const int64_t size = node.integer("size");
  if (x.rank() < 2 || size < 1 || size > kMaxExtent)
    refuse("it needs a channel axis and a size of at least 1");
  Shape shape = x.shape();
  shape.push_back(size);
  Index map = coordinates(x.rank());
  map[1] += Expr::coordinate(x.rank()) - (size - 1) / 2;
  const Tensor nearby(node, node.view(x, shape, map, x.scalar(0)));
  const Tensor energy = (nearby * nearby).reduce(Add, x.rank());
  const double scale = node.real("alpha") / static_cast<double>(size);
  return x * binary(Pow, energy * scale + node.real("bias"), -node.real("beta"));
}

/// The epsilon, which ONNX fixes, stands outside the root.
Tensor normalizeMeanAndVariance(const Tensor &x) {
  Node &node = x.node();
  Extents axes = Node::resolveAxes(node.integers("axes"), x.rank());
  if (axes.empty())
    axes = otherAxes(x.rank(), {});
  llvm::sort(axes);
  const Tensor deviation = x - Tensor(node, mean(node, x, axes));
  return deviation / (Tensor(node, mean(node, deviation * deviation, axes)).apply(Sqrt) + 1e-9);
}

Results importLpNormalization(Node &node) {
  const Value x = node.input(0);
  const int64_t axis = axesFromAttribute(node).front(), order = node.integer("p");
  if (order != 1 && order != 2)
    refuse("its p must be 1 or 2");
  const Value terms = order == 1 ? node.apply(Abs, x) : node.apply(Mul, x, x);
  const Value sum = reduceKeepingAxes(node, Add, terms, axis);
  const Value norm = order == 1 ? sum : node.apply(Sqrt, sum);
  const Value isZero = node.apply(Equal, norm, 0);
  return node.apply(Div, x, node.elementwise(Select, {isZero, node.scalar(x, 1), norm}));
}

Results importLayerNormalization(Node &node) {
  const Shape &shape = shapeOf(node.input(0));
  auto [y, centre, inverseSpread] = standardize(node, node.input(0), axesFromAttribute(node));
  y = node.apply(Mul, y, node.requireBroadcast("scale", node.input(1), shape));
  if (node.optionalInput(2))
    y = node.apply(Add, y, node.requireBroadcast("bias", node.input(2), shape));
  const ElementType stashed = node.elementType("stash_type");
  return {y, node.cast(centre, stashed), node.cast(inverseSpread, stashed)};
}

Results importRMSNormalization(Node &node) {
  const Value x = node.input(0), scale = node.requireBroadcast("scale", node.input(1), shapeOf(x));
  const Value y = standardize(node, x, axesFromAttribute(node), /*centres=*/false).values;
  return node.apply(Mul, node.cast(y, elementTypeOf(scale)), scale);
}

/// Normalises each element of the first two axes, then applies inputs 1 and 2. Those are lists that
/// run over `parameterRank` axes from the second.
Value normalizeGroups(Node &node, Value x, int64_t parameterRank) {
  Value y = standardize(node, x, spatialAxes(x)).values;
  const Shape shape(ArrayRef(shapeOf(x)).slice(1, parameterRank));
  for (auto [name, position, function] : {std::tuple("scale", 1, Mul), {"bias", 2, Add}}) {
    const Value list = node.requireShape(name, node.input(position), {product(shape)});
    y = node.apply(function, y, alignAt(node, node.reshape(list, shape), 1, rankOf(x)));
  }
  return y;
}

Value splitChannels(Node &node, Value x, int64_t groups) {
  Shape shape = shapeOf(x);
  shape[1] = floorDiv(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);
  return node.reshape(x, shape);
}

Results importGroupNormalization(Node &node) {
  const Value x = node.input(0);
  const int64_t groups = node.integer("num_groups");
  if (rankOf(x) < 2 || groups < 1 || groups > kMaxExtent ||
      !mayBeEqual(mod(shapeOf(x)[1], groups), 0))
    refuse("the channels of shape {0} do not make {1} groups", toString(shapeOf(x)), groups);
  // In opset 18 a group has one scale and one bias, and later each of its channels has.
  const bool isByGroup = product(shapeOf(node.input(1))) == groups;
  const Value y = normalizeGroups(node, splitChannels(node, x, groups), isByGroup ? 1 : 2);
  return node.reshape(y, shapeOf(x));
}

/// PyTorch spells a group norm as this operator on [batch, groups, all the rest]. Reducing over the
/// axes as they were before that reshape spares the kernel dividing its index.
Results importInstanceNormalization(Node &node) {
  Value x = node.input(0);
  const Shape &shape = shapeOf(x);
  if (auto merge = x.getDefiningOp<nn::ReshapeOp>(); merge && shape.size() == 3) {
    const Shape &unmerged = shapeOf(merge.getSource());
    if (unmerged.size() > 2 && unmerged[0] == shape[0] && shape[1].isConstant() && shape[1] != 0 &&
        mod(unmerged[1], shape[1]) == 0)
      x = splitChannels(node, merge.getSource(), shape[1].constantPart());
  }
  return node.reshape(normalizeGroups(node, x, 1), shape);
}

/// The statistics become one scale and one shift, which fold into a convolution before it.
Results importBatchNormalization(Node &node) {
  const Value x = node.input(0);
  const int64_t rank = nn::rankOf(x);
  // With spatial=0, which opset 9 dropped, a parameter may have all axes after the batch.
  const ArrayRef<Expr> shape = nn::shapeOf(x);
  auto parameter = [&](size_t position) {
    const Value values = node.cast(node.input(position), nn::elementTypeOf(x));
    const bool perElement = node.integer("spatial", 1) == 0 && nn::rankOf(values) > 1;
    const Shape own = rank > 1 ? Shape(shape.slice(1, perElement ? rank - 1 : 1)) : Shape{1};
    return alignAt(node, node.requireShape("parameters", values, own), rank > 1 ? 1 : 0, rank);
  };
  Value centre = parameter(3), variance = parameter(4);
  Results results(1);
  if (node.flag("training_mode")) {
    const Extents axes = otherAxes(rank, 1);
    centre = mean(node, x, axes);
    const Value deviation = node.apply(Sub, x, centre);
    variance = mean(node, node.apply(Mul, deviation, deviation), axes);
    const double momentum = node.real("momentum");
    for (auto [running, current] : {std::pair(node.input(3), centre), {node.input(4), variance}}) {
      const Value kept = node.apply(Mul, running, momentum);
      const Value update =
          node.apply(Mul, node.reshape(current, nn::shapeOf(running)), 1 - momentum);
      results.push_back(node.apply(Add, kept, update));
    }
  } else if (node.opset() < 14 && node.hasOutput(1)) {
    throw Refusal("training mode before opset 14 is not supported",
                  "export the model in evaluation mode");
  }
  const Value spread = node.apply(Sqrt, node.apply(Add, variance, node.real("epsilon")));
  const Value scale = node.apply(Div, parameter(1), spread);
  const Value scaledCentre = node.apply(Mul, centre, scale);
  const Value shift = node.apply(Sub, parameter(2), scaledCentre);
  results[0] = node.apply(Add, node.apply(Mul, x, scale), shift);
  return results;
}

constexpr Importer kImporters[] = {
    {"BatchNormalization", importBatchNormalization, "Training mode only from opset 14"},
    {"GroupNormalization", importGroupNormalization},
    {"InstanceNormalization", importInstanceNormalization},
    {"LRN", importFormula<normalizeLocally>},
    {"LayerNormalization", importLayerNormalization},
    {"LogSoftmax", importLogSoftmax},
    {"LpNormalization", importLpNormalization},
    {"MeanVarianceNormalization", importFormula<normalizeMeanAndVariance>},
    {"RMSNormalization", importRMSNormalization},
    {"Softmax", importSoftmax},
};

} // namespace

ArrayRef<Importer> normalizationImporters() { return kImporters; }

} // namespace vkmlc
