// Reductions over whole axes.

#include "compiler/Import/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;

/// Turns a sum of `x` over `axes` into a mean.
Value divideByCount(Node &node, Value sum, Value x, ArrayRef<int64_t> axes) {
  const Expr count = product(select(nn::shapeOf(x), axes));
  return node.apply(Div, sum, node.sizeAsScalar(count, nn::elementTypeOf(x)));
}

Extents listedAxes(Node &node) {
  const int64_t rank = nn::rankOf(node.input(0));
  Extents axes = Node::resolveAxes(node.knownIntegers("axes", 1), rank);
  if (axes.empty() && !node.flag("noop_with_empty_axes"))
    axes = otherAxes(rank, {});
  llvm::sort(axes);
  return axes;
}

/// `terms` has the shape of the node's input.
Value reduceListed(Node &node, Function combiner, Value terms) {
  return node.flag("keepdims") ? reduceKeepingAxes(node, combiner, terms, listedAxes(node))
                               : node.reduce(combiner, terms, listedAxes(node));
}

template <Function combiner>
Results importReduce(Node &node) {
  return reduceListed(node, combiner, node.input(0));
}

Results importReduceMean(Node &node) {
  const Value x = node.input(0);
  return divideByCount(node, reduceListed(node, Add, x), x, listedAxes(node));
}

Results importReduceL1(Node &node) {
  return reduceListed(node, Add, node.apply(Abs, node.input(0)));
}

Results importReduceSumSquare(Node &node) {
  return reduceListed(node, Add, node.apply(Mul, node.input(0), node.input(0)));
}

Results importReduceL2(Node &node) {
  const ElementType type = nn::elementTypeOf(node.input(0));
  const Value x = node.cast(node.input(0), isFloat(type) ? type : ElementType::F32);
  return node.cast(node.apply(Sqrt, reduceListed(node, Add, node.apply(Mul, x, x))), type);
}

Results importGlobalAveragePool(Node &node) {
  return mean(node, node.input(0), spatialAxes(node.input(0)));
}

Results importGlobalMaxPool(Node &node) {
  return reduceKeepingAxes(node, Max, node.input(0), spatialAxes(node.input(0)));
}

constexpr Importer kImporters[] = {
    {"GlobalAveragePool", importGlobalAveragePool},
    {"GlobalMaxPool", importGlobalMaxPool},
    {"ReduceL1", importReduceL1},
    {"ReduceL2", importReduceL2},
    {"ReduceMax", importReduce<Max>},
    {"ReduceMean", importReduceMean},
    {"ReduceMin", importReduce<Min>},
    {"ReduceProd", importReduce<Mul>},
    {"ReduceSum", importReduce<Add>},
    {"ReduceSumSquare", importReduceSumSquare},
};

} // namespace

Value reduceKeepingAxes(Node &node, Function combiner, Value x, ArrayRef<int64_t> axes) {
  Shape shape = nn::shapeOf(x);
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return node.reshape(node.reduce(combiner, x, axes), shape);
}

Value mean(Node &node, Value x, ArrayRef<int64_t> axes) {
  return divideByCount(node, reduceKeepingAxes(node, Add, x, axes), x, axes);
}

Extents spatialAxes(Value x) {
  if (nn::rankOf(x) < 2)
    refuse("its input needs a batch axis and a channel axis");
  return otherAxes(nn::rankOf(x), {0, 1});
}

ArrayRef<Importer> reductionImporters() { return kImporters; }

} // namespace vkmlc
