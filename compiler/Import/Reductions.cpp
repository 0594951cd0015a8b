// Reductions over whole axes, and the normalisations built from them.

#include "compiler/Import/Node.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

Value reduceKeepingAxes(Node &node, Function combiner, Value x, ArrayRef<int64_t> axes) {
  Shape shape = nn::shapeOf(x);
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return node.reshape(node.reduce(combiner, x, axes), shape);
}

/// Turns a sum of `x` over `axes` into a mean.
Value divideByCount(Node &node, Value sum, Value x, ArrayRef<int64_t> axes) {
  const Value count = node.sizes({product(select(nn::shapeOf(x), axes))}, {});
  return node.apply(Div, sum, node.cast(count, nn::elementTypeOf(x)));
}

Value mean(Node &node, Value x, ArrayRef<int64_t> axes) {
  return divideByCount(node, reduceKeepingAxes(node, Add, x, axes), x, axes);
}

template <Function combiner, bool averages = false>
Results importReduce(Node &node) {
  const Value x = node.input(0);
  Extents axes = Node::resolveAxes(node.knownIntegers("axes", 1), nn::rankOf(x));
  if (axes.empty() && !node.flag("noop_with_empty_axes"))
    axes = otherAxes(nn::rankOf(x), {});
  llvm::sort(axes);
  const Value result = node.flag("keepdims") ? reduceKeepingAxes(node, combiner, x, axes)
                                             : node.reduce(combiner, x, axes);
  return averages ? divideByCount(node, result, x, axes) : result;
}

Extents spatialAxes(Node &node) {
  if (nn::rankOf(node.input(0)) < 2)
    refuse("its input needs a batch axis and a channel axis");
  return otherAxes(nn::rankOf(node.input(0)), {0, 1});
}

Results importGlobalAveragePool(Node &node) { return mean(node, node.input(0), spatialAxes(node)); }

Results importGlobalMaxPool(Node &node) {
  return reduceKeepingAxes(node, Max, node.input(0), spatialAxes(node));
}

/// Before opset 13, Softmax normalises over all axes from `axis` on, taken together.
Results importSoftmax(Node &node) {
  const int64_t rank = nn::rankOf(node.input(0));
  const int64_t axis = Node::resolveAxis(node.integer("axis"), rank);
  return node.softmax(node.input(0),
                      llvm::to_vector(llvm::seq(axis, node.opset() < 13 ? rank : axis + 1)));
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
    requireShape("parameters", values,
                 rank > 1 ? Shape(shape.slice(1, perElement ? rank - 1 : 1)) : Shape{1});
    return alignAt(node, values, rank > 1 ? 1 : 0, rank);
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
    {"BatchNormalization", importBatchNormalization},
    {"GlobalAveragePool", importGlobalAveragePool},
    {"GlobalMaxPool", importGlobalMaxPool},
    {"ReduceMax", importReduce<Max>},
    {"ReduceMean", importReduce<Add, true>},
    {"ReduceMin", importReduce<Min>},
    {"ReduceProd", importReduce<Mul>},
    {"ReduceSum", importReduce<Add>},
    {"Softmax", importSoftmax},
};

} // namespace

ArrayRef<Importer> reductionImporters() { return kImporters; }

} // namespace vkmlc
