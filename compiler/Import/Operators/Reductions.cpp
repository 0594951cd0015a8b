// Reductions over whole axes.

#include "compiler/Import/Operators/Reductions.h"

#include "compiler/Import/Onnx/Tensor.h"
#include "compiler/Import/Operators/Families.h"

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
  const Tensor x = Tensor::input(node, 0);
  if (x.type() != ElementType::Bool)
    return reduceListed(node, combiner, x);
  return {0 < Tensor(node, reduceListed(node, combiner, x.cast(ElementType::I32)))};
}

Tensor logOfSum(const Tensor &x) {
  return Tensor(x.node(), reduceListed(x.node(), Add, x)).apply(Log);
}

/// Taking out the maximum keeps exp in range. One that is infinite is the answer anyway.
Tensor logOfSumOfExp(const Tensor &x) {
  const Tensor peak(x.node(), reduceKeepingAxes(x.node(), Max, x, listedAxes(x.node())));
  const Tensor shift = where(peak.apply(IsInf), 0, peak), rest = logOfSum((x - shift).apply(Exp));
  return rest + shift.reshape(rest.shape());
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

Results importGlobalLpPool(Node &node) {
  return lpNorm(node, node.input(0), [&](Value powers) {
    return reduceKeepingAxes(node, Add, powers, spatialAxes(powers));
  });
}

constexpr Importer kImporters[] = {
    {"GlobalAveragePool", importGlobalAveragePool},
    {"GlobalLpPool", importGlobalLpPool},
    {"GlobalMaxPool", importGlobalMaxPool},
    {"ReduceL1", importReduceL1, "Known axes"},
    {"ReduceL2", importReduceL2, "Known axes"},
    {"ReduceLogSum", importFormula<logOfSum>, "Known axes. Integers are computed in float32"},
    {"ReduceLogSumExp", importFormula<logOfSumOfExp>,
     "Known axes. Integers are computed in float32"},
    {"ReduceMax", importReduce<Max>, "Known axes"},
    {"ReduceMean", importReduceMean, "Known axes"},
    {"ReduceMin", importReduce<Min>, "Known axes"},
    {"ReduceProd", importReduce<Mul>, "Known axes"},
    {"ReduceSum", importReduce<Add>, "Known axes"},
    {"ReduceSumSquare", importReduceSumSquare, "Known axes"},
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

Value logSoftmax(Node &node, Value x, ArrayRef<int64_t> axes) {
  const Value shifted = node.apply(Sub, x, reduceKeepingAxes(node, Max, x, axes));
  const Value sum = reduceKeepingAxes(node, Add, node.apply(Exp, shifted), axes);
  return node.apply(Sub, shifted, node.apply(Log, sum));
}

Value lpNorm(Node &node, Value x, llvm::function_ref<Value(Value)> sum) {
  const double order = node.opset() < 2 ? node.real("p") : static_cast<double>(node.integer("p"));
  if (order <= 0)
    refuse("its p must be positive");
  const Tensor size = Tensor(node, x).widen().apply(Abs);
  const Tensor total(node, sum(order == 1   ? size
                               : order == 2 ? size * size
                                            : binary(Pow, size, order)));
  const Tensor norm = order == 1   ? total
                      : order == 2 ? total.apply(Sqrt)
                                   : binary(Pow, total, 1 / order);
  return norm.cast(nn::elementTypeOf(x));
}

Extents spatialAxes(Value x) {
  if (nn::rankOf(x) < 2)
    refuse("its input needs a batch axis and a channel axis");
  return otherAxes(nn::rankOf(x), {0, 1});
}

ArrayRef<Importer> reductionImporters() { return kImporters; }

} // namespace vkmlc
